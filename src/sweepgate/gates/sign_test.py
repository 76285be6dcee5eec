"""Paired rollouts as declared and with a change, until the evidence decides."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import comb

FALSE_BLOCK = 0.01  # the most chance of a block, where no neighbour is better
# The alternative of the likelihood ratio: of the pairs that differ, the true contract wins this
# share. Any value keeps FALSE_BLOCK; this one blocks soonest on a fault that sinks a task.
WIN_SHARE = 0.95
# A test is given up once the neighbour's net wins fall below this share of the pairs after the
# first few. A fault that takes a task from 98% to 58% stays above that line about 9 times in 10.
LEAST_LEAD, GRACE_PAIRS = 0.25, 5
MAX_PAIRS = 32


@dataclass(frozen=True)
class PairedSignTest:
    rivals: int  # the neighbours that share FALSE_BLOCK
    pairs: int = 0
    both: int = 0
    wins: int = 0  # the neighbour alone succeeds
    losses: int = 0
    error: str | None = None  # it ends the test, since an error is no failure

    @property
    def p(self) -> float:
        """By Ville's inequality it holds wherever the test stops; Bonferroni covers the rivals."""
        ratio = (2 * WIN_SHARE) ** self.wins * (2 * (1 - WIN_SHARE)) ** self.losses
        return min(1.0, self.rivals / ratio)

    @property
    def confirmed(self) -> bool:
        return self.p <= FALSE_BLOCK

    @property
    def over(self) -> bool:
        hopeless = self.wins - self.losses < LEAST_LEAD * (self.pairs - GRACE_PAIRS)
        return self.confirmed or hopeless or self.pairs >= MAX_PAIRS

    @property
    def score(self) -> str:
        """With the change, and as declared."""
        return (
            f"{self.both + self.wins}/{self.pairs} against {self.both + self.losses}/{self.pairs}"
        )

    def after(self, declared: bool, neighbour: bool) -> "PairedSignTest":
        return PairedSignTest(
            self.rivals,
            self.pairs + 1,
            self.both + (declared and neighbour),
            self.wins + (neighbour and not declared),
            self.losses + (declared and not neighbour),
        )


def fisher(shown: int, total: int, others_shown: int, others: int) -> float:
    """Without pairs: the chance that so many of a group would show it, if the groups were alike."""
    both = shown + others_shown
    ways = sum(comb(total, n) * comb(others, both - n) for n in range(shown, min(total, both) + 1))
    return ways / comb(total + others, both)


class RolloutError(Exception):
    """A rollout of a pair ended in an error."""


def run_paired_test(pairs: Iterable[tuple[bool, bool]], rivals: int) -> PairedSignTest:
    """`pairs` gives the success of the declared contract and of the neighbour, start by start."""
    test = PairedSignTest(rivals)
    try:
        for declared, neighbour in pairs:
            test = test.after(declared, neighbour)
            if test.over:
                break
    except RolloutError as error:
        return PairedSignTest(rivals, test.pairs, test.both, test.wins, test.losses, str(error))
    return test
