import runpy

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from support import ROOT

from sweepgate.analysis.comparisons import COMPARISONS, DETAIL, HEADLINE, compare
from sweepgate.base.tables import ROLLOUTS

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def headline(table):
    (row,) = (row for row in compare(table).to_pylist() if row["family"] == HEADLINE)
    return row


@pytest.mark.parametrize("cells", [(5, 9, 2, 4), (10, 0, 0, 10), (0, 0, 12, 0), (3, 4, 4, 3)])
def test_one_seed_gets_mcnemars_exact_test(rollouts, cells):
    a, b = np.repeat([1, 1, 0, 0], cells), np.repeat([1, 0, 1, 0], cells)
    row = headline(rollouts({"a": a, "b": b}))
    assert (row["test"], row["n"]) == ("mcnemar_exact", sum(cells))
    assert row["p"] == pytest.approx(mcnemar(np.reshape(cells, (2, 2))).pvalue)
    assert row["difference"] == pytest.approx(a.mean() - b.mean())
    assert row["low"] <= row["difference"] <= row["high"]


@pytest.mark.parametrize(("subtasks", "metric"), [(1, "success_rate"), (5, "average_length")])
def test_several_seeds_get_a_t_test_on_means_by_sequence(rollouts, subtasks, metric):
    a, b = np.random.default_rng(1).binomial(subtasks, [[[0.6]], [[0.52]]], (2, 3, 40))
    row = headline(rollouts({"a": a, "b": b}, subtasks))
    expected = stats.ttest_rel(a.mean(axis=0), b.mean(axis=0))
    assert (row["test"], row["metric"], row["n"]) == ("paired_t", metric, 40)
    assert row["p"] == pytest.approx(expected.pvalue)
    assert (row["low"], row["high"]) == pytest.approx(expected.confidence_interval(), abs=0.02)


def test_repeated_seeds_add_no_evidence(rollouts):
    a, b = [1] * 8, [0] * 4 + [1] * 4
    repeated = rollouts({"a": [a] * 5, "b": [b] * 5}, same_traces=True)
    assert headline(repeated) == headline(rollouts({"a": a, "b": b}))


def test_a_few_equal_differences_are_not_certain(rollouts):
    row = headline(rollouts({"a": np.ones((2, 3)), "b": np.zeros((2, 3))}))
    assert row["p"] == 0.25
    assert row["detectable_gap"] is None
    assert "too few sequences" in row["verdict"]


def test_holm_corrects_within_the_stated_family(rollouts):
    rng = np.random.default_rng(2)
    table = rollouts({f"c{rate}": rng.random(90) < rate for rate in (0.2, 0.5, 0.6, 0.9)}, tasks=3)
    families = compare(table).to_pandas().groupby("family")
    assert families.size().to_dict() == {HEADLINE: 6, DETAIL: 18}
    for _, rows in families:
        assert set(rows["family_size"]) == {len(rows)}
        assert list(rows["p_adjusted"]) == pytest.approx(multipletests(rows["p"], method="holm")[1])


def test_the_verdict_names_the_better_or_says_what_it_would_take(rollouts):
    assert headline(rollouts({"a": [0] * 9, "b": [1] * 9}))["verdict"] == "b is better than a"
    a, b = np.tile([1, 1, 0, 0], 25), np.tile([1, 0, 1, 0], 25)
    row = headline(rollouts({"a": a, "b": b}))
    assert row["verdict"].startswith("cannot be told apart")
    assert f"{row['episodes_needed']:,} episodes" in row["verdict"]
    more = row["episodes_needed"]
    larger = headline(rollouts({"a": np.resize(a, more), "b": np.resize(b, more)}))
    assert larger["detectable_gap"] == pytest.approx(row["smaller_gap"], rel=0.02)


def test_an_error_makes_no_pair(rollouts):
    row = headline(
        rollouts({"a": [1] * 10, "b": [1, 1] + [0] * 8}, errors={"b": np.arange(10) > 1})
    )
    assert (row["n"], row["errors"], row["difference"], row["p"]) == (2, 8, 0, 1)
    assert "errors left out: 8" in row["verdict"]


def test_nothing_to_pair_gives_an_empty_table(rollouts):
    all_errors = rollouts({"a": [1, 0], "b": [0, 0]}, errors={"b": True})
    for table in ROLLOUTS.empty_table(), rollouts({"a": [1, 0]}), all_errors:
        assert compare(table) == COMPARISONS.empty_table()


def test_one_sequence_claims_nothing(rollouts):
    row = headline(rollouts({"a": [[5], [4]], "b": [[0], [1]]}, subtasks=5))
    assert (row["low"], row["high"], row["p"]) == (-5, 5, 1)


@pytest.mark.slow
def test_intervals_cover_and_tests_keep_their_word():
    grid = runpy.run_path(str(ROOT / "perf" / "interval_coverage.py"))
    means = grid["measure"](grid["QUICK"], 200)["mean"]
    assert means.filter(like="coverage").min() >= 0.93
    assert means.filter(like="false differences").max() <= 0.05
    assert means.filter(like="power").min() >= 0.8
    assert means.filter(like="useless simulator").max() <= 1.05
