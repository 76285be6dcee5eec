"""Wald's sequential test of a claimed success rate, which may differ from trial to trial."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

# Both hold wherever the test stops (Ville's inequality).
FALSE_ALARM = 0.01  # of rejecting a checkpoint that reaches TOLERANCE of its claim
MISS = 0.05  # of accepting one that has collapsed
TOLERANCE = 0.9  # a claim is a round figure: 100% must survive a failure
COLLAPSE = 0.25  # of the tolerated rate: about what a wrong convention leaves
# It rejects by a mixture of ratios, or a rate halfway between the two would stay undecided.
ALTERNATIVES = {COLLAPSE: 0.7, 0.5: 0.3}  # shares of the tolerated rate, and their weights
MIN_TRIALS = 3  # two failures in a row happen to good checkpoints

Decision = Literal["accepted", "rejected", "undecided"]


@dataclass(frozen=True)
class Trial:
    claimed: float
    success: bool


def decide(trials: Sequence[Trial]) -> Decision:
    """The first boundary that the likelihood ratios of a lower rate to the claim cross."""
    ratios = dict.fromkeys(ALTERNATIVES, 1.0)
    for count, trial in enumerate(trials, 1):
        rate = TOLERANCE * trial.claimed
        for share in ratios:
            ratios[share] *= share if trial.success else (1 - share * rate) / (1 - rate)
        mixture = sum(weight * ratios[share] for share, weight in ALTERNATIVES.items())
        if count >= MIN_TRIALS and mixture >= 1 / FALSE_ALARM:
            return "rejected"
        if count >= MIN_TRIALS and ratios[COLLAPSE] <= MISS:
            return "accepted"
    return "undecided"


def lower_bound(successes: int, trials: int, risk: float) -> float:
    """The rate is lower than this with a chance of at most `risk` (Clopper and Pearson)."""
    from scipy.special import betaincinv

    return float(betaincinv(successes, trials - successes + 1, risk)) if successes else 0.0
