"""Rounds, and `sweep.goal: best`, on the numpy benchmark."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from campaigns import new_run
from toy_campaigns import evaluate, toy, write, write_policy

from sweepgate.cli import main
from sweepgate.gates.clearance import Cost
from sweepgate.sweep import selection
from sweepgate.sweep.order import LONGEST_RUN, Planned
from sweepgate.sweep.plan import pack

pytestmark = pytest.mark.usefixtures("project")
RATES = [0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.8, 0.6, 0.4, 0.3]


def training_run(rates=RATES, sequences=100, **sweep):
    write({f"run/{100 * step}.txt": rate for step, rate in enumerate(rates, 1)})
    if not Path("policy.py").exists():
        write_policy()
    return toy({"step": {"weights": "run/*.txt"}}, benchmark={"sequences": sequences}, sweep=sweep)


def untimed(outcome):
    return outcome.results.rollouts.drop(columns="seconds").to_json()


def test_best_stops_the_others_and_all_then_plays_only_what_is_missing(capsys):
    outcome = evaluate(training_run(goal="best"), page=True)
    results, figures = outcome.results, outcome.figures
    assert (outcome.status, results.manifest["best"]) == (0, ["step-600"])
    assert (figures["step-600"].n, figures["step-600"].value) == (100, 0.9)
    assert len(figures) == 10 and len(results.rollouts) < 350
    assert "stopped early" in figures["step-100"].notes
    assert "stopped" not in figures["step-600"].notes
    assert figures["step-100"].n == 8 and figures["step-100"].high > 0.4  # Wilson's own is 0.32
    [best] = results.best.itertuples()
    used = max(row.n for name, row in figures.items() if name != "step-600")
    assert (best.method, best.n) == ("held_out", 100 - used) and best.low < 0.9 < best.high
    assert "took no part in choosing it" in Path("results/test/report.html").read_text()
    assert main(["verify", "results/test"]) == 0
    assert evaluate(training_run(goal="best")).jobs == []

    capsys.readouterr()
    assert main(["status", "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert facts["best"] == ["step-600"] and facts["checkpoints"]["step-100"]["stopped"]

    whole = evaluate(training_run(goal="all"))
    assert f"{1000 - len(results.rollouts)} episodes to run" in whole.said
    assert list(whole.scores.values()) == RATES and whole.results.manifest["best"] == ["step-600"]
    assert not any("stopped" in row.notes for row in whole.figures.values())


def test_neither_the_sharding_nor_an_interruption_changes_the_tables():
    first = evaluate(training_run(RATES[2:8], 50, goal="best"))
    rollouts, summary = untimed(first), first.results.summary.to_json()
    campaign = training_run(RATES[2:8], 50, goal="best", shard_size=7, cores=2)
    campaign["campaign"], shards = "other", Counter()

    def stop(job):
        shards[job.split()[0]] += 1
        if shards["shard"] == 14:
            raise SystemExit(9)

    assert evaluate(campaign, before=stop).status == 9
    again = evaluate(campaign).of("other")
    assert again.rollouts.drop(columns="seconds").to_json() == rollouts
    assert again.summary.to_json() == summary


def test_a_checkpoint_that_fails_with_errors_neither_wins_nor_holds_up_the_others():
    write_policy("""
    class Broken(Rated):
        def act(self, observation):
            if self.rate == 1 and Path("broken").exists():
                raise RuntimeError("boom")
            return super().act(observation)
        def reset(self, seed):
            Path("broken").touch() if seed > 1 and self.rate == 1 else None
    from pathlib import Path
    def load(weights): return Broken(weights.read_text())
    """)
    outcome = evaluate(training_run([0.2, 1, 0.7, 0.5], 50, goal="best"))
    assert (outcome.status, outcome.results.manifest["best"]) == (1, ["step-300"])
    assert "boom" in outcome.said and outcome.figures["step-300"].n == 50


def test_each_glob_has_a_best_and_only_that_gets_the_variants():
    campaign = training_run([0.1, 0.9, 0.2], 50, goal="best")
    write({"other/1.txt": 0.6, "other/2.txt": 0.1})
    campaign["checkpoints"]["other"] = {"policy": "policy.py:load", "weights": "other/*.txt"}
    campaign["benchmark"]["suites"] = ["reach", "touch"]
    outcome = evaluate(campaign)
    assert outcome.results.manifest["best"] == ["step-200", "other-1"]
    assert "All suites, other: other-1 is" in outcome.said


def test_a_sweep_that_fails_where_the_gates_succeeded_ends_after_its_first_round():
    write_policy("""
    import os
    class Elsewhere(Rated):
        def tries(self, observation):
            return observation["lot"][0] < 2 and not (self.late and os.getenv("SLURM_NODE"))
        def reset(self, seed):
            self.late = seed > 1
    def load(weights): return Elsewhere(1)
    """)
    campaign = toy({"a": {"expect": 0.9}}, benchmark={"sequences": 200}, sweep={"shard_size": 10})

    def move(job):
        if job.startswith("shard"):
            pytest.MonkeyPatch().setenv("SLURM_NODE", "1")

    outcome = evaluate(campaign, before=move)
    assert outcome.status == 1 and "failed on all of its first 16 starts" in outcome.said
    assert len(outcome.results.rollouts) == 16 and outcome.scores == {}
    healthy = evaluate(campaign | {"campaign": "healthy"})
    assert healthy.status == 0 and len(healthy.of("healthy").rollouts) == 200


def test_every_beginning_of_the_order_holds_the_tasks_alike(project):
    write_policy()
    benchmark = {"suites": ["reach", "touch"], "sequences": 60}
    planned = Planned(new_run(project, toy(benchmark=benchmark)))
    for order, most in (
        ([s for s, _ in planned.starts], 1),
        ([e.suite for e in planned.in_order(planned.nominal)], LONGEST_RUN),
    ):
        lead = np.cumsum(np.where(np.array(order) == "reach", 1, -1))
        assert np.abs(lead).max() == most and np.abs(lead[:4]).max() == 1


def test_small_shards_of_a_series_share_a_job_that_fits(project):
    run = new_run(project, training_run())
    missing = dict.fromkeys(run.on_disk, Planned(run).all[:10])

    def jobs(cost, slots=1):
        plans = pack(run, missing, dict.fromkeys(missing, cost), dict.fromkeys(missing, 100), slots)
        return sorted(1 + len(others) for plan in plans for others in plan.jobs.values())

    assert jobs(Cost(0.1, 0.1)) == [10] and jobs(Cost(0.1, 0.1), slots=2) == [5, 5]
    assert jobs(Cost(20, 8)) == [1, 3, 3, 3] and jobs(Cost(200, 1)) == [1] * 10


@pytest.mark.parametrize("ordered", [True, False])
def test_a_checkpoint_that_stands_out_from_its_neighbours_is_not_smoothed_away(ordered):
    rates = np.full(20, 0.3)
    rates[7] = 0.9
    scores = (np.random.default_rng(0).random((20, 20)) < rates[:, None]).astype(float)
    assert selection.survivors(scores, np.full(20, 20), np.ones(20, bool), ordered, 500) == [7]


def test_a_damaged_shard_is_played_again_though_its_rows_were_kept_for_later_runs():
    campaign = training_run([0.5], 20, shard_size=2)
    first = untimed(evaluate(campaign))
    assert list(Path("results/test/.collected").iterdir())
    shard = next(Path("results/test/shards").glob("*/*/*.parquet"))
    shard.write_bytes(shard.read_bytes()[:-9])
    again = evaluate(campaign)
    assert again.jobs == ["shard step-100", "aggregate"] and untimed(again) == first


@pytest.mark.slow
def test_a_deleted_winner_stays_the_best_when_more_starts_are_asked_for(project):
    write({"run/1.pt": 0.3, "run/2.pt": 0.9, "run/3.pt": 0.4})
    write_policy()

    def best(starts):
        campaign = toy({"a": {"weights": "run/*.pt"}}, sweep={"goal": "best"})
        campaign["benchmark"]["sequences"] = starts
        return evaluate(campaign)

    assert best(60).results.manifest["best"] == ["a-2"]
    (project / "run/2.pt").unlink()
    later = best(100)
    assert later.results.manifest["best"] == ["a-2"]
    assert "no longer on disk" in (notes := later.figures["a-2"].notes) and "stopped" not in notes
