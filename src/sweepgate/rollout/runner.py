"""Stepping the simulator."""

import hashlib
import logging
import time
from collections.abc import Callable
from dataclasses import replace
from types import TracebackType

from sweepgate.base.digests import KEY_LENGTH, digest_arrays
from sweepgate.base.errors import Killed, describe
from sweepgate.benchmarks.base import Benchmark, Progress, Sequence, Simulator, Snapshot, Subtask
from sweepgate.contracts.native import Chunk, View
from sweepgate.contracts.resolve import Resolution
from sweepgate.policies.base import Policy
from sweepgate.rollout.actors import Actor, PolicyActor
from sweepgate.rollout.behaviour import completed, smoothness
from sweepgate.rollout.record import Outcome, Rollout
from sweepgate.rollout.workers import RESET_GRACE, heartbeat, playing

logger = logging.getLogger(__name__)

# Called at the start of a rollout and after each of its steps.
Watcher = Callable[[Simulator], object]


class Runner:
    """Owns the process's simulator, which it opens when needed, and counts the rollouts."""

    def __init__(self, benchmark: Benchmark, view: View | None = None, fast: bool = True) -> None:
        self.benchmark = benchmark
        self.rollouts = 0
        self.frames_froze = False  # in a policy's last episode, one stayed while the hand moved
        self._view, self._fast = view or View(), fast
        self._simulator: Simulator | None = None

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self.close()

    @property
    def simulator(self) -> Simulator:
        if self._simulator is None:
            self._simulator = self.benchmark.simulator(self._view, self._fast)
        return self._simulator

    def use(self, view: View, fast: bool | None = None) -> None:
        """Draw `view` from now on."""
        wanted = view, self._fast if fast is None else fast
        if wanted != (self._view, self._fast):
            self.close()
            self._view, self._fast = wanted

    def close(self) -> None:
        simulator, self._simulator = self._simulator, None
        if simulator is not None:
            simulator.close()

    def go_to(self, start: Sequence | Snapshot) -> None:
        """Go to an official start or an exact one."""
        heartbeat(RESET_GRACE)
        if isinstance(start, Sequence):
            self.simulator.reset(start)
        else:
            self.simulator.restore(start)
        heartbeat()

    def step_limit(self, sequence: Sequence, resolution: Resolution) -> int:
        """A policy's limit: its contract's, else the campaign's, else the official one."""
        asked = resolution.max_steps or self.benchmark.settings.max_steps
        return asked or self.benchmark.step_limit(sequence)

    def evaluate(
        self,
        policy: Policy,
        resolution: Resolution,
        sequence: Sequence,
        seed: int = 0,
        watch: Watcher | None = None,
    ) -> list[Rollout]:
        """One episode of a policy."""
        self.use(resolution.view)
        actor = PolicyActor(policy, self.benchmark, resolution, sequence, seed)
        rollouts = self.episode(sequence, actor, self.step_limit(sequence, resolution), watch)
        self.frames_froze = actor.frames.suspicious
        return rollouts

    def episode(
        self, sequence: Sequence, actor: Actor, limit: int, watch: Watcher | None = None
    ) -> list[Rollout]:
        """Reset, then attempt the subtasks in turn, up to the first that does not succeed."""
        began = time.perf_counter()
        self.go_to(sequence)
        reset_seconds = time.perf_counter() - began
        rollouts = []
        for index, subtask in enumerate(sequence.subtasks):
            rollouts.append(self.attempt(subtask, actor, limit, index, watch))
            if rollouts[-1].outcome != "success":
                break
        rollouts[0] = replace(rollouts[0], seconds=rollouts[0].seconds + reset_seconds)
        return rollouts

    def attempt(
        self,
        subtask: Subtask,
        actor: Actor,
        limit: int,
        index: int = 0,
        watch: Watcher | None = None,
        past_success: bool = False,
    ) -> Rollout:
        """One rollout from the present state. Whatever goes wrong in it makes it an `error`."""
        began = time.perf_counter()
        self.rollouts += 1
        playing()
        simulator = self.simulator
        start = simulator.state().flat
        trace = hashlib.sha256(start.tobytes())
        executed: list[Chunk] = []
        steps, completion, error = 0, None, None
        progress, killed = Progress(), False

        def over() -> bool:
            return steps >= limit or (completion is not None and not past_success)

        try:
            simulator.begin(subtask)
            actor.begin(index, subtask)
            if watch:
                watch(simulator)
            while not over() and (chunk := actor.chunk(simulator)) is not None:
                self.benchmark.check(chunk)
                first = steps
                for action in chunk.actions:
                    if steps > first:
                        actor.glance(simulator)
                    simulator.step(action, chunk.absolute)
                    steps += 1
                    heartbeat()
                    trace.update(action.tobytes() + simulator.state().flat.tobytes())
                    if completion is None and simulator.succeeded():
                        completion = steps
                    progress = simulator.progress()
                    if watch:
                        watch(simulator)
                    if over():
                        break
                executed.append(Chunk(chunk.actions[: steps - first].copy(), chunk.absolute))
        except (Exception, SystemExit) as raised:
            logger.exception("%s, step %d", subtask.task, steps)
            error, killed = f"step {steps}: {describe(raised)}", isinstance(raised, Killed)
        outcome: Outcome = "error" if error else "failure" if completion is None else "success"
        smooth, jerk = smoothness(executed, self.benchmark.conventions.actions)
        return Rollout(
            subtask,
            outcome,
            steps,
            tuple(executed),
            completion,
            start_digest=digest_arrays(start),
            trace_digest=trace.hexdigest()[:KEY_LENGTH],
            error=error,
            killed=killed,
            seconds=time.perf_counter() - began,
            progress=completed(progress) if outcome == "success" else progress,
            smoothness=smooth,
            jerk=jerk,
        )
