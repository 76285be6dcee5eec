"""Seeded simulations of the statistics: do the intervals cover, and do the tests keep their word?

    python perf/interval_coverage.py [--repeats 400]

Made-up campaigns with a known truth go through `summarize` and `compare` themselves. Each repeat
is a variant of its own, and so a family of its own.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa

from sweepgate.analysis.calibration import prediction_powered
from sweepgate.analysis.comparisons import HEADLINE, compare
from sweepgate.analysis.intervals import ALPHA
from sweepgate.analysis.summary import summarize

FULL = {
    "sequences": [10, 20, 50],
    "rates": [0.02, 0.2, 0.5, 0.9, 0.99],
    # (seeds, the share of outcomes that the sequence decides alike for all seeds and checkpoints)
    "designs": [(1, 0.0), (1, 0.9), (3, 0.0), (3, 0.9)],
    "trials": [10, 20, 50],
    "fidelities": [0.0, 0.7, 0.95],
}
QUICK = {
    "sequences": [20],
    "rates": [0.05, 0.5, 0.9],
    "designs": [(1, 0.5), (3, 0.9)],
    "trials": [20],
    "fidelities": [0.0, 0.95],
}
CHAIN = 5
SIM_STARTS = 500
SIM_BIAS = 0.1


def campaign(rng, rates, repeats, sequences, seeds, shared, subtasks=1):
    """Rollouts of one checkpoint for each rate; a rate is a number, or one for each repeat.

    A subtask succeeds if its uniform draw is below the rate. An episode takes the draws of its
    sequence with probability `shared`, and else has its own.
    """
    shape = len(rates), repeats, seeds, sequences
    common = rng.random((1, repeats, 1, sequences, subtasks))
    draws = np.where(rng.random((*shape, 1)) < shared, common, rng.random((*shape, subtasks)))
    level = np.array([np.broadcast_to(rate, repeats) for rate in rates])
    won = draws < level[:, :, None, None, None]
    attempted = np.arange(subtasks) <= won.cumprod(axis=-1).sum(axis=-1, keepdims=True)
    checkpoint, repeat, seed, sequence, subtask = np.nonzero(attempted)

    def named(codes, names):
        return pa.array(list(map(str, names))).take(codes)

    return pa.table(
        {
            "checkpoint": named(checkpoint, range(len(rates))),
            "seed": seed,
            "earlier_errors": 0 * seed,
            "uncertain": seed < 0,
            "suite": named(0 * seed, ["suite"]),
            "sequence": sequence,
            "variant": named(repeat, range(repeats)),
            "subtask": subtask,
            "subtasks": np.full(len(seed), subtasks),
            "task": named(0 * seed, ["task"]),
            "outcome": named(won[attempted].astype(int), ["failure", "success"]),
            "trace_digest": named(seed, range(seeds)),
        }
    )


def length(rate, subtasks=CHAIN):
    return sum(rate**k for k in range(1, subtasks + 1))


def rate_for(target, subtasks):
    rates = np.linspace(0, 1, 2001)
    return np.interp(target, length(rates, subtasks), rates)


def covered(rows, truth):
    return ((rows["low"] <= truth + 1e-12) & (truth - 1e-12 <= rows["high"])).mean()


def headline(rollouts):
    rows = compare(rollouts).to_pandas()
    return rows[rows["family"] == HEADLINE]


def intervals(rng, rate, size):
    seeds = "one seed" if size[2] == 1 else "shared seeds"
    rows = summarize(campaign(rng, [rate], *size)).to_pandas()
    yield f"coverage: rate, {seeds}", covered(rows[rows["task"].isna()], rate)
    rows = summarize(campaign(rng, [rate], *size, CHAIN)).to_pandas()
    by_metric = rows[rows["task"].isna()].groupby("metric")
    yield "coverage: rate over chains", covered(by_metric.get_group("success_rate"), rate)
    yield "coverage: average_length", covered(by_metric.get_group("average_length"), length(rate))
    for k in 1, 3, CHAIN:
        yield "coverage: chain_k", covered(by_metric.get_group(f"chain_{k}"), rate**k)


def comparisons(rng, rate, size, subtasks):
    kind = "average_length" if subtasks > 1 else "one seed" if size[2] == 1 else "shared seeds"
    equal = headline(campaign(rng, [rate, rate], *size, subtasks))
    yield f"false differences: {kind}", (equal["p_adjusted"] <= ALPHA).mean()

    # Each repeat's advertised gap becomes the truth of a fresh campaign, where it fits the scale.
    base, gap = length(rate, subtasks), equal["detectable_gap"].to_numpy()
    target = base + gap if base <= subtasks / 2 else base - gap
    target = target[(target >= 0) & (target <= subtasks)]
    if len(target) >= size[0] / 2:
        rates = [rate, rate_for(target, subtasks)]
        apart = headline(campaign(rng, rates, len(target), *size[1:], subtasks))
        yield f"power at the advertised gap: {kind}", (apart["p_adjusted"] <= ALPHA).mean()

    other = rate + 0.1 if rate <= 0.5 else rate - 0.1
    rows = headline(campaign(rng, [rate, other], *size, subtasks))
    yield f"coverage: difference, {kind}", covered(rows, base - length(other, subtasks))


def calibration(rng, rate, trials, fidelity, repeats):
    """The simulator flatters by `SIM_BIAS`; `fidelity` is its share of equal draws."""
    shape = repeats, SIM_STARTS
    draws = rng.random(shape)
    real = (draws[:, :trials] < rate).astype(float)
    sim_draws = np.where(rng.random(shape) < fidelity, draws, rng.random(shape))
    sim = (sim_draws < min(rate + SIM_BIAS, (1 + rate) / 2)).astype(float)
    rows = pd.DataFrame(
        vars(prediction_powered(y, x[:trials], x[trials:])) for y, x in zip(real, sim, strict=True)
    )
    yield f"coverage: calibrated, {trials} real trials", covered(rows, rate)
    if not fidelity:
        error = np.mean((rows["value"] - rate) ** 2) / np.mean((real.mean(axis=1) - rate) ** 2)
        yield "error against real-only: useless simulator", np.sqrt(error)


def measure(grid, repeats):
    """The mean, minimum and maximum over the grid's cells, by kind of figure."""
    rng = np.random.default_rng(0)
    found = []
    for sequences, rate, design in product(grid["sequences"], grid["rates"], grid["designs"]):
        size = repeats, sequences, *design
        found += intervals(rng, rate, size)
        for subtasks in 1, CHAIN:
            found += comparisons(rng, rate, size, subtasks)
    for rate in grid["rates"]:
        rows = headline(campaign(rng, [rate] * 5, repeats, max(grid["sequences"]), 3, 0.5))
        wrong = rows.groupby("variant")["p_adjusted"].min() <= ALPHA
        found.append(("false differences: any among 5 checkpoints", wrong.mean()))
    for cell in product(grid["rates"], grid["trials"], grid["fidelities"]):
        found += calibration(rng, *cell, repeats)
    cells = pd.DataFrame(found, columns=["figure", "value"])
    return cells.groupby("figure")["value"].agg(["mean", "min", "max", "count"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=400, help="campaigns in each cell")
    print(measure(FULL, parser.parse_args().repeats).round(3).to_string())
