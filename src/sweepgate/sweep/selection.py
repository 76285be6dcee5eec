"""Which of a series' checkpoints play on, under `sweep.goal: best`: the statistics alone.

All play the same starts, so only the differences between them are noise. Neighbours in a training
run are alike, and a Gaussian process over their order lets each borrow the others' evidence, as
far as the scores bear that out.
"""

import math
from collections.abc import Iterator
from itertools import pairwise, product

import numpy as np

from sweepgate.contracts.native import Array

# The shares of the starts after which checkpoints are stopped. The other starts take no part in
# the choice, and so give the winner's score free of it.
LOOKS = (0.04, 0.08, 0.16, 0.28, 0.46, 0.7)
FEWEST_STARTS = 8  # on which a checkpoint is ever stopped
# A checkpoint plays on if that is expected to raise the winner's score by this many standard errors
# of a sweep, for the cost of sweeping the whole series. perf/best.py shows what it saves and loses.
WORTH = 15.0
# Where scores vary less than this, as when nearly all succeed, a standard error is worth less.
USUAL_NOISE = 0.3
MOST_THRIFTY = 20  # checkpoints: a shorter series does not pay a higher price
# What is believed of a training curve beforehand, each combination alike: how much it varies and
# how far single checkpoints stray from it, in units of the noise; over what share of the run it
# bends; and the power of the place along which it bends evenly, since early training is faster.
HEIGHTS, STRAYS = (0.03, 0.15, 0.5, 1.5), (0.005, 0.03, 0.1, 0.4)
WIDTHS, POWERS = (0.15, 0.5, 1.5), (1.0, 0.5)
DRAWS = 4000


def looks(starts: int) -> list[int]:
    """The numbers of starts after which checkpoints are stopped. Too few starts have none."""
    return [size for share in LOOKS if (size := round(share * starts)) >= FEWEST_STARTS]


def survivors(scores: Array, played: Array, able: Array, ordered: bool, starts: int) -> list[int]:
    """The rows that play up to the next look; at the last look, the winner's.

    One that was stopped may be taken up again, when those that seemed better have fallen back.

    Args:
        scores: Checkpoints × the starts so far. An error is NaN.
        played: How many of those starts count for each checkpoint.
        able: Whether each can play on. The others only tell of their neighbours.
        ordered: The rows are in the order of their training.
        starts: Of a whole sweep.
    """
    rows = np.flatnonzero(able)
    precision, sums, noise = _evidence(scores, played)
    draws = _posterior(precision, sums / noise, ordered)[:, rows] * min(noise / USUAL_NOISE, 1)
    kept = [int(draws.mean(axis=0).argmax())]
    if later := [size for size in looks(starts) if size > scores.shape[1]]:
        whole = starts * max(len(scores), MOST_THRIFTY)
        prices = WORTH / math.sqrt(starts) * (later[0] - played[rows]) / whole
        while True:
            gains = np.maximum(draws - draws[:, kept].max(axis=1, keepdims=True), 0).mean(axis=0)
            if (gains <= prices).all():
                break
            kept.append(int((gains / prices).argmax()))
    return sorted(rows[kept].tolist())


def _evidence(scores: Array, played: Array) -> tuple[Array, Array, float]:
    """The scores' precision in units of one score's noise, that times their means, and the noise.

    Each run of starts is compared only among the checkpoints that have played it.
    """
    count = len(scores)
    precision, sums = np.zeros((count, count)), np.zeros(count)
    squares, degrees = 0.0, 1  # with one made-up upset, which keeps the noise above 0
    spread = 0.0
    for first, last in pairwise(sorted({0, *played.tolist()})):
        rows = np.flatnonzero(played >= last)
        block = _filled(scores[rows, first:last])
        spread = max(spread, float(np.ptp(block)))
        block = block - block.mean(axis=0)
        squares += ((block - block.mean(axis=1, keepdims=True)) ** 2).sum()
        degrees += (len(rows) - 1) * (last - first - 1)
        precision[np.ix_(rows, rows)] += (last - first) * (np.eye(len(rows)) - 1 / len(rows))
        sums[rows] += block.sum(axis=1)
    return precision, sums, math.sqrt((squares + (spread or 1) ** 2) / degrees)


def _filled(block: Array) -> Array:
    """An error counts as what that checkpoint and that start give otherwise."""
    if not np.isnan(block).any():
        return block
    known = np.ma.masked_invalid(block)
    rows = known.mean(axis=1, keepdims=True).filled(known.mean() if known.count() else 0)
    return np.where(known.mask, rows + (known - rows).mean(axis=0).filled(0), block)


def _priors(count: int, ordered: bool) -> Iterator[Array]:
    """Covariances of the true scores."""
    for stray in STRAYS if ordered else HEIGHTS:
        yield stray**2 * np.eye(count)
    for power, width in product(POWERS, WIDTHS) if ordered else ():
        places = np.linspace(1 / count, 1, count) ** power
        apart = math.sqrt(5) * np.abs(places[:, None] - places) / width
        kernel = (1 + apart + apart**2 / 3) * np.exp(-apart)  # Matérn's, twice differentiable
        for height, stray in product(HEIGHTS, STRAYS):
            yield height**2 * kernel + stray**2 * np.eye(count)


def _posterior(precision: Array, sums: Array, ordered: bool) -> Array:
    """Draws of the true scores, but for a shift that they share. They depend on nothing else."""
    count = len(sums)

    def updated(prior: Array) -> tuple[Array, float]:
        matrix = np.eye(count) + prior @ precision
        covariance = np.linalg.solve(matrix, prior)
        return covariance, (sums @ covariance @ sums - np.linalg.slogdet(matrix)[1]) / 2

    fits = np.array([updated(prior)[1] for prior in _priors(count, ordered)])
    weights = np.exp(fits - fits.max())
    random, draws = np.random.RandomState(0), []  # the legacy generator is the same in every numpy
    for prior, weight in zip(_priors(count, ordered), weights / weights.sum(), strict=True):
        if pairs := round(weight * DRAWS / 2):
            covariance = updated(prior)[0]
            errors = random.standard_normal((pairs, count)) @ np.linalg.cholesky(covariance).T
            draws += [covariance @ sums + errors, covariance @ sums - errors]
    return np.concatenate(draws)
