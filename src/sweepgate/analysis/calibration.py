"""Success on the robot, from a few real trials and many simulated episodes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from sweepgate.analysis.intervals import Z, mean_intervals, wilson
from sweepgate.analysis.trials import Models, first_rollouts, read_trials
from sweepgate.contracts.native import Array

CALIBRATION = pa.schema(
    {
        "checkpoint": pa.string(),
        "suite": pa.string(),
        **{
            estimate + end: pa.float64()
            for estimate in ("calibrated", "real", "sim")
            for end in ("", "_low", "_high")
        },
        "weight": pa.float64(),
        "agreement": pa.float64(),
        "trials": pa.int64(),
        "paired": pa.int64(),  # the trials whose simulated episodes were not all errors
        "sim_starts": pa.int64(),
    }
)

# Twenty trials often hold no disagreement at all, and their spread then promises too much. So the
# interval adds a made-up trial of each kind (real, simulated), z² of them in all. At weight 0 that
# is Agresti and Coull's interval, and it fades as the trials grow.
PADDING = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
PADDING_WEIGHT = Z**2 / len(PADDING)


@dataclass(frozen=True)
class Estimate:
    value: float  # as in PPI++; it can lie just outside 0..1
    low: float
    high: float
    weight: float  # of the simulator: 0 ignores it


def prediction_powered(real: Array, paired: Array, others: Array) -> Estimate:
    """PPI++ for a rate (Angelopoulos, Duchi and Zrnic, 2023), with an interval for few trials.

    `real` and `paired` are the outcomes on the robot and in the simulator from the same starts,
    and `others` the simulator's from the remaining starts.
    """
    weight = imputed = imputed_variance = 0.0
    everything = np.concatenate([paired, others])
    if len(others) and np.ptp(everything):
        covariance = np.mean((real - real.mean()) * (paired - paired.mean()))
        best = covariance / ((1 + len(real) / len(others)) * everything.var(ddof=1))
        weight = float(np.clip(best, 0, 1))
        imputed = weight * others.mean()
        imputed_variance = weight**2 * everything.var() / len(others)

    residuals = real - weight * paired
    padded = np.concatenate([residuals, PADDING @ [1, -weight]])
    counts = np.concatenate([np.ones(len(real)), np.full(len(PADDING), PADDING_WEIGHT)])
    centre = np.average(padded, weights=counts)
    variance = np.average((padded - centre) ** 2, weights=counts) / counts.sum()
    half = Z * np.sqrt(variance + imputed_variance)
    low, high = np.clip([imputed + centre - half, imputed + centre + half], 0, 1)
    return Estimate(float(imputed + residuals.mean()), float(low), float(high), weight)


def calibrate(rollouts: pa.Table, trials_path: Path, models: Models) -> tuple[pa.Table, list[str]]:
    """One row for each checkpoint and suite with a real trial, and why some trials do not count."""
    keys = ["checkpoint", "suite"]
    simulated = first_rollouts(rollouts)
    sim_only = mean_intervals(simulated, keys).set_index(keys)
    by_start = simulated.groupby([*keys, "sequence"], observed=True)["score"].mean()
    rows, (tried, problems) = [], read_trials(trials_path, simulated, models)
    for key, trials in tried.groupby(keys, sort=False):
        real, sim = trials.set_index("sequence")["real"], sim_only.loc[key]
        low, high = wilson(real.mean(), len(real))
        rows.append(
            dict(zip(keys, key, strict=True))
            | {"real": real.mean(), "real_low": float(low), "real_high": float(high)}
            | {"sim": sim["value"], "sim_low": sim["low"], "sim_high": sim["high"]}
            | _calibrated(real, by_start.loc[key].dropna())
        )
    columns = [
        pa.array([row.get(f.name) for row in rows], f.type, from_pandas=True) for f in CALIBRATION
    ]
    return pa.table(columns, schema=CALIBRATION), problems


def _calibrated(real: pd.Series, sim: pd.Series) -> dict[str, float]:
    """Both series are by sequence; `sim` is the mean over seeds."""
    shared = real.index.intersection(sim.index)
    counts = {"trials": len(real), "paired": len(shared), "sim_starts": len(sim)}
    if shared.empty:
        return {**counts}
    outcomes, paired = real[shared].to_numpy(), sim[shared].to_numpy()
    estimate = prediction_powered(outcomes, paired, sim.drop(shared).to_numpy())
    return counts | {
        "calibrated": min(max(estimate.value, 0), 1),
        "calibrated_low": estimate.low,
        "calibrated_high": estimate.high,
        "weight": estimate.weight,
        "agreement": 1 - np.abs(outcomes - paired).mean(),
    }
