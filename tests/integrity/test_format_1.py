"""`format-1/` is a results folder as the first release wrote it, for the campaign below."""

import shutil
from pathlib import Path

import pytest
from toy_campaigns import TOY, evaluate, toy, write, write_policy

import sweepgate
from sweepgate.base import tables
from sweepgate.base.digests import digest_file
from sweepgate.base.manifest import read_manifest, save_manifest
from sweepgate.cli import main

FOLDER = Path("results/test")
CAMPAIGN = toy(
    {"step": {"weights": "run/*.txt"}},
    benchmark={"name": "toy.py:Toy"},
    seeds=[0, 1],
    teacher={"source": "scripted"},
    diagnostics=["stages"],
    calibration={"draw": 3},
)


@pytest.fixture(autouse=True)
def stored(in_a_project):
    shutil.copytree(Path(__file__).with_name("format-1"), FOLDER)
    shutil.copy(TOY, "toy.py")
    write_policy()
    write({"run/1.txt": 0.3, "run/2.txt": 0.8})


def test_it_loads_and_verifies_whole(capsys):
    results = sweepgate.load(FOLDER)
    assert (results.manifest["format_version"], results.manifest["ok"]) == (1, True)
    assert len(results.rollouts) == 40 and len(results.comparisons) == 2
    assert list(results.summary.value[:2]) == [0.3, 0.8]
    assert main(["verify", str(FOLDER), "--replay", "3"]) == 0
    assert main(["status"]) == main(["compare", str(FOLDER), str(FOLDER)]) == 0
    assert "20 of 20" in capsys.readouterr().out


def test_a_figure_that_does_not_follow_is_still_found(capsys):
    path, manifest = FOLDER / "summary.parquet", read_manifest(FOLDER)
    summary = tables.read_table(path)
    tables.write_table(path, summary.set_column(5, "value", [[0.5] * len(summary)]))
    manifest["files"][path.name] = digest_file(path)
    save_manifest(FOLDER, manifest)
    assert main(["verify", str(FOLDER)]) == 1 and "does not follow" in capsys.readouterr().err


def test_running_it_again_deletes_no_shard_and_keeps_a_score_whose_weights_are_gone():
    shards = {path: path.read_bytes() for path in FOLDER.glob("shards/**/*.parquet")}
    Path("run/2.txt").unlink()
    outcome = evaluate(CAMPAIGN, page=True)
    assert outcome.jobs == ["fidelity", "gates step-1", "shard step-1", "aggregate"]
    assert (outcome.status, outcome.scores) == (0, {"step-1": 0.3, "step-2": 0.8})
    assert outcome.figures["step-2"].notes == "no longer on disk; 10 of the 20 official starts"
    assert len(shards) == 2 and all(path.read_bytes() == data for path, data in shards.items())
    assert main(["verify", str(FOLDER)]) == 0 and evaluate(CAMPAIGN).jobs == []


def test_its_sheet_of_trials_calibrates_only_the_weights_that_it_was_drawn_for():
    header, *rows = (FOLDER / "real-trials.csv").read_text().splitlines()
    write({"trials.csv": "\n".join([header, *(f"{row}1" for row in rows)]), "run/2.txt": 1.0})
    outcome = evaluate(CAMPAIGN | {"calibration": {"trials": "trials.csv"}})
    assert list(outcome.results.calibration.checkpoint) == ["step-1"]
    assert "3 trials of step-2 were made with another model" in outcome.said
