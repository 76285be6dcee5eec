"""Finding the robot's motion among columns of unknown meaning, and the lag at which it sits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sweepgate.contracts.native import Array

LEADS = (0, 1, -1, 2, -2, 3, -3, 4, -4, 5, -5)
MIN_STEPS = 12  # fewer say nothing about a lag
MOVES = 0.1  # of the most that a coordinate moves; a stiller one shows only noise
FOUND = 0.3  # the share of a column's motion that may stay unexplained
SAME_GAIN = 1.2  # a factor, either way
MIN_COLUMNS = 2  # one may fit by chance


@dataclass(frozen=True)
class Fit:
    """Row `t` of the data is where the reference is at `t + lead`."""

    lead: int
    residual: float  # the share of the motion that this leaves unexplained
    unshifted: float  # the same with no lead
    gain: float  # the data's motion over the reference's


def fit(pairs: Sequence[tuple[Array, Array]], same_units: bool = True) -> Fit | None:
    """A pair is one episode's reference and data, as positions by step. None if nothing fits.

    Steps are compared, not positions, so that the two need not start in the same place.
    """
    by_lead = [_compare(pairs, lead, same_units) for lead in LEADS]
    usable = [each for each in by_lead if each is not None]
    if by_lead[0] is None:
        return None
    residuals, gains = np.array([r for r, _ in usable]), np.array([g for _, g in usable])
    found = residuals.min(axis=0) < FOUND
    if found.sum() < MIN_COLUMNS:
        return None
    scores = np.median(residuals[:, found], axis=1)
    best = int(scores.argmin())
    lead = [lead for lead, each in zip(LEADS, by_lead, strict=True) if each is not None][best]
    return Fit(lead, float(scores[best]), float(scores[0]), float(np.median(gains[best, found])))


def _compare(
    pairs: Sequence[tuple[Array, Array]], lead: int, same_units: bool
) -> tuple[Array, Array] | None:
    """For each coordinate of the reference, the residual and gain of the column that fits best."""
    aligned = [align(np.diff(ours, axis=0), np.diff(data, axis=0), lead) for ours, data in pairs]
    ours, data = (np.concatenate(side) for side in zip(*aligned, strict=True))
    if len(ours) < MIN_STEPS:
        return None
    tiny = np.finfo(float).tiny
    travel, residuals, gains = np.abs(ours).sum(axis=0), [], []
    for column, way in zip(ours.T, travel, strict=True):
        gain = column @ data / max(column @ column, tiny)
        if same_units:
            gain = np.copysign(np.clip(np.abs(gain), 1 / SAME_GAIN, SAME_GAIN), gain)
        left = np.abs(data - np.outer(column, gain)).sum(axis=0) + tiny
        shares = left / np.maximum(np.abs(data).sum(axis=0), left)
        best = shares.argmin()
        residuals.append(shares[best] if way > MOVES * travel.max() else 1.0)
        gains.append(abs(gain[best]))
    return np.array(residuals), np.array(gains)


def align(ours: Array, data: Array, lead: int) -> tuple[Array, Array]:
    ours, data = ours[max(lead, 0) :], data[max(-lead, 0) :]
    steps = min(len(ours), len(data))
    return ours[:steps], np.nan_to_num(data[:steps].astype(float), posinf=0, neginf=0)
