"""Is our rate on a task below the anchor's? Fisher's exact test, looked at as data comes."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from scipy.stats import binom, hypergeom

from sweepgate.contracts.native import Array
from sweepgate.gates._anchor.tasks import Count

FALSE_ALARM = 0.05  # for all of a checkpoint's tasks together, shared out evenly
MARGIN = 0.10  # harnesses and machines differ by this much with nothing broken
TARGET_GAP = 0.40  # what a wrong convention cost the one task that it hit; a pass must cover it
POWER = 0.80  # with which a gap counts as detectable
LOOKS = (5, 10, 20)  # attempts after which a task may be settled early
MAX_ATTEMPTS = 40  # of one task, before the sweep
LOOK_SHARE = 1 / 8  # of a task's false alarms, spent at each early look; the last has the rest
CLEARING = 0.07  # a look clears a task if, TARGET_GAP below, it would do so well this rarely

State = Literal["lower", "higher", "alike"]


@dataclass(frozen=True)
class Compared:
    ours: Count
    theirs: Count
    state: State
    detectable: float | None  # the smallest shortfall that is found with POWER, if any is

    @property
    def powered(self) -> bool:
        return self.detectable is not None and self.detectable <= TARGET_GAP


def p_lower(pairs: Sequence[tuple[Count, Count]]) -> float:
    """The chance of so few successes of ours in all, if each (ours, theirs) has one rate."""
    chances = np.ones(1)
    for ours, theirs in pairs:
        total, won = ours.episodes + theirs.episodes, ours.successes + theirs.successes
        own = hypergeom.pmf(np.arange(ours.episodes + 1), total, won, ours.episodes)
        chances = np.convolve(chances, own)
    return float(chances[: sum(ours.successes for ours, _ in pairs) + 1].sum())


@cache
def is_lower(ours: Count, theirs: Count, alpha: float) -> bool:
    return round(theirs.rate - ours.rate, 9) > MARGIN and p_lower([(ours, theirs)]) <= alpha


def state_of(ours: Count, theirs: Count, alpha: float) -> State:
    if is_lower(ours, theirs, alpha):
        return "lower"
    return "higher" if is_lower(theirs, ours, alpha) else "alike"


def compare_once(ours: Count, theirs: Count, alpha: float) -> Compared:
    """A single look, at a number of attempts that was fixed beforehand."""
    gap = _detectable(theirs, (ours.episodes, alpha))
    return Compared(ours, theirs, state_of(ours, theirs, alpha), gap)


def settled(outcomes: Sequence[bool], theirs: Count, alpha: float) -> tuple[Count, State] | None:
    """The verdict of the first early look that has one. None: the task needs more attempts."""
    for n in LOOKS:
        if n <= len(outcomes):
            ours = Count(sum(outcomes[:n]), n)
            state = state_of(ours, theirs, alpha * LOOK_SHARE)
            if state != "alike" or ours.successes >= _clears(n, theirs):
                return ours, state
    return None


def can_tell(theirs: Count, alpha: float) -> bool:
    """Against a low or small anchor, not even a run of zeros is significant."""
    return is_lower(Count(0, MAX_ATTEMPTS), theirs, _last_share(alpha))


def compare_in_looks(outcomes: Sequence[bool], spare: int, theirs: Count, alpha: float) -> Compared:
    """`spare`: the further attempts that could have been made, had the task looked low."""
    if early := settled(outcomes, theirs, alpha):
        most = min(len(outcomes) + spare, MAX_ATTEMPTS)
        ours, state = early
    else:
        most = min(len(outcomes), MAX_ATTEMPTS)
        ours = Count(sum(outcomes[:most]), most)
        state = state_of(ours, theirs, _last_share(alpha))
    looks = [(n, alpha * LOOK_SHARE) for n in LOOKS if n <= most] + [(most, _last_share(alpha))]
    return Compared(ours, theirs, state, _detectable(theirs, *looks))


def _last_share(alpha: float) -> float:
    return alpha * (1 - len(LOOKS) * LOOK_SHARE)


@cache
def _clears(n: int, theirs: Count) -> int:
    """The fewest successes in `n` that clear a task."""
    return int(binom.isf(CLEARING, n, max(theirs.rate - TARGET_GAP, 0))) + 1


@cache
def _detectable(theirs: Count, *looks: tuple[int, float]) -> float | None:
    """Exactly, given the anchor's counts and with the chance of being cleared too soon."""
    gaps = np.arange(round(100 * MARGIN) + 1, int(100 * theirs.rate + 1e-9) + 1) / 100
    rates = np.maximum(theirs.rate - gaps, 0)
    # For each gap, the chance of each number of successes with the task still open.
    pending: Array = np.ones((len(gaps), 1))
    blocked, done = np.zeros(len(gaps)), 0
    for n, alpha in looks if len(gaps) else ():
        more = binom.pmf(np.arange(n - done + 1), n - done, rates[:, None])
        pending = np.array([np.convolve(*rows) for rows in zip(pending, more, strict=True)])
        fewest, done = _survives(n, theirs, alpha), n
        blocked += pending[:, :fewest].sum(axis=1)
        pending[:, :fewest] = pending[:, max(fewest, _clears(n, theirs)) :] = 0
    return next((float(gap) for gap in gaps[blocked >= POWER]), None)


def _survives(n: int, theirs: Count, alpha: float) -> int:
    """The fewest successes in `n` that do not block."""
    return bisect_left(range(n + 1), True, key=lambda s: not is_lower(Count(s, n), theirs, alpha))
