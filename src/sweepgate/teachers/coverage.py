"""Which steps of the teacher's episodes an export holds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sweepgate.contracts.native import Actions, Array

MIN_FILTERED_SHARE = 0.25  # of an episode: a shorter window may match with gaps by chance
Rows = tuple[bytes, ...]


class Place(NamedTuple):
    steps: list[int]
    episode: int


class Originals:
    """The teacher's episodes. Exports rename them, so a window is placed by its actions."""

    def __init__(self, episodes: Sequence[Array], space: Actions) -> None:
        self._space = space
        self._rows = [self.rows_of(actions) for actions in episodes]
        self._starts: dict[bytes, list[tuple[int, int]]] = defaultdict(list)
        for number, episode in enumerate(self._rows):
            for step, row in enumerate(episode):
                self._starts[row].append((step, number))

    def may_hold(self, window: Array) -> bool:
        """By its first action alone, so that the rest need not be read."""
        return any(row in self._starts for row in self.rows_of(window[:1]))

    def rows_of(self, actions: Array) -> Rows:
        """Motion alone, clipped and as float32: pipelines cast, clip and recode grippers."""
        rows, space = np.atleast_2d(actions), self._space
        if rows.shape[1] == space.dim:
            rows = np.clip(rows, *space.bounds).take(space.motion, axis=1)
        return tuple(row.tobytes() for row in rows.astype(np.float32) + np.float32(0))

    def places(self, window: Rows) -> list[Place]:
        return _places(self._rows, window, self._starts.get(window[0], [])) if window else []


def coverage(episodes: Sequence[Array], windows: Iterable[Array], space: Actions) -> list[Array]:
    """For the actions of each episode, a mask of the steps that some window holds.

    A window that fits in several places, as an idle stretch does, counts in all of them, so that a
    whole export is never taken for a cut one; but it extends what is certain only without a gap,
    and only as far as the export has steps to spare.
    """
    originals = Originals(episodes, space)
    masks = [np.zeros(len(episode), bool) for episode in episodes]
    certain = np.zeros(len(episodes), int)  # where each episode's last unambiguous window ends
    held = 0
    for window, copies in Counter(
        map(originals.rows_of, filter(originals.may_hold, windows))
    ).items():
        places = originals.places(window)
        held += copies * len(window) * bool(places)
        for steps, number in places:
            masks[number][steps] = True
            if len(places) == 1:
                certain[number] = max(certain[number], steps[-1] + 1)

    spare = held - sum(mask[:end].sum() for mask, end in zip(masks, certain, strict=True))
    tails = [np.cumprod(mask[end:]).sum() for mask, end in zip(masks, certain, strict=True)]
    longest = max(tails, default=0)
    while longest and np.minimum(tails, longest).sum() > spare:
        longest -= 1
    for mask, end, tail in zip(masks, certain, tails, strict=True):
        mask[end + min(tail, longest) :] = False
    return masks


def _places(rows: list[Rows], window: Rows, starts: list[tuple[int, int]]) -> list[Place]:
    """Where the window lies unbroken or, failing that, with steps filtered out."""
    size = len(window)
    unbroken = []
    for step, number in starts:
        found = rows[number][step : step + size]
        # Past the end of its episode, a window may be padded with one row.
        if found == window[: len(found)] and len(set(window[len(found) :])) <= 1:
            unbroken.append(Place(list(range(step, step + len(found))), number))
    if unbroken:
        return unbroken
    filtered = []
    for number in dict.fromkeys(number for _, number in starts):
        if size >= MIN_FILTERED_SHARE * len(rows[number]):
            rest = iter(enumerate(rows[number]))
            steps = [next((step for step, row in rest if row == kept), -1) for kept in window]
            filtered.append(Place(steps, number))
    return [place for place in filtered if place.steps[-1] >= 0]
