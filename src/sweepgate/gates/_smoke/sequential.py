"""Wald's sequential test of a claimed success rate, which may differ from trial to trial."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

# Both hold wherever the test stops (Ville's inequality).
FALSE_ALARM = 0.01  # of rejecting a checkpoint that reaches TOLERANCE of its claim
MISS = 0.05  # of accepting one that has collapsed
TOLERANCE = 0.9  # a claim is a round figure: 100% must survive a failure
COLLAPSE = 0.25  # of the tolerated rate: about what a wrong convention leaves
MIN_TRIALS = 3  # two failures in a row happen to good checkpoints

Decision = Literal["accepted", "rejected", "undecided"]


@dataclass(frozen=True)
class Trial:
    claimed: float
    success: bool


def decide(trials: Sequence[Trial]) -> Decision:
    """The first boundary that the likelihood ratio of collapse to claim crosses."""
    ratio = 0.0
    for count, trial in enumerate(trials, 1):
        rate = TOLERANCE * trial.claimed
        ratio += math.log(COLLAPSE if trial.success else (1 - COLLAPSE * rate) / (1 - rate))
        if count >= MIN_TRIALS and ratio >= -math.log(FALSE_ALARM):
            return "rejected"
        if count >= MIN_TRIALS and ratio <= math.log(MISS):
            return "accepted"
    return "undecided"


def lower_bound(successes: int, trials: int, risk: float) -> float:
    """The rate is lower than this with a chance of at most `risk` (Clopper and Pearson)."""
    from scipy.special import betaincinv

    return float(betaincinv(successes, trials - successes + 1, risk)) if successes else 0.0
