"""The first observations of official starts, against those of the training data."""

from collections.abc import Iterator, Sequence
from copy import deepcopy

import numpy as np

from sweepgate.base.lazy import leaves, without_pending
from sweepgate.benchmarks import base
from sweepgate.contracts.native import Array, Observation
from sweepgate.gates._training.shipped import Statistics, matching
from sweepgate.gates.context import Context
from sweepgate.gates.spread import spread
from sweepgate.rollout.actors import observe

STARTS = 5
LEAST_DISTANCE = 0.1  # metres: twice what a reset's noise and a person's first move come to
OUTSIDE = 1.0  # of the width of the data's range, by which most starts have to lie beyond it
LEAST_OUTSIDE = 0.05  # in the key's own units, for a column that hardly moves


def recorded(context: Context) -> list[base.Demonstration]:
    teacher = context.campaign.teacher
    return context.episodes if teacher and teacher.source != "scripted" else []


def official_starts(context: Context) -> list[base.Sequence]:
    """Of one task that the data has, since another may need a new scene."""
    sequences = spread(context.benchmark.sequences())
    tasks = [episode.subtask.task for episode in recorded(context)]
    known = [s for s in sequences if s.subtasks[0].task in tasks] or sequences
    return [s for s in known if s.subtasks[0].task == known[0].subtasks[0].task][:STARTS]


def first_observations(context: Context) -> list[Observation]:
    """With the frames of the runner's view."""
    seen: list[Observation] = []
    for start in official_starts(context):
        context.runner.go_to(start)
        seen.append(deepcopy(observe(context.runner.simulator, start.subtasks[0].instruction)))
    return seen


def other_start_pose(context: Context) -> str | None:
    """In words, if the hand starts far from where any of the demonstrations began."""
    runner, conventions = context.runner, context.benchmark.conventions
    starts = official_starts(context)
    episodes = [e for e in recorded(context) if e.suite == starts[0].suite][: 2 * STARTS]
    if not (episodes and conventions.arms):
        return None

    def hands(start: base.Sequence | base.Snapshot) -> list[Array]:
        runner.go_to(start)
        arms = conventions.read_arms(without_pending(runner.simulator.observe()))
        return [arm.eef_position for arm in arms.values()]

    ours, theirs = (np.array([*map(hands, own)]) for own in (starts, [e.start for e in episodes]))
    apart = np.linalg.norm(ours[:, None] - theirs, axis=-1).max(axis=-1)
    among = np.linalg.norm(theirs[:, None] - theirs, axis=-1).max()
    if (distance := np.median(apart.min(axis=1))) <= max(LEAST_DISTANCE, among):
        return None
    return (
        f"official starts put the hand {100 * distance:.0f} cm from the start pose of the "
        f"demonstrations, which begin within {100 * among:.0f} cm of one another"
    )


def outside(
    served: Sequence[Observation], known: Sequence[Statistics]
) -> Iterator[tuple[str, str]]:
    """Each key that lies far outside the data's range, with that in words."""
    flat = [leaves(each) for each in served]
    for key, first in flat[0].items():
        if not (isinstance(first, np.ndarray) and (first.ndim, first.dtype.kind) == (1, "f")):
            continue
        if (statistics := matching(known, key, len(first))) is None:
            continue
        values, (low, high) = np.median([each[key] for each in flat], axis=0), statistics.bounds
        margin = np.maximum(OUTSIDE * (high - low), LEAST_OUTSIDE)
        excess = np.maximum(low - values, values - high) / margin
        if excess.max() > 1:
            n = int(excess.argmax())
            words = (
                f"column {n} of {key} starts at {values[n]:.3g}, where {statistics.source} has "
                f"{low[n]:.3g} to {high[n]:.3g}"
            )
            yield key, words
