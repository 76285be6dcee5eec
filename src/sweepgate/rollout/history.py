"""Does an episode depend on what its simulator ran before, and does a new simulator cure that?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sweepgate.base.digests import digest_arrays
from sweepgate.base.lazy import numbers
from sweepgate.benchmarks import base
from sweepgate.contracts.native import Array, Chunk
from sweepgate.contracts.resolve import resolve
from sweepgate.rollout.actors import Playback, PolicyActor
from sweepgate.rollout.replay import Tracer, divergence
from sweepgate.rollout.runner import Runner

# Without a teacher, the arm wanders: for whole episodes, and from more starts the shorter they are.
WANDER_STEPS, LONGEST_WANDER, MOST_WANDERS = 400, 200, 8


@dataclass(frozen=True)
class ReplayedEpisode:
    """An episode to replay."""

    start: base.Sequence | base.Snapshot
    subtask: base.Subtask
    chunks: tuple[Chunk, ...]

    @property
    def actions(self) -> Array:
        return np.concatenate([chunk.actions for chunk in self.chunks])


@dataclass(frozen=True)
class Leak:
    """How two plays of one episode differed."""

    gap: float  # the most, in any coordinate or in the return
    steps: int  # after which they first did; 0 if the start itself was another
    cured: bool = False  # they do not, if each gets a new simulator


def find_leak(runner: Runner, episodes: Sequence[ReplayedEpisode]) -> Leak | None:
    """Play them in a new simulator, then again in that one. It leaves the runner as it was set."""
    isolate = runner.isolate
    try:
        runner.isolate = False
        if (leak := _differ(runner, episodes)) is None:
            return None
        runner.isolate = True
        return Leak(leak.gap, leak.steps, cured=_differ(runner, episodes) is None)
    finally:
        runner.isolate = isolate


def _differ(runner: Runner, episodes: Sequence[ReplayedEpisode]) -> Leak | None:
    """Backwards the second time, so that each episode follows another than before."""
    runner.close()
    firsts = [_play(runner, episode) for episode in episodes]
    for episode, (seen, states) in reversed(list(zip(episodes, firsts, strict=True))):
        seen_again, again = _play(runner, episode)
        if seen != seen_again or not np.array_equal(states, again, equal_nan=True):
            gaps = divergence(states, again)
            steps = 0 if seen != seen_again else int(np.argmax(np.append(gaps, 1) != 0))
            return Leak(float(gaps.max()), steps)
    return None


def _play(runner: Runner, episode: ReplayedEpisode) -> tuple[str, Array]:
    """What is observed at the start, and the states, the last with the return and the verdict.

    An error, as of a wild arm, only ends it.
    """
    runner.go_to(episode.start)
    seen, tracer = numbers(runner.simulator.observe()), Tracer(runner.benchmark.conventions)
    actor, steps = Playback([episode.chunks]), len(episode.actions)
    rollout = runner.attempt(episode.subtask, actor, steps, watch=tracer, past_success=True)
    states = tracer.trace(None).states
    scores = np.zeros((len(states), 3))
    scores[-1] = rollout.reward or 0, rollout.completion or 0, rollout.outcome == "success"
    return digest_arrays(seen), np.hstack([states, scores])


def taught_episodes(runner: Runner, sequences: Sequence[base.Sequence]) -> list[ReplayedEpisode]:
    """The scripted teacher's episodes from the first and the last start, if it can play them."""
    benchmark, episodes = runner.benchmark, []
    if (teacher := benchmark.teacher()) is None:
        return []
    blind = resolve(None, benchmark.conventions, cameras=[])
    for sequence in sequences[0], sequences[-1]:
        runner.go_to(sequence)
        actor = PolicyActor(teacher, benchmark, blind, sequence)
        rollout = runner.attempt(sequence.subtasks[0], actor, benchmark.step_limit(sequence))
        if rollout.error or not rollout.chunks:
            return []
        episodes.append(ReplayedEpisode(sequence, rollout.subtask, rollout.chunks))
    return episodes


def wandering_episodes(
    runner: Runner, sequences: Sequence[base.Sequence]
) -> Iterator[ReplayedEpisode]:
    benchmark = runner.benchmark
    steps = min(benchmark.step_limit(sequences[0]), LONGEST_WANDER)
    count = min(max(WANDER_STEPS // steps, 2), MOST_WANDERS)
    for seed, place in enumerate(np.linspace(0, len(sequences) - 1, count, dtype=int)):
        sequence = sequences[place]
        runner.go_to(sequence)
        actions = benchmark.conventions.actions.wander(runner.hold(), steps, seed)
        yield ReplayedEpisode(sequence, sequence.subtasks[0], (benchmark.chunk(actions),))
