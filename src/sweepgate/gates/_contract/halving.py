"""Looking for a better neighbour by rollouts alone."""

from collections.abc import Callable, Sequence
from math import ceil
from typing import TypeVar

Start = TypeVar("Start")

MAX_ROLLOUTS = 24  # after the first round, which gives every neighbour one
BLANK_ROUNDS = 2  # if no neighbour succeeds in these, the checkpoint is weak under all of them


def successive_halving(
    numbers: Sequence[int], starts: Sequence[Start], succeeds: Callable[[int, Start], bool]
) -> int | None:
    """Successive halving. A round is one start; the winner has succeeded at least once."""
    scores, budget = dict.fromkeys(numbers, 0), MAX_ROLLOUTS + len(numbers)
    for played, start in enumerate(starts, 1):
        if len(scores) > budget:
            break
        budget -= len(scores)
        scores = {number: score + succeeds(number, start) for number, score in scores.items()}
        ranked = sorted(filter(None, scores.values()), reverse=True)
        if ranked:
            bar = ranked[min(ceil(len(scores) / 2), len(ranked)) - 1]
            scores = {number: score for number, score in scores.items() if score >= bar}
        if (ranked and len(scores) == 1) or (not ranked and played >= BLANK_ROUNDS):
            break
    return max(
        (number for number in scores if scores[number]), key=scores.__getitem__, default=None
    )
