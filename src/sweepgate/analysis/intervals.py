"""95% intervals of a rate, and of a mean whose observations share sequences."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

from sweepgate.contracts.native import Array

ALPHA = 0.05  # intervals miss, and equal checkpoints are called different, this often
Z = float(ndtri(1 - ALPHA / 2))


def student(degrees: ArrayLike, alpha: ArrayLike = ALPHA) -> Array:
    """The two-sided quantile of Student's t; NaN without a degree of freedom."""
    return np.asarray(-stdtrit(np.asarray(degrees, float), np.asarray(alpha) / 2))


def wilson(rate: ArrayLike, n: ArrayLike, z: float = Z) -> tuple[Array, Array]:
    """Wilson's interval of `rate` over `n` independent trials. `n` need not be whole."""
    rate, n = np.asarray(rate, float), np.asarray(n, float)
    centre = (n * rate + z**2 / 2) / (n + z**2)
    half = z * np.sqrt(n * rate * (1 - rate) + z**2 / 4) / (n + z**2)
    return np.where(rate == 0, 0.0, centre - half), np.where(rate == 1, 1.0, centre + half)


def mean_intervals(
    scores: pd.DataFrame, by: Sequence[str], top: float | None = 1, alpha: float = ALPHA
) -> pd.DataFrame:
    """The mean of `score` in each group, with an interval whose unit is the `sequence`.

    `scores` has the columns `by`, `sequence` and `score`; a NaN score is left out. Scores lie in
    0..`top`, or anywhere if `top` is None. The result has the columns `by`, `value`, `low`, `high`
    and `n`, the number of scores. A group without a score has NaN figures.

    A row that is `uncertain`, if there is such a column, may truly have any score. Its group's
    interval then reaches from where they are all 0 to where they are all `top`; without a `top`,
    from the lowest score of any group to the highest.
    """
    figures = _intervals(scores, by, top, alpha)
    if "uncertain" in scores and scores["uncertain"].any():
        low, high = (0, top) if top else (scores["score"].min(), scores["score"].max())
        for end, extreme, further in ("low", low, np.minimum), ("high", high, np.maximum):
            filled = scores.assign(score=scores["score"].mask(scores["uncertain"], extreme))
            figures[end] = further(figures[end], _intervals(filled, by, top, alpha)[end])
    return figures


def _intervals(
    scores: pd.DataFrame, by: Sequence[str], top: float | None, alpha: float
) -> pd.DataFrame:
    z = float(ndtri(1 - alpha / 2))
    cells = scores.groupby([*by, "sequence"], observed=True)["score"].agg(["sum", "count"])
    groups = cells.groupby(level=list(by), observed=True)
    totals, group = groups.sum(), groups.ngroup().to_numpy()
    total, count = cells["sum"].to_numpy(float), cells["count"].to_numpy(float)
    n = totals["count"].to_numpy()

    with np.errstate(divide="ignore", invalid="ignore"):
        value = totals["sum"].to_numpy(float) / n
        sequences = np.bincount(group, count > 0)
        squares = np.bincount(group, (total - value[group] * count) ** 2)
        half = student(sequences - 1, alpha) * np.sqrt(squares * sequences / (sequences - 1)) / n
        if top is None:
            low, high = value - half, value + half
        else:
            # Korn and Graubard's device: Wilson's interval at the number of independent trials
            # that would be as precise. That is no fewer than if each sequence's scores always
            # agreed, which is also assumed where the spread shows nothing (0/0, hence `fmax`),
            # and no more than if every subtask were independent.
            rate = value / top
            fewest = n**2.0 / np.bincount(group, count**2)
            trials = np.fmin(np.fmax(rate * (1 - rate) * (z * top / half) ** 2, fewest), n * top)
            low, high = (top * end for end in wilson(rate, trials, z))
    figures = {"value": value, "low": low, "high": high, "n": n}
    return pd.DataFrame(figures, index=totals.index).reset_index()


def mean_of_independent(
    values: Array, lows: Array, highs: Array, weights: Array | None = None
) -> tuple[float, float, float]:
    """The mean of figures from separate starts, and its interval from theirs (MOVER)."""
    weights = np.ones(len(values)) if weights is None else weights
    mean, total = float((weights * values).sum() / weights.sum()), float(weights.sum())
    below, above = (float(np.linalg.norm(weights * (values - e))) / total for e in (lows, highs))
    return mean, mean - below, mean + above
