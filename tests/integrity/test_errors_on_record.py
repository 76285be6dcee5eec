"""Playing an episode again after an error must not select its outcome."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from campaigns import new_run, pass_gates, plan
from invented import as_table, invent
from toy_campaigns import evaluate, toy, write_policy

from sweepgate.analysis.comparisons import compare
from sweepgate.analysis.summary import summarize
from sweepgate.base.errors import Killed
from sweepgate.cli import main
from sweepgate.sweep.shard import run_shard

# The gates see no error, and nothing on record tells the sweep from them.
COIN = """
import os, signal
class Coin(Rated):
    def reset(self, seed):
        self.rate = float(next(self.coins) < 0.5)
        armed = seed > 1 and os.access("armed", os.F_OK)
        self.breaks = armed and not self.rate and next(self.coins) < 0.5
    def act(self, observation):
        if self.breaks:
            {fault}
        return super().act(observation)
def coins():  # it ignores its seed, and yet the test repeats
    while True:
        os.write(count, b".")
        yield np.random.default_rng(os.fstat(count).st_size).random()
def load(weights):
    global count
    count = os.open("count", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    Coin.coins = coins()
    return Coin(0)
"""


def arm(job):
    if job.startswith("shard"):
        Path("armed").touch()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "starts"),
    [("return np.full(4, np.nan)", 400), ("os.kill(os.getpid(), signal.SIGKILL)", 60)],
    ids=["nan", "kill"],
)
def test_rerunning_until_no_error_is_left_still_covers_the_truth(fault, starts):
    write_policy(COIN.format(fault=fault))
    campaign = toy(benchmark={"sequences": starts}, gates={"waive": {"breaker": "none"}})
    errors = 0
    for _ in range(12):
        outcome = evaluate(campaign, arm)
        figure = outcome.figures["a"]
        assert figure.low < 0.5 < figure.high and "interval widened for errors" in figure.notes
        errors += outcome.results.manifest["checkpoints"]["a"]["errors"]
        if outcome.status == 0:
            break
    results = outcome.results
    assert outcome.status == 0 and figure.value > 0.58
    counted = results.summary.query("metric == 'earlier_errors'").value.item()
    assert (
        len(results.errors) == counted == results.rollouts.earlier_errors.sum() >= max(errors, 10)
    )
    assert results.manifest["checkpoints"]["a"]["earlier_errors"] == counted
    assert "errors were played again" in outcome.said
    assert main(["verify", "results/test"]) == 0


@pytest.mark.parametrize(
    "fault",
    [
        "def load(weights):\n    fail()\n    return Noisy(0.5)",
        "class Late(Rated):\n"
        "    def reset(self, seed): self.steps = -99 * (seed < 2)\n"
        "    def act(self, seen):\n"
        "        self.steps += 1\n"
        "        if self.steps == 2: fail()\n"
        "        return super().act(seen)\n"
        "def load(weights): return Late(0.5)",
    ],
    ids=["a failed load", "a policy that repeats"],
)
def test_an_error_that_cannot_select_widens_nothing(fault):
    write_policy(
        "import os\n"
        "def fail():\n"
        "    if os.access('armed', os.F_OK): raise OSError('stale file handle')\n"
        "class Noisy(Rated):\n"
        "    def act(self, seen):\n"
        "        return super().act(seen) + np.random.default_rng().normal(0, 1e-2, 4)\n" + fault
    )
    assert evaluate(before=arm).status == 1
    Path("armed").unlink()
    outcome = evaluate()
    figure = outcome.figures["a"]
    assert (outcome.status, figure.value, len(outcome.results.errors)) == (0, 0.5, 10)
    assert (figure.low, figure.high) == pytest.approx((0.2366, 0.7634), abs=1e-4)


def test_a_gap_that_errors_could_explain_is_not_called_real():
    frame = invent({"a": 0.5, "b": 0.5}, sequences=600).assign(uncertain=False)
    lost = (frame.checkpoint == "a") & (frame.outcome == "failure") & (frame.sequence % 2 == 0)
    frame.loc[lost, "outcome"] = "success"  # as if each had been played until it did not crash

    def headline():
        return compare(as_table(frame)).to_pylist()[0]

    assert headline()["verdict"] == "a is better than b"
    frame.loc[lost, "uncertain"] = True
    assert headline()["verdict"].startswith("cannot be told apart") and headline()["low"] < 0
    frame.loc[frame.checkpoint == "b", "outcome"] = "failure"
    assert headline()["verdict"] == "a is better than b"


def test_chains_cover_the_truth_too():
    frame = invent({"a": 0.7}, sequences=300, subtasks=3).assign(uncertain=False)
    truth = {row["metric"]: row["value"] for row in summarize(as_table(frame)).to_pylist()}
    first_lost = (frame.subtask == 0) & (frame.outcome == "failure")
    whole = invent({"a": 1}, sequences=300, subtasks=3).assign(uncertain=True)
    again = whole[whole.sequence.isin(frame.sequence[first_lost])]
    replayed = as_table(pd.concat([frame[~first_lost], again]))
    rows = [row for row in summarize(replayed).to_pylist() if row["metric"] in truth]
    assert len(rows) == 6 and all(r["low"] < truth[r["metric"]] < r["value"] for r in rows)
    assert np.isfinite([row["high"] for row in rows]).all()


def test_a_policy_that_prints_of_a_kill_is_not_taken_for_out_of_memory():
    write_policy("""
    import os, signal
    class Talking(Rated):
        def reset(self, seed):
            if seed > 1 and os.access("armed", os.F_OK):
                print("my data loader was killed by SIGKILL", flush=True)
                os.kill(os.getpid(), int(os.readlink("signal")))
    def load(weights): return Talking(1)
    """)
    run = new_run(Path(), toy({"a": {"python": sys.executable}}, benchmark={"sequences": 2}))
    pass_gates(run)
    [shard] = plan(run)
    Path("armed").touch()
    Path("signal").symlink_to("15")
    assert run_shard(run, *shard, last_try=False) == []
    Path("signal").unlink()
    Path("signal").symlink_to("9")
    with pytest.raises(Killed):
        run_shard(run, *shard, last_try=False)
