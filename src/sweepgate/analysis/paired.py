"""The mathematics of a paired comparison, for many comparisons at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, ndtr, ndtri, stdtr

from sweepgate.analysis.intervals import ALPHA, student
from sweepgate.contracts.native import Array

# The promise is 80%. The noise that it rests on is itself an estimate, hence the margin.
PLANNED_POWER = 0.85
TIE = 1e-9  # per-sequence means closer than this differ by rounding alone
BISECTIONS = 20


@dataclass(frozen=True)
class Paired:
    """Sums over the sequences that two checkpoints share, one element a comparison.

    `a` and `b` are the checkpoints' mean scores on a sequence, and `d` is `a - b`.
    """

    n: Array  # sequences
    scores: Array  # the episodes behind the means, of both checkpoints
    unequal: Array  # sequences whose d is not 0
    d: Array
    d_squared: Array
    level: Array  # the sum of a + b
    level_squared: Array  # the sum of a² + b²
    top: Array  # the highest score possible

    @property
    def exact(self) -> Array:
        """Whether each sequence is one success or failure against another."""
        return (self.scores == 2 * self.n) & (self.top == 1)

    @property
    def difference(self) -> Array:
        return self.d / self.n

    def p(self) -> Array:
        """Two-sided: McNemar's exact test where it applies, else the paired t-test."""
        fewer = np.rint(np.maximum(self.unequal - np.abs(self.d), 0) / 2)
        mcnemar = 2 * bdtr(fewer, self.unequal.astype(int), 0.5)
        variance = np.maximum(self.d_squared - self.d**2 / self.n, 0) / (self.n - 1)
        t_test = 2 * stdtr(self.n - 1, -np.abs(self.difference) / np.sqrt(variance / self.n))
        # A few equal differences have no spread, and t calls them certain. By chance alone, all
        # the signs agree this often.
        floor = 2 * 0.5**self.unequal
        return np.minimum(np.where(self.exact, mcnemar, np.fmax(t_test, floor)), 1)

    def interval(self, alpha: ArrayLike = ALPHA) -> tuple[Array, Array]:
        """Bonett and Price's interval for McNemar's test, and its like with t for means."""
        n, mean, variance = self._padded()
        normal = -ndtri(np.asarray(alpha) / 2)
        half = np.where(self.exact, normal, student(self.n - 1, alpha)) * np.sqrt(variance / n)
        return np.fmax(mean - half, -self.top), np.fmin(mean + half, self.top)

    def detectable_gap(self, alpha: Array) -> Array:
        """The smallest true gap that a test at level `alpha` finds; NaN if there is none."""
        low, high = np.zeros_like(self.n, float), self.top.astype(float)
        possible = self.sequences_needed(high, alpha) <= self.n
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            enough = self.sequences_needed(middle, alpha) <= self.n
            low, high = np.where(enough, low, middle), np.where(enough, middle, high)
        return np.where(possible, high, np.nan)

    def sequences_needed(self, gap: Array, alpha: Array) -> Array:
        """Connor's sample size for McNemar's test, with a correction for continuity.

        A gap adds disagreements of its own to the noise that was seen.
        """
        step = self._step()
        square = np.minimum(self._padded()[2] + step * gap, self.top**2)
        spread = np.sqrt(np.maximum(square - gap**2, 0))
        noise = -ndtri(alpha / 2) * np.sqrt(square) + ndtri(PLANNED_POWER) * spread
        root = (noise + np.sqrt(noise**2 + 4 * gap * step)) / (2 * gap)
        return np.maximum(root**2, 1 - np.log2(alpha))  # with fewer, no p is as low as alpha

    def _padded(self) -> tuple[Array, Array, Array]:
        """The count, mean and variance of d, with a made-up win for each checkpoint."""
        weight = self._step() / self.top**2  # 1 for McNemar's test
        n = self.n + 2 * weight
        mean = self.d / n
        return n, mean, (self.d_squared + 2 * weight * self.top**2) / n - mean**2

    def _step(self) -> Array:
        """The lumps in which a sequence's mean moves: from one episode's worth to all of `top`."""
        mean = self.level / (2 * self.n)
        share = (self.level_squared / (2 * self.n) - mean**2) / (mean * (self.top - mean))
        return self.top * np.fmax(np.fmin(share, 1), 2 * self.n / self.scores)


class PairedMeans(Paired):
    """The same for scores without bounds, such as returns: Student's t throughout."""

    @property
    def exact(self) -> Array:
        return np.zeros(len(self.n), bool)

    def interval(self, alpha: ArrayLike = ALPHA) -> tuple[Array, Array]:
        half = student(self.n - 1, alpha) * self._deviation() / np.sqrt(self.n)
        return self.difference - half, self.difference + half

    def detectable_gap(self, alpha: Array) -> Array:
        gap = (student(self.n - 1, alpha) + ndtri(PLANNED_POWER)) * self._deviation()
        return np.where((self.n >= 1 - np.log2(alpha)) & (gap > 0), gap / np.sqrt(self.n), np.nan)

    def sequences_needed(self, gap: Array, alpha: Array) -> Array:
        root = (ndtri(PLANNED_POWER) - ndtri(alpha / 2)) * self._deviation() / gap
        return np.maximum(root**2, 1 - np.log2(alpha))

    def _deviation(self) -> Array:
        return np.sqrt(np.maximum(self.d_squared - self.d**2 / self.n, 0) / (self.n - 1))


def paired_of(sums: Array, top: Array) -> Paired:
    """`sums` are those of `paired_sums`. Each `top` is a number, or else each is NaN."""
    return (PairedMeans if np.isnan(top).any() else Paired)(*sums, top)  # type: ignore[call-arg]


def paired_sums(a: Array, b: Array, scores: Array, starts: Array) -> Array:
    """The fields of `Paired` but `top`, over runs of the last axis. A NaN makes no pair."""
    shared = ~np.isnan(a + b)
    a, b = np.where(shared, a, 0), np.where(shared, b, 0)
    d = a - b
    terms = shared, scores * shared, np.abs(d) > TIE, d, d**2, a + b, a**2 + b**2
    return np.stack([np.add.reduceat(term, starts, axis=-1, dtype=float) for term in terms])


def holm(p: Array) -> Array:
    """Holm's adjusted p-values of one family."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def apart_from_those_between(means: Array) -> Array:
    """For each row, the p-value that the first and it are not merely the two ends of equal ones.

    `means` is checkpoints × sequences, the leader first and the others by falling score. The leader
    must stand out from all down to that row, or that row from all above it.
    """
    known, values = ~np.isnan(means), np.nan_to_num(means)
    count = np.maximum(known.cumsum(axis=0), 1)
    mean = values.cumsum(axis=0) / count
    shared = known & known[0]
    variance = (((values**2).cumsum(axis=0) / count - mean**2) * shared).sum(axis=1)
    furthest = np.maximum(
        *((gap * shared).sum(axis=1) for gap in (values[0] - mean, mean - values))
    )
    return np.asarray(2 * len(means) * ndtr(-furthest / np.sqrt(np.maximum(variance, TIE))))


def strictest_level(family_size: Array) -> Array:
    """The level at which Holm's method tests the smallest p-value."""
    return ALPHA / family_size
