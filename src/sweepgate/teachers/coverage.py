"""Which steps of the teacher's episodes an export holds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from sweepgate.benchmarks.base import Demonstration
from sweepgate.contracts.native import Array
from sweepgate.teachers.exports import Window

MIN_FILTERED_SHARE = 0.25  # of an episode: a shorter window may match with gaps by chance


def coverage(episodes: Sequence[Demonstration], windows: Iterable[Window]) -> list[Array]:
    """For each episode, a mask of the steps that some window holds.

    Exports rename and renumber episodes, so a window is placed by its actions. One that fits in
    several places, as an idle stretch does, takes the earliest place that is not yet covered.
    """
    rows = [_rows(episode.actions) for episode in episodes]
    masks = [np.zeros(len(episode), bool) for episode in rows]
    places: dict[bytes, list[tuple[int, int]]] = defaultdict(list)
    for number, episode in enumerate(rows):
        for step, row in enumerate(episode):
            places[row].append((step, number))
    for window in windows:
        wanted = _rows(window.actions)
        if not wanted:
            continue
        candidates = sorted(
            places.get(wanted[0], ()), key=lambda at: (episodes[at[1]].name != window.name, at)
        )
        for number, steps in _fits(rows, wanted, candidates):
            if not masks[number][steps].all():
                masks[number][steps] = True
                break
    return masks


def _fits(
    rows: list[list[bytes]], wanted: list[bytes], candidates: list[tuple[int, int]]
) -> list[tuple[int, list[int]]]:
    """Where the window lies unbroken or, failing that, with steps filtered out."""
    size = len(wanted)
    unbroken = [
        (number, list(range(step, step + size)))
        for step, number in candidates
        if rows[number][step : step + size] == wanted
    ]
    if unbroken:
        return unbroken
    filtered = []
    for number in dict.fromkeys(number for _, number in candidates):
        rest = iter(enumerate(rows[number]))
        steps = [next((step for step, row in rest if row == kept), -1) for kept in wanted]
        if steps[-1] >= 0 and size >= MIN_FILTERED_SHARE * len(rows[number]):
            filtered.append((number, steps))
    return filtered


def _rows(actions: Array) -> list[bytes]:
    """Motion alone, clipped and in single precision: pipelines cast, clip and recode grippers."""
    motion = np.clip(np.atleast_2d(actions)[:, :-1], -1, 1).astype(np.float32) + np.float32(0)
    return [row.tobytes() for row in motion]
