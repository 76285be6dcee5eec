import csv
import io
import warnings

import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

from sweepgate.analysis import calibration, trials
from sweepgate.analysis.calibration import prediction_powered
from sweepgate.base.errors import SweepgateError

LABELS = dict.fromkeys(("a", "b", "untried"), "m-1")


def draw_sheet(table, n, **keys):
    return trials.draw_sheet(table, n, LABELS, **keys)


def calibrate(table, path):
    return calibration.calibrate(table, path, trials.Models(LABELS, LABELS))[0]


@pytest.fixture(scope="module")
def ppi():
    with warnings.catch_warnings():  # importing it silences every warning
        return pytest.importorskip("ppi_py")


def parsed(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize("trials", [10, 20, 200, 1000])
@pytest.mark.parametrize("agreement", [0.2, 0.5, 0.9, 1.0])
def test_it_agrees_with_ppi_python(ppi, trials, agreement):
    rng = np.random.default_rng(trials)
    sim = (rng.random(5000) < 0.7).astype(float)
    real = np.where(rng.random(trials) < agreement, sim[:trials], 1 - sim[:trials])
    samples = real, sim[:trials], sim[trials:]
    ours = prediction_powered(*samples)
    assert ours.value == pytest.approx(ppi.ppi_mean_pointestimate(*samples).item())
    if trials >= 200:
        theirs = np.ravel(ppi.ppi_mean_ci(*samples, alpha=0.05))
        assert (ours.low, ours.high) == pytest.approx(theirs, abs=0.01)


@pytest.mark.parametrize("others", [np.ones(100), np.ones(0)])
def test_a_simulator_that_says_nothing_is_ignored(others):
    found = prediction_powered(np.arange(20) < 12, np.ones(20), others)
    assert (found.value, found.weight) == (0.6, 0)
    expected = proportion_confint(12, 20, method="agresti_coull")
    assert (found.low, found.high) == pytest.approx(expected)


def test_the_draw_is_repeatable_shared_and_blind(rollouts):
    table = rollouts({"a": np.ones((2, 200)), "b": np.zeros((2, 200))})
    text = draw_sheet(table, 20)
    assert text == draw_sheet(rollouts({"a": np.zeros(200), "b": np.ones(200)}), 20)
    starts = [int(row["sequence"]) for row in parsed(text)]
    assert starts[:20] == starts[20:]
    assert len(set(starts)) == 20 and 60 < np.mean(starts) < 140
    assert parsed(draw_sheet(table, 30))[:20] == parsed(text)[:20]
    assert text != draw_sheet(table, 20, seed=1)


def test_a_filled_in_sheet_corrects_the_simulator(rollouts, tmp_path):
    ease = np.random.default_rng(0).random(600)
    table = rollouts({"a": ease < 0.8, "untried": ease < 0.5})
    rows = parsed(draw_sheet(table, 200))
    for row in rows[:200]:
        row["success"] = "Yes" if ease[int(row["sequence"])] < 0.65 else "0"
    with (path := tmp_path / "trials.csv").open("w", newline="") as stream:
        csv.writer(stream, delimiter=";").writerows([rows[0], *(row.values() for row in rows)])
    (found,) = calibrate(table, path).to_pylist()
    tried = ease[[int(row["sequence"]) for row in rows[:200]]]
    assert (found["trials"], found["sim_starts"]) == (200, 600)
    assert (found["real"], found["sim"]) == ((tried < 0.65).mean(), (ease < 0.8).mean())
    assert found["agreement"] == pytest.approx(((tried < 0.65) == (tried < 0.8)).mean())
    assert found["calibrated_low"] < 0.65 < found["calibrated_high"] < found["sim_low"]
    width = found["calibrated_high"] - found["calibrated_low"]
    assert width < found["real_high"] - found["real_low"]


@pytest.mark.parametrize(("errors", "paired", "calibrated"), [([1, 0, 0], 1, 0), (1, 0, None)])
def test_a_simulated_error_is_no_prediction(rollouts, tmp_path, errors, paired, calibrated):
    (path := tmp_path / "trials.csv").write_text("sequence,success\n0,1\n1,0\n")
    (found,) = calibrate(rollouts({"a": [0, 1, 1]}, errors={"a": errors}), path).to_pylist()
    assert (found["real"], found["paired"], found["calibrated"]) == (0.5, paired, calibrated)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,0,t0,maybe", "line 2: success is 'maybe'"),
        ("a,7,t0,1", "line 2: a has no simulated episode of sequence 7"),
        ("a,0,t0,1\nA,0,t0,0", "line 3: a already has a trial .* on line 2"),
        ("bb,0,t0,1", "did you mean 'b'"),
        (",0,t0,1", "line 2: the checkpoint ''"),
        ("a,0,Stack,1", "the task is 'Stack'"),
        ("a,0.5,t0,1", "whole number"),
        ("a,0,t0,", "no trial yet"),
    ],
)
def test_a_wrong_sheet_is_explained(rollouts, tmp_path, rows, message):
    (path := tmp_path / "trials.csv").write_text(f"checkpoint,sequence,task,success\n{rows}\n")
    with pytest.raises(SweepgateError, match=message):
        calibrate(rollouts({"a": [1, 0], "b": [1, 1]}), path)
