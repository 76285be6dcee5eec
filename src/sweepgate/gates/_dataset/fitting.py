"""Finding the robot's motion among columns of unknown meaning, and the lag at which it sits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sweepgate.contracts.native import Array

LEADS = (0, 1, -1, 2, -2, 3, -3, 4, -4, 5, -5)
MIN_STEPS = 12  # fewer say nothing about a lag
SETTLING = 3  # first steps: the reference starts at rest, and the data may be under way
OVERLAP = 0.6  # of the steps, that a shift has to leave
MOVES = 0.1  # of the most that a coordinate moves; a stiller one shows only noise
FOUND = 0.3  # the share of a column's motion that may stay unexplained
CLOSE = 0.2  # and the share below which a fit is evidence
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
    # The data's last row may be filler, or belong to the next episode.
    steps = [
        [np.diff(side[SETTLING : len(pair[1]) - 1], axis=0) for side in pair] for pair in pairs
    ]
    stacked = {lead: _stack([_align(ours, data, lead) for ours, data in steps]) for lead in LEADS}
    enough = max(MIN_STEPS, OVERLAP * len(stacked[0][0]))
    leads = [lead for lead in LEADS if len(stacked[lead][0]) >= enough]
    if leads[:1] != [0]:
        return None
    residuals, gains = np.stack([_compare(*stacked[lead], same_units) for lead in leads], axis=1)
    found = residuals.min(axis=0) < FOUND
    if found.sum() < MIN_COLUMNS:
        return None
    scores = np.median(residuals[:, found], axis=1)
    best = int(scores.argmin())
    gain = float(np.median(gains[best, found]))
    return Fit(leads[best], float(scores[best]), float(scores[0]), gain)


def _compare(ours: Array, data: Array, same_units: bool) -> Array:
    """For each coordinate of the reference, the residual and gain of the column that fits best."""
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
    return np.array([residuals, gains])


def _stack(pairs: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    return np.vstack([ours for ours, _ in pairs]), np.vstack([data for _, data in pairs])


def _align(ours: Array, data: Array, lead: int) -> tuple[Array, Array]:
    ours, data = ours[max(lead, 0) :], data[max(-lead, 0) :]
    steps = min(len(ours), len(data))
    return ours[:steps], np.nan_to_num(data[:steps].astype(float), posinf=0, neginf=0)
