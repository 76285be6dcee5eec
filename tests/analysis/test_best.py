"""The best of many checkpoints, and whom it is compared with."""

import numpy as np
import pandas as pd
import pytest
from invented import as_table, invent

from sweepgate.analysis.best import choose_best
from sweepgate.analysis.candidates import Candidates
from sweepgate.analysis.comparisons import compare


def drawn(rates, starts, seed=0):
    won = np.random.default_rng(seed).random((len(rates), starts)) < np.array(rates)[:, None]
    checkpoint, sequence = np.indices(won.shape).reshape(2, -1)
    frame = pd.DataFrame(
        {"checkpoint": np.char.add("c", checkpoint.astype(str)), "sequence": sequence}
    )
    constant = {"seed": 0, "suite": "S", "variant": "nominal", "subtask": 0, "subtasks": 1}
    return as_table(
        frame.assign(outcome=np.where(won.ravel(), "success", "failure"), task="t", **constant)
    )


def best_of(table):
    [row] = choose_best(table, Candidates(), {}).to_pylist()
    return row


def test_the_luckiest_of_equal_checkpoints_is_not_reported_at_its_luck():
    rows = [best_of(drawn([0.5] * 60, 40, seed)) for seed in range(30)]
    assert np.mean([row["observed"] for row in rows]) > 0.66
    assert np.mean([row["value"] for row in rows]) == pytest.approx(0.5, abs=0.04)
    assert sum(row["low"] <= 0.5 <= row["high"] for row in rows) >= 28
    assert sum(len(row["may_be_best"]) == 60 for row in rows) >= 27


def test_a_perfect_checkpoint_among_200_keeps_its_score_and_beats_the_weak_ones():
    table = drawn([0.5] * 200 + [1], 20)
    row, rates = best_of(table), table.to_pandas().groupby("checkpoint")["outcome"]
    rates = rates.agg(lambda outcomes: (outcomes == "success").mean())
    assert (row["checkpoint"], row["value"]) == ("c200", pytest.approx(1, abs=0.005))
    assert (rates <= 0.25).any() and rates[row["may_be_best"]].min() > 0.25


def test_a_useless_checkpoint_among_equal_ones_is_not_taken_for_a_rival():
    assert "c0" not in best_of(drawn([0] + [0.5] * 50, 100))["may_be_best"]


def test_each_of_many_meets_the_best_and_its_neighbours():
    rates = dict.fromkeys((f"c{n}" for n in range(30)), 0.3) | {"c10": 1}
    pairs = compare(as_table(invent(rates, tasks=[*"abc"]))).to_pandas()
    met = set(zip(pairs.a, pairs.b, strict=True))
    assert len(met) == 29 + 29 - 2 and {("c3", "c4"), ("c3", "c10"), ("c10", "c29")} <= met
    assert len(pairs) == 4 * len(met)


def test_a_stopped_checkpoint_does_not_win_by_its_few_starts():
    frame = invent({"lucky": 1, "whole": 0.8}, sequences=100)
    table = as_table(frame[(frame.checkpoint == "whole") | (frame.sequence < 8)])
    candidates = Candidates({"run": ["lucky", "whole"]}, {"lucky"}, looks=5)
    [row] = choose_best(table, candidates, {"run": [("S", n) for n in range(8)]}).to_pylist()
    assert (row["checkpoint"], row["n"], row["may_be_best"]) == ("whole", 92, ["whole", "lucky"])
    plain, wary = (compare(table, candidates=c).to_pylist()[0] for c in (None, candidates))
    assert wary["low"] < plain["low"] and wary["high"] > plain["high"]
