"""A campaign with several benchmarks, and checkpoints that are limited to some suites."""

import csv
import json
from pathlib import Path

import pytest
from campaigns import snakemake
from toy_campaigns import TOY, evaluate, toy, write, write_policy

import sweepgate
from sweepgate.base.errors import SweepgateError
from sweepgate.campaign.load import campaigns_of
from sweepgate.cli import main

RESULTS = Path("results/test")
BOTH = {"name": f"{TOY}:Toy", "sequences": 10, "suites": ["reach", "touch"]}
ONE = {"name": f"{TOY}:Toy", "sequences": 20, "suites": ["touch"], "max_steps": 11}


@pytest.fixture(autouse=True)
def policy(project):
    write_policy()
    write({"9.txt": 0.9, "8.txt": 0.8, "7.txt": 0.7, "1.txt": 1.0})


def several(checkpoints=None, benchmarks=None, **rest):
    campaign = toy(checkpoints or {"a": {"weights": "9.txt"}}, **rest)
    del campaign["benchmark"]
    return campaign | {"benchmarks": benchmarks or {"both": BOTH, "one": ONE}}


def cells(text=None):
    text = text or (RESULTS / "tables/paper.csv").read_text()
    return {(r["model"], r["benchmark"], r["suite"]): r for r in csv.DictReader(text.splitlines())}


def values(text=None):
    return {key: row["value"] and round(float(row["value"]), 6) for key, row in cells(text).items()}


def test_each_has_its_own_settings():
    entry = ONE | {"teacher": None, "seeds": [3], "sweep": {"cores": 2}}
    own = {"both": {"expect": 0.9, "contract": {"max_steps": 5}}, "one": None}
    checkpoints = {"a": {"expect": 0.5, "benchmarks": own}, "b": {"benchmarks": ["one"]}}
    shared = {"teacher": {"source": "scripted"}, "sweep": {"gpus": 0}}
    both, one = campaigns_of(
        several(checkpoints, {"both": BOTH, "one": entry}, **shared), ""
    ).values()
    assert (both.seeds, one.seeds, bool(both.teacher), one.teacher) == ([0], [3], True, None)
    assert [(c.sweep.gpus, c.sweep.cores) for c in (both, one)] == [(0, 1), (0, 2)]
    assert [list(c.checkpoints) for c in (both, one)] == [["a"], ["a", "b"]]
    assert [c.checkpoints["a"].expect for c in (both, one)] == [0.9, 0.5]
    assert (both.checkpoints["a"].contract.max_steps, one.checkpoints["a"].contract) == (5, None)


@pytest.mark.parametrize(
    ("campaign", "cause"),
    [
        (several() | {"benchmark": BOTH}, "give either 'benchmark', or 'benchmarks'"),
        (several({"a": {"benchmarks": ["bot"]}}), "has no 'bot'; did you mean 'both'"),
        (several({"a": {"benchmarks": {"one": {"expct": 1}}}}), "benchmarks.one.expct: unknown"),
        (several(benchmarks={"x": BOTH | {"sweep": {"core": 2}}}), "x.sweep.core: unknown key"),
        (several(benchmarks={"a/b": BOTH}), "the name 'a/b' should"),
        (several({"a": {"anchor": "theirs.csv"}}), "results of one benchmark"),
        (several(calibration={"trials": "t.csv"}), "move `calibration` into its entry"),
    ],
)
def test_a_mistake_in_the_file_is_named(campaign, cause):
    with pytest.raises(SweepgateError, match=cause):
        campaigns_of(campaign, "the file")


@pytest.mark.parametrize(
    ("campaign", "cause"),
    [
        (several({"a": {"suites": ["raech"]}}), "is run on 'raech'; did you mean 'reach'"),
        (toy({"a": {"suites": ["touch"]}}), "the benchmark is not run on 'touch'"),
        (several({"a": {"model": "m"}, "m": {"suites": "touch"}}), "both the model 'm' on touch"),
        (several(benchmarks={"x": BOTH, "y": ONE | {"suites": ["no"]}}), "on y: benchmark.suites"),
    ],
)
def test_a_mistake_that_needs_the_benchmark_is_named_before_any_job(campaign, cause):
    outcome = evaluate(campaign)
    assert (outcome.status, outcome.jobs) == (1, []) and cause in outcome.said


def test_one_table_has_them_all_and_a_row_for_each_model(capsys):
    checkpoints = {
        "a": {"weights": "9.txt"},
        "m-reach": {"weights": "8.txt", "model": "m", "suites": ["reach"]},
        "m-touch": {"weights": "1.txt", "model": "m", "suites": ["touch"], "benchmarks": "both"},
    }
    outcome = evaluate(several(checkpoints), page=True)
    assert outcome.status == 0
    assert values() == {
        **{("a", "both", suite): 0.9 for suite in ("reach", "touch", "average")},
        ("a", "one", "touch"): 0.9,
        ("m", "both", "reach"): 0.8,
        ("m", "both", "touch"): 1.0,
        ("m", "both", "average"): 0.9,
    }
    assert cells()["a", "one", "touch"]["notes"] == "step limit 11, not the official 12"
    assert cells()["m", "both", "average"]["n"] == "20"
    results = outcome.results
    counts = results.rollouts.groupby(["benchmark", "checkpoint", "suite"]).size().to_dict()
    assert sorted(counts.values()) == [10, 10, 10, 10, 20] and counts["one", "a", "touch"] == 20
    for table in results.gates, results.summary, results.best, results.jobs:
        assert set(table["benchmark"]) == {"both", "one"}
    pairs = results.comparisons.query("family == 'headline'")[["b", "suite"]].values.tolist()
    assert pairs == [["m-reach", "reach"], ["m-touch", "touch"]]
    page = (RESULTS / "report.html").read_text()
    assert page.index('id="paper"') < page.index('id="both/verdict"') < page.index('"one/verdict"')

    again = evaluate(several(checkpoints))
    assert (again.status, again.jobs) == (0, [])
    assert main(["verify", str(RESULTS), "--replay", "2"]) == 0
    assert main(["compare", str(RESULTS), str(RESULTS)]) == 1
    assert f"name the folder of one: {RESULTS}/benchmarks/both" in capsys.readouterr().err
    assert main(["status", "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert facts["ok"] and facts["benchmarks"]["both"]["checkpoints"]["m-touch"]["planned"] == 10
    assert main(["redo", "test", "m-touch"]) == 0
    jobs = evaluate(several(checkpoints)).jobs
    assert {job.split()[-1] for job in jobs} == {"m-touch", "aggregate", "join"}
    assert not any(job.startswith("one") for job in jobs)


def test_a_blocked_benchmark_stops_no_other():
    broken = ONE | {"teacher": {"source": "scripted", "export": {"horizon": 1}}}
    outcome = evaluate(several(benchmarks={"one": broken, "both": BOTH}), page=True)
    assert outcome.status == 1 and "On one, a gate blocks" in outcome.said
    assert "[one] BLOCKED by export_horizon" in outcome.said
    assert (values()["a", "both", "average"], values()["a", "one", "touch"]) == (0.9, "")
    assert cells()["a", "one", "touch"]["notes"] == "blocked"
    assert set(outcome.results.summary["benchmark"]) == {"both"}
    assert not outcome.results.manifest["ok"]
    mended = evaluate(several(benchmarks={"one": ONE, "both": BOTH}))
    assert mended.status == 0 and not any(job.startswith("both") for job in mended.jobs)


@pytest.mark.slow
def test_finished_work_follows_its_benchmark_through_every_change_of_company():
    def played(campaign):
        outcome = evaluate(campaign)
        assert outcome.status == 0 and set(outcome.results.summary["value"]) == {0.9}
        assert main(["verify", str(RESULTS)]) == 0
        return {job.partition(": ")[0] for job in outcome.jobs if "shard" in job or "gates" in job}

    alone = toy({"a": {"weights": "9.txt"}}, benchmark=BOTH)
    assert played(alone)
    assert set(sweepgate.load(RESULTS).rollouts["benchmark"]) == {BOTH["name"]}
    assert played(several(benchmarks={"one": ONE, "both": BOTH})) == {"one"}
    assert not played(several(benchmarks={"x": ONE, "y": BOTH}))
    (sheet := RESULTS / "benchmarks/y/real-trials.csv").write_text("filled in")
    assert not played(several(benchmarks={"z": BOTH})) and sheet.read_text() == "filled in"
    assert set(sweepgate.load(RESULTS).rollouts["benchmark"]) == {"z"}
    assert not played(several())


def test_a_limited_checkpoint_meets_no_other_suite_and_keeps_its_episodes_when_widened():
    write_policy("""
    class Narrow(Rated):
        def act(self, observation):
            with open("told", "a") as file:
                print(observation["instruction"], file=file)
            return super().act(observation)
    def load(weights): return Narrow(weights.read_text())
    """)
    teacher = {"source": "scripted", "tasks": ["reach"]}
    limited = {"a": {"weights": "9.txt", "suites": ["touch"]}}
    outcome = evaluate(toy(limited, benchmark=BOTH, teacher=teacher), page=True)
    assert outcome.status == 0 and set(outcome.results.rollouts["suite"]) == {"touch"}
    assert "reach the goal" not in Path("told").read_text()
    shards = set(RESULTS.glob("shards/**/*.parquet"))
    wide = evaluate(toy({"a": {"weights": "9.txt"}}, benchmark=BOTH, teacher=teacher))
    assert "has 10 episodes to run" in wide.said and "gates a" in wide.jobs
    assert shards < set(RESULTS.glob("shards/**/*.parquet"))


@pytest.mark.slow
def test_per_suite_training_runs_each_have_their_best():
    write({"r/1.pt": 0.7, "r/2.pt": 1.0, "t/1.pt": 0.9, "t/2.pt": 0.6})
    checkpoints = {
        "r": {"weights": "r/*.pt", "suites": "reach", "model": "m"},
        "t": {"weights": "t/*.pt", "suites": "touch", "model": "m"},
    }
    outcome = evaluate(toy(checkpoints, benchmark=BOTH), page=True)
    assert outcome.status == 0 and outcome.results.manifest["best"] == ["r-2", "t-1"]
    averages = {key[0]: value for key, value in values().items() if key[2] == "average"}
    assert averages == {"m-1": 0.8, "m-2": 0.8}


def test_two_benchmarks_keep_their_own_secrets():
    write_policy("def load(weights, token): return Rated({'x1': 0.8, 'x2': 1}[token])")
    own = {"both": {"options": {"token": "x1"}}, "one": {"options": {"token": "x2"}}}
    assert evaluate(several({"a": {"benchmarks": own}})).status == 0
    assert (values()["a", "both", "touch"], values()["a", "one", "touch"]) == (0.8, 1)


def test_finished_campaigns_are_joined_and_say_where_they_differ(capsys):
    evaluate(toy({"a": {"weights": "9.txt"}}, benchmark=BOTH, campaign="first"))
    later = {"a": {"weights": "8.txt"}, "b": {"weights": "7.txt"}}
    evaluate(several(later, {"mine": ONE}, campaign="second"))
    capsys.readouterr()
    assert main(["table", "first", "results/second", "--format", "csv"]) == 0
    text, name = capsys.readouterr().out, BOTH["name"]
    assert values(text) == {
        **{("a (first)", name, suite): 0.9 for suite in ("reach", "touch", "average")},
        ("a (second)", name, "touch"): 0.8,
        ("b", name, "touch"): 0.7,
    }
    notes = cells(text)["b", name, "touch"]["notes"]
    assert "benchmark.max_steps is 11 in second, and not set in first" in notes
    assert "benchmark.sequences is 20 in second, and 10 in first" in notes
    assert "suites" not in notes
    Path("results/first/summary.parquet").write_bytes(
        Path("results/second/summary.parquet").read_bytes()
    )
    assert main(["table", "first"]) == 1


@pytest.mark.slow
def test_snakemake_runs_them_side_by_side_and_a_failed_job_costs_only_its_own(project):
    campaign = several(sweep={"gpus": 0})
    planned = snakemake(project, campaign, "-n")
    assert "[one] The sweep has 20 episodes" in planned.stdout
    # Without the folder for its shards, the job of `one` fails.
    (RESULTS / "benchmarks/one").mkdir(parents=True)
    (blocked := RESULTS / "benchmarks/one/shards").touch()
    failed = snakemake(project, campaign, "--cores", 2, "--logger", "sweepgate")
    assert failed.returncode == 1 and "one is left out" in failed.stdout, failed.stdout
    assert {key[1] for key in values()} == {"both"}
    lines = failed.stdout.splitlines()
    assert lines.index("[one] Checking the simulator and the data") < lines.index(
        "[both] Checking a"
    )
    blocked.unlink()
    done = snakemake(project, campaign, "--cores", 2, "--logger", "sweepgate")
    assert done.returncode == 0 and "[both] Checking" not in done.stdout, done.stdout
    assert values()["a", "one", "touch"] == 0.9
    again = snakemake(project, campaign, "--cores", 2, "--logger", "sweepgate")
    assert again.returncode == 0 and "Nothing to be done" in again.stdout, again.stdout


@pytest.mark.slow
def test_under_goal_best_a_models_row_has_each_suites_winner_and_no_baseline_vanishes():
    write({"r/1.pt": 0.1, "r/2.pt": 1.0, "t/1.pt": 0.9, "t/2.pt": 0.1, "0.txt": 0.1})
    checkpoints = {
        "r": {"weights": "r/*.pt", "suites": "reach", "model": "m"},
        "t": {"weights": "t/*.pt", "suites": "touch", "model": "m"},
        "ours": {"weights": "1.txt"},
        "baseline": {"weights": "0.txt"},
    }
    evaluate(toy(checkpoints, benchmark=BOTH | {"sequences": 30}, sweep={"goal": "best"}))
    assert values()["m", BOTH["name"], "average"] == 0.95
    assert cells()["baseline", BOTH["name"], "reach"]["notes"] == "stopped early"


def reach(model):
    return cells()[model, BOTH["name"], "reach"]


@pytest.mark.slow
def test_a_match_with_an_entry_of_its_own_can_still_win_for_its_model():
    write({"r/1.pt": 0.1, "r/2.pt": 1.0, "r/3.pt": 0.5})
    checkpoints = {
        "r": {"weights": "r/*.pt", "suites": "reach", "model": "m"},
        "r-2": {"weights": "r/2.pt", "expect": 0.9},
    }
    evaluate(toy(checkpoints, benchmark=BOTH | {"sequences": 30}, sweep={"goal": "best"}))
    assert values() == {("m", BOTH["name"], "reach"): 1} and reach("m")["checkpoint"] == "r-2"


@pytest.mark.slow
@pytest.mark.parametrize(("baseline", "loser"), [(0, "baseline"), (1, "r")])
def test_of_a_glob_and_a_baseline_the_loser_keeps_a_row(baseline, loser):
    write({"r/1.pt": 0.1, "r/2.pt": 1.1 - baseline, "0.txt": baseline})
    checkpoints = {"r": {"weights": "r/*.pt"}, "baseline": {"weights": "0.txt"}}
    benchmark = BOTH | {"sequences": 30, "suites": ["reach"]}
    evaluate(toy(checkpoints, benchmark=benchmark, sweep={"goal": "best"}))
    assert sorted(values().values(), key=bool) == ["", 1]
    assert reach(loser)["notes"] == "stopped early"


@pytest.mark.slow
def test_a_plug_in_that_was_edited_between_two_campaigns_is_named(capsys):
    write({"mine.py": f"import lots, runpy\nToy = runpy.run_path({str(TOY)!r})['Toy']"})
    for name, text in ("one", "A = 1"), ("same", "A = 1"), ("edited", "A = 2"):
        write({"lots.py": text})
        evaluate(toy({"a": {"weights": "9.txt"}}, benchmark={"name": "mine.py:Toy"}, campaign=name))
    for command in "table", "compare":
        for other in "same", "edited":
            capsys.readouterr()
            assert main([command, "results/one", f"results/{other}"]) == 0
            assert ("the digest of lots.py" in capsys.readouterr().out) == (other == "edited")
