"""Where a rollout's actions come from: a policy behind its contract, or a recording."""

import weakref
from collections.abc import Iterable, Iterator
from typing import Protocol

from sweepgate.base.digests import digest_of
from sweepgate.base.lazy import LazyDict, as_lazy, pending
from sweepgate.base.stopwatch import MODEL, spending
from sweepgate.benchmarks.base import Benchmark, Sequence, Simulator, Subtask
from sweepgate.contracts.native import Chunk
from sweepgate.contracts.resolve import Resolution
from sweepgate.policies.base import Policy
from sweepgate.rollout.frame_watch import FrameWatch


class Actor(Protocol):
    def begin(self, index: int, subtask: Subtask) -> None:
        """The rollout of the sequence's subtask `index` starts."""

    def chunk(self, simulator: Simulator) -> Chunk | None:
        """The next actions to execute, or None if there are no more."""

    def glance(self, simulator: Simulator) -> None:
        """A step is about to be taken without a query."""


def rollout_seed(seed: int, sequence: Sequence, subtask: int) -> int:
    """The seed that a policy is reset with.

    With the campaign's seed itself every episode would get the same noise, and the intervals,
    which take episodes as independent, would be too narrow. Checkpoint and variant stay out of it,
    so that they compare in pairs.
    """
    return int(digest_of(seed, sequence.suite, sequence.index, subtask), 16) % 2**31


def observe(simulator: Simulator, instruction: str) -> LazyDict:
    """The simulator's own observation, as a contract gets it."""
    native = as_lazy(simulator.observe())
    native["instruction"] = simulator.instruction() or instruction
    return native


class PolicyActor:
    """A policy that plays one sequence, served according to its contract."""

    def __init__(
        self,
        policy: Policy,
        benchmark: Benchmark,
        resolution: Resolution,
        sequence: Sequence,
        seed: int = 0,
    ) -> None:
        self._policy, self._benchmark, self._resolution = policy, benchmark, resolution
        self._sequence, self._seed = sequence, seed
        self.frames = FrameWatch(benchmark.conventions, resolution.view)

    def begin(self, index: int, subtask: Subtask) -> None:
        self._instruction = subtask.instruction
        self._adapter = self._resolution.adapter()
        with spending(MODEL):
            if hasattr(self._policy, "reset"):  # a benchmark's teacher need have none
                self._policy.reset(rollout_seed(self._seed, self._sequence, index))

    def chunk(self, simulator: Simulator) -> Chunk:
        shown = self.observe(simulator)
        frames = [weakref.ref(frame) for frame in pending(shown)]
        with spending(MODEL):
            output = self._policy.act(shown)
        del shown
        # A frame that the policy kept without reading must be drawn before the scene moves on.
        for frame in frames:
            if (kept := frame()) is not None:
                _ = kept.value
        chunk = self._adapter.chunk(output, self._benchmark.chunk)
        self._steps_to_query = len(chunk.actions)
        return chunk

    def glance(self, simulator: Simulator) -> None:
        self._steps_to_query -= 1
        if self._steps_to_query < self._resolution.history:
            self.observe(simulator)

    def observe(self, simulator: Simulator) -> LazyDict:
        """What the policy is shown now."""
        native = observe(simulator, self._instruction)
        self.frames.watch(native)
        return self._adapter.observation(native)


class Playback:
    """Recorded chunks, one list for each subtask."""

    def __init__(self, chunks: Iterable[Iterable[Chunk]]) -> None:
        self._chunks = list(chunks)
        self._left: Iterator[Chunk] = iter(())

    def begin(self, index: int, subtask: Subtask) -> None:
        self._left = iter(self._chunks[index] if index < len(self._chunks) else ())

    def chunk(self, simulator: Simulator) -> Chunk | None:
        return next(self._left, None)

    def glance(self, simulator: Simulator) -> None:
        pass
