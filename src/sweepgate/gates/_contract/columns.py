"""Which order, signs, scale and offset of one part's columns give the teacher's motion."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import log

import numpy as np
import scipy

from sweepgate.contracts.linear import Linear, rounded
from sweepgate.contracts.native import Array
from sweepgate.contracts.neighbours import UNITS

# A column stays where it is, with its sign, unless another reading is so much nearer.
MARGIN, MARGIN_SHARE = 0.03, 0.15
CORRELATION = 0.8  # with the teacher's, of a column whose scale and offset are worth fitting
LEAST_SCALE = 1.6  # a factor nearer to 1 is the policy's own speed
UNIT_WITHIN = 3.0  # the factor between a unit and the sizes' ratio, up to which it is tried
LEAST_TURN = 15  # degrees from a quarter turn, which an order and a sign express
# What each kind of edit counts for, where an order, a sign or a unit counts 1.
SCALE, OFFSET, BOTH = 1.25, 1.5, 2.0


@dataclass(frozen=True)
class Problem:
    """Rows by columns. A value `v` in a column asks for the motion `zero + slope * v`."""

    given: Array  # by the policy
    wanted: Array  # the teacher's motion, in strides
    zero: Array
    slope: Array
    slack: float

    @property
    def ideal(self) -> Array:
        return (self.wanted - self.zero) / self.slope

    def misfits(self, values: Array) -> Array:
        """`values` is rows × columns × sources. So is the result, less the rows."""
        motion = self.zero[..., None] + self.slope[..., None] * values
        return distance(motion, self.wanted[..., None], self.slack).mean(axis=0)


def distance(motion: Array, wanted: Array, slack: float) -> Array:
    """From the wanted motion, at any speed within that factor. A stride or more is full speed."""
    motion, ends = motion.clip(-1, 1), [(wanted * by).clip(-1, 1) for by in (slack, 1 / slack)]
    return np.abs(motion - motion.clip(np.minimum(*ends), np.maximum(*ends)))


def plain_edits(problem: Problem) -> Iterator[tuple[Linear, float]]:
    """An order, signs and a unit; each with how many edits that is."""
    ratio = _ratio(problem)
    yield _assign(problem, 1.0, 0)
    for unit in (*UNITS, *(1 / unit for unit in UNITS)):
        if abs(log(unit / ratio)) < log(UNIT_WITHIN):
            yield _assign(problem, unit, 1)


def fitted_edits(problem: Problem) -> Iterator[tuple[Linear, float]]:
    """Those with numbers of their own. Shrinking draws any erratic policy towards the teacher's
    mean, so there are none unless a column follows one of the teacher's."""
    given, ideal = (values - values.mean(axis=0) for values in (problem.given, problem.ideal))
    spreads = np.maximum(given.std(axis=0), 1e-9), np.maximum(ideal.std(axis=0), 1e-9)
    correlation = (ideal / spreads[1]).T @ (given / spreads[0]) / len(given)
    if np.abs(correlation).max() < CORRELATION:
        return
    for factor in _ratio(problem) * np.array([0.7, 1.0, 1.4, 2.0]):
        if abs(log(factor)) > log(LEAST_SCALE):
            yield _assign(problem, rounded(factor, 2), SCALE)
    yield _assign(problem, 1.0, OFFSET, shifted=True)
    firm = np.where(np.abs(correlation) < CORRELATION, correlation, np.sign(correlation))
    slopes = np.abs(firm) * spreads[1][:, None] / spreads[0]
    yield _assign(problem, np.maximum(slopes, 1e-6), BOTH, shifted=True)


def turn_of(problem: Problem) -> int | None:
    """The degrees about z, in fives, that bring the first two columns nearest to the teacher's."""
    given, ideal = (v[:, 0] + 1j * v[:, 1] for v in (problem.given, problem.ideal))
    product = np.vdot(given, ideal)
    degrees = 5 * round(float(np.degrees(np.angle(product))) / 5)
    follows = abs(product) > CORRELATION * np.linalg.norm(given) * np.linalg.norm(ideal)
    return degrees if follows and LEAST_TURN <= degrees % 90 <= 90 - LEAST_TURN else None


def _ratio(problem: Problem) -> float:
    sizes = (max(float(np.sqrt(np.mean(v**2))), 1e-9) for v in (problem.ideal, problem.given))
    return next(sizes) / next(sizes)


def _assign(
    problem: Problem, scale: Array | float, edits: float, shifted: bool = False
) -> tuple[Linear, float]:
    size = problem.given.shape[1]
    scales, offsets, misfits = [], [], []
    for sign in 1, -1:
        scales.append(np.full((size, size), sign) * scale)
        values = problem.given[:, None, :] * scales[-1]
        left = problem.ideal[..., None] - values
        offsets.append(np.median(left, axis=0) if shifted else np.zeros((size, size)))
        misfits.append(problem.misfits(values + offsets[-1]))
    negated = _handicapped(misfits[1]) < misfits[0]
    costs = np.where(negated, _handicapped(misfits[1]), misfits[0])
    chosen = scipy.optimize.linear_sum_assignment(
        np.where(np.eye(size), costs, _handicapped(costs))
    )
    edit = Linear(
        chosen[1],
        np.where(negated, scales[1], scales[0])[chosen],
        np.where(negated, offsets[1], offsets[0])[chosen],
        size,
    )
    return edit, edits + bool(negated[chosen].any()) + bool((chosen[0] != chosen[1]).any())


def _handicapped(misfits: Array) -> Array:
    return misfits * (1 + MARGIN_SHARE) + MARGIN
