"""A results folder: whose it is, and what works on a copy of it."""

import shutil
import subprocess
from pathlib import Path

import pytest
from campaigns import BIN
from ruamel.yaml import YAML
from toy_campaigns import evaluate, toy, write, write_policy

import sweepgate
from sweepgate.cli import main

CAMPAIGN = toy({"a": {"weights": "a.pt"}})


@pytest.fixture(autouse=True)
def files(in_a_project):
    write_policy()
    write({"a.pt": 0.3, "b.pt": 1.0})


def test_status_works_on_a_copy_without_dot_folders(capsys):
    evaluate(CAMPAIGN)
    shutil.copytree("results/test", "../copy", ignore=shutil.ignore_patterns(".*"))
    shutil.rmtree("results")
    Path("policy.py").unlink()
    assert main(["status", "../copy"]) == 0
    said = capsys.readouterr().out
    assert "10 of 10" in said and "0.300" in said


def test_a_second_run_at_once_is_refused_and_disturbs_nothing():
    def meanwhile(job):
        if job == "shard a":
            second = evaluate(toy({"b": {"weights": "b.pt"}}))
            assert second.status == 1 and "another run is at work" in second.said

    first = evaluate(CAMPAIGN, meanwhile)
    assert (first.status, first.scores) == (0, {"a": 0.3})


def test_read_only_results_are_up_to_date_or_get_a_message(monkeypatch):
    evaluate(CAMPAIGN)
    opened = Path.open

    def read_only(path, mode="r", *arguments, **keywords):  # root may write anywhere
        if "r" not in mode and "results" in path.parts:
            raise OSError(30, "Read-only file system", str(path))
        return opened(path, mode, *arguments, **keywords)

    monkeypatch.setattr(Path, "open", read_only)
    assert evaluate(CAMPAIGN).status == 0
    refused = evaluate(CAMPAIGN | {"seeds": [0, 1]})
    assert refused.status == 1 and "results/test cannot be written to" in refused.said
    assert "Traceback" not in refused.said and refused.results.manifest["ok"]


@pytest.mark.slow
def test_through_snakemake(project):
    def run(*words):
        done = subprocess.run([BIN / "sweepgate", "run", *words], capture_output=True, text=True)
        return done.returncode, done.stderr

    YAML().dump(CAMPAIGN, Path("first.yaml"))
    YAML().dump(toy({"b": {"weights": "b.pt"}}), Path("second.yaml"))
    assert run("first.yaml")[0] == 0
    status, said = run("second.yaml")
    assert status == 1 and "second.yaml and first.yaml both say `campaign: test`" in said
    for flags in ["--forceall"], ["--forcerun", "shard"]:
        status, said = run("first.yaml", *flags)
        assert status == 1 and "`sweepgate redo test [CHECKPOINT ...]`" in said
    Path("first.yaml").rename("moved.yaml")
    assert "Nothing to be done" in run("moved.yaml")[1]
    assert run("second.yaml")[0] == 1
    write({"a.pt": 1.0})
    status, said = run("moved.yaml")
    assert status == 0 and "To be run again, a: its weights changed." in said
    assert sweepgate.load("results/test").summary.value[0] == 1
