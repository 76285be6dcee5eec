import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from sweepgate.analysis.intervals import mean_intervals
from sweepgate.analysis.scores import repeated_seeds
from sweepgate.analysis.summary import summarize
from sweepgate.base.tables import ROLLOUTS, SUMMARY


def figures(table, task=None, checkpoint="a"):
    """Metric: (value, low, high, n)."""
    return {
        row["metric"]: (row["value"], row["low"], row["high"], row["n"])
        for row in summarize(table).to_pylist()
        if (row["task"], row["checkpoint"]) == (task, checkpoint)
    }


def wilson(k, n):
    return pytest.approx((k / n, *proportion_confint(k, n, method="wilson"), n), abs=1e-12)


@pytest.mark.parametrize(("k", "n"), [(0, 1), (1, 1), (1, 2), (0, 20), (7, 20), (20, 20)])
def test_independent_episodes_get_wilsons_interval(rollouts, k, n):
    assert figures(rollouts({"a": np.arange(n) < k})) == {"success_rate": wilson(k, n)}


def test_each_task_and_suite_has_its_own_figure(rollouts):
    first = rollouts({"a": [1, 0, 1, 0, 1, 1]}, tasks=2)
    table = pa.concat_tables([first, rollouts({"a": [[3, 0]]}, subtasks=3, suite="chains")])
    summary = summarize(table)
    assert summary.schema == SUMMARY
    rows = summary.to_pandas().fillna({"task": "all"}).query("suite == 'S'")
    assert dict(zip(rows["task"], rows["value"], strict=True)) == pytest.approx(
        {"all": 4 / 6, "t0": 1, "t1": 1 / 3}
    )


def test_seeds_that_always_agree_add_no_precision(rollouts):
    *figure, n = figures(rollouts({"a": [np.arange(20) < 7] * 5}))["success_rate"]
    assert (*figure, 20) == wilson(7, 20)
    assert n == 100


def test_independent_seeds_narrow_the_interval_but_not_past_wilsons(rollouts):
    won = np.random.default_rng(0).random((5, 40)) < 0.5
    _, low, high, _ = figures(rollouts({"a": won}))["success_rate"]
    narrowest = np.ptp(proportion_confint(won.sum(), 200, method="wilson"))
    assert narrowest - 1e-12 <= high - low < 1.3 * narrowest


def test_seeds_with_identical_traces_narrow_no_interval(rollouts):
    same = rollouts({"a": [[1, 0, 1, 1]] * 3}, same_traces=True)
    table = pa.concat_tables([same, rollouts({"b": [[1, 0, 1, 1]] * 3})])
    *figure, n = figures(table)["success_rate"]
    assert (*figure, 4) == wilson(3, 4) and n == 12
    assert figures(table, checkpoint="b")["success_rate"][3] == 12
    repeats = repeated_seeds(table).select(["checkpoint", "seed", "same_as"]).to_pylist()
    assert [tuple(row.values()) for row in repeats] == [("a", 1, 0), ("a", 2, 0)]


@pytest.mark.parametrize(("won", "seeds", "starts"), [(46, 50, 1), (228, 250, 5)])
def test_seeds_that_agree_by_chance_all_count(rollouts, won, seeds, starts):
    outcomes = np.random.default_rng(0).permutation(np.arange(seeds) < won).reshape(-1, starts)
    table = rollouts({"a": outcomes})
    traces = table.drop_columns("trace_digest").append_column("trace_digest", table["outcome"])
    assert len(repeated_seeds(traces)) > 30
    value, low, high, n = figures(traces)["success_rate"]
    assert (value, n) == (won / seeds, seeds) and low < value < high


def test_unrecorded_traces_are_not_identical(rollouts):
    table = rollouts({"a": [[1, 0]] * 2}).drop_columns("trace_digest")
    assert not repeated_seeds(table.append_column("trace_digest", pa.nulls(4, pa.string())))


def test_errors_stand_apart_from_failures(rollouts):
    table = rollouts({"a": [1, 1, 0, 0, 0], "b": [0] * 5}, errors={"a": [0, 0, 0, 1, 1], "b": 1})
    assert figures(table) == {
        "success_rate": wilson(2, 3),
        "success_rate_errors_failed": wilson(2, 5),
        "success_rate_errors_succeeded": wilson(4, 5),
        "errors": (2, None, None, 5),
    }
    assert figures(table, checkpoint="b")["success_rate"] == (None, None, None, 0)


def test_chains_are_scored_as_calvin_scores_them(rollouts):
    lengths = np.array([0, 1, 1, 2, 3, 5, 5, 4])
    found = figures(rollouts({"a": lengths}, subtasks=5))
    for k in range(1, 6):
        assert found[f"chain_{k}"] == wilson((lengths >= k).sum(), 8)
    assert found["average_length"][0] == lengths.mean()
    assert found["success_rate"][::3] == (21 / 27, 27)


def test_an_error_leaves_its_whole_chain_out(rollouts):
    found = figures(rollouts({"a": [5, 1, 2]}, subtasks=5, errors={"a": [0, 0, 1]}))
    assert found["average_length"][::3] == (3, 2)
    assert found["average_length_errors_failed"][0] == pytest.approx(8 / 3)
    assert found["average_length_errors_succeeded"][0] == pytest.approx(11 / 3)


def test_an_unbounded_mean_gets_students_interval_over_sequences():
    scores = np.random.default_rng(0).normal(size=(12, 3))
    rows = pd.DataFrame({"g": 0, "sequence": np.arange(36) // 3, "score": scores.ravel()})
    found = mean_intervals(rows, ["g"], top=None).iloc[0]
    expected = stats.ttest_1samp(scores.mean(axis=1), 0).confidence_interval()
    assert (found["low"], found["high"]) == pytest.approx(tuple(expected))


def test_no_rollouts_give_no_figures():
    assert summarize(ROLLOUTS.empty_table()) == SUMMARY.empty_table()
