"""Weights that a trainer writes, overwrites and deletes while they are evaluated."""

import io
import json
import os
import shutil
import struct
import sys
import threading
import time
import zipfile
from pathlib import Path

import pytest
import toy_server
from toy_campaigns import evaluate, toy, write, write_policy

import sweepgate
from sweepgate.base import digest_cache
from sweepgate.cli import main
from sweepgate.run import guard
from sweepgate.run.weights import weights_digest

pytestmark = pytest.mark.slow

RUN = toy({"step": {"weights": "run/*.pt"}})
FOLDERS = toy({"step": {"weights": "run/*"}})
PARTS = "def load(weights): return Rated(sum(float(p.read_text()) for p in weights.glob('*.pt')))"


@pytest.fixture(autouse=True)
def policy(in_a_project):
    write_policy()


def at(job, action):
    return lambda name: action() if name == job else None


@pytest.mark.parametrize("restored", [False, True])
def test_weights_that_are_overwritten_between_the_check_and_the_load(monkeypatch, restored):
    write({"best.pt": 0.0})
    campaign, real, armed = toy({"a": {"weights": "best.pt"}}), guard.open_policy, []

    class Racing:
        def __init__(self, *arguments):
            self.opened = real(*arguments)

        def __enter__(self):
            if not (racing := armed and armed.pop()):
                return self.opened.__enter__()
            write({"best.pt": 0.8})
            loaded = self.opened.__enter__()
            write({"best.pt": 0.0} if racing and restored else {})
            return loaded

        def __exit__(self, *error):
            return self.opened.__exit__(*error)

    monkeypatch.setattr(guard, "open_policy", Racing)
    monkeypatch.setattr(guard.ModelGuard, "_ask", lambda *_: None)  # which would see it too
    raced = evaluate(campaign, at("shard a", lambda: armed.append(True)))
    assert (raced.status, raced.scores) == ((0, {"a": 0}) if restored else (1, {}))
    write({"best.pt": 0.0})
    assert evaluate(campaign).scores == {"a": 0}


def test_weights_that_are_overwritten_before_a_worker_loads_again():
    write({"best.pt": 0.0})
    write_policy("""
    import os, subprocess
    class Crashing(Rated):
        def reset(self, seed):
            if seed and os.access("armed", os.F_OK):
                os.system("rm armed; echo 0.8 > best.pt")
                os._exit(1)
    def load(weights): return Crashing(weights.read_text())
    """)
    campaign = toy({"a": {"weights": "best.pt"}})
    raced = evaluate(campaign, at("shard a", Path("armed").touch))
    assert (raced.status, raced.scores) == (1, {})
    assert "a has no score: during the run, its weights" in raced.said
    write({"best.pt": 0.0})
    assert evaluate(campaign).scores == {"a": 0}


def test_weights_that_are_deleted_in_mid_run_cost_the_others_nothing():
    write({"run/1.pt": 0.3})
    evaluate(RUN)
    write({"run/2.pt": 0.5, "run/3.pt": 0.8})
    raced = evaluate(RUN, at("shard step-2", Path("run/2.pt").unlink))
    assert (raced.status, raced.scores) == (1, {"step-1": 0.3, "step-3": 0.8})
    assert not raced.results.manifest["ok"] and "2.pt, were deleted" in raced.said
    again = evaluate(RUN)
    assert (again.status, again.jobs, again.scores) == (0, ["aggregate"], raced.scores)


def test_a_run_that_does_not_finish_leaves_no_old_table_as_current(capsys):
    write({"run/1.pt": 0.3})
    evaluate(RUN, page=True)
    write({"run/1.pt": 1.0})
    assert evaluate(RUN, at("aggregate", lambda: 1 / 0)).status == 1
    with pytest.warns(UserWarning, match="out of date"):
        old = sweepgate.load("results/test")
    assert old.manifest["out_of_date"] and not old.manifest["ok"] and old.summary.value[0] == 0.3
    assert not {"summary.parquet", "report.html", "tables"} & {
        p.name for p in Path("results/test").iterdir()
    }
    for command in ["verify", "results/test"], ["compare", "results/test", "results/test"]:
        assert main(command) == 1 and "out of date" in capsys.readouterr().err
    assert evaluate(RUN).scores == {"step-1": 1.0}
    assert not Path("results/test/out-of-date").exists()


def safetensors():
    header = json.dumps({"w": {"data_offsets": [0, 100]}}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(100)


def archive():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as file:
        file.writestr("data.pkl", "x" * 100)
    return data.getvalue()


@pytest.mark.parametrize(
    ("half", "rest", "sign"),
    [
        ({"a.pt": 0.35}, {"b.pt": 0.65}, "it lacks b.pt"),
        ({"a.pt": 0.35, "b.pt": ""}, {"b.pt": 0.65}, "b.pt is shorter"),
        ({"a.pt": ""}, {"a.pt": 0.35, "b.pt": 0.65}, "it is empty"),
        (
            {"a.pt": 0.3, "b.pt": 0, "x.index.json": '{"weight_map": {"w": "c.pt"}}'},
            {"c.pt": 0.7},
            "names c.pt, which is missing",
        ),
    ],
)
def test_a_half_written_folder_waits_for_the_next_run(half, rest, sign):
    write_policy(PARTS)
    write({"run/1/a.pt": 0.1, "run/1/b.pt": 0.2})
    write({f"run/2/{name}": text for name, text in half.items()})
    early = evaluate(FOLDERS)
    assert (early.status, early.scores) == (0, {"step-1": 0.3})
    assert "step-2 waits for the next run" in early.said and sign in early.said
    write({f"run/2/{name}": text for name, text in rest.items()})
    assert evaluate(FOLDERS).scores == {"step-1": 0.3, "step-2": 1.0}


@pytest.mark.parametrize(
    ("name", "data"), [("w.safetensors", safetensors()), ("w.pth", archive())], ids="sz"
)
def test_a_file_that_is_cut_short_waits(name, data):
    write_policy("def load(weights): return Rated(1)")
    campaign = toy({"a": {"weights": name}})
    for size, status, scores in (len(data) - 30, 1, {}), (len(data), 0, {"a": 1}):
        write({name: ""})
        stamp = Path(name).stat().st_mtime
        Path(name).write_bytes(data[:size])
        os.utime(name, (stamp, stamp))
        outcome = evaluate(campaign)
        assert (outcome.status, outcome.scores) == (status, scores)
        assert (f"{name} is cut short" in outcome.said) == bool(status)


def test_a_file_that_is_empty_open_or_growing_waits():
    write({"run/1.pt": 0.3, "run/2.pt": "", "run/3.pt": 0.1, "run/4.pt": 0})

    def grow():
        time.sleep(1.5)
        Path("run/4.pt").write_text("0.55")

    Path("run/4.pt").touch()
    with Path("run/3.pt").open("a"):
        threading.Thread(target=grow).start()
        outcome = evaluate(RUN)
    assert (outcome.status, outcome.scores) == (0, {"step-1": 0.3})
    reasons = outcome.results.manifest["waiting"].values()
    assert all(
        w in r for w, r in zip(("empty", "open for writing", "growing"), reasons, strict=True)
    )


def test_checkpoints_that_leave_the_glob_stay_until_they_are_forgotten():
    write({"run/1.pt": 0.9, "run/2.pt": 0.1})
    evaluate(RUN)
    Path("run/1.pt").unlink()
    write({"run/3.pt": 0.5})
    rotated = evaluate(RUN, page=True)
    assert (rotated.status, rotated.scores) == (0, {"step-1": 0.9, "step-2": 0.1, "step-3": 0.5})
    assert ["no longer on disk" in f.notes for f in rotated.figures.values()] == [
        True,
        False,
        False,
    ]
    assert "step-1 is better than step-2" in set(rotated.results.comparisons.verdict)
    for file in "tables/overall.md", "tables/overall.tex", "report.html":
        assert "no longer on disk" in Path("results/test", file).read_text()
    assert main(["verify", "results/test"]) == 0 and evaluate(RUN).jobs == []

    shutil.rmtree("run")
    renamed = toy({"r": {"weights": "run/*.pt"}}, seeds=[0, 1])
    assert evaluate(renamed).scores == {"r-1": 0.9, "r-2": 0.1, "r-3": 0.5}
    assert main(["forget", "test", "r-1"]) == 0
    assert evaluate(RUN).scores == {"step-2": 0.1, "step-3": 0.5}
    assert len(list(Path("results/test/shards").rglob("*.parquet"))) == 3


@pytest.mark.parametrize("change", ["policy", "limit"])
def test_one_that_is_gone_is_not_compared_with_those_scored_otherwise(change):
    write({"run/1.pt": 0.9, "run/2.pt": 0.1})
    evaluate(RUN)
    Path("run/1.pt").unlink()
    assert main(["forget", "test", "step-2"]) == 1
    if change == "policy":
        write_policy("def load(weights): return Rated(weights.read_text() + '0')")
    outcome = evaluate(
        toy(RUN["checkpoints"], benchmark={"max_steps": 9} if change == "limit" else {})
    )
    assert outcome.scores == {"step-1": 0.9, "step-2": 0.1} and outcome.results.comparisons.empty
    assert "not compared, since" in outcome.figures["step-1"].notes
    assert "step limit 9" not in outcome.figures["step-1"].notes
    assert main(["verify", "results/test"]) == 0


def test_two_checkpoints_cannot_share_a_running_server():
    write({"run/1.pt": 0.3, "run/2.pt": 1.0})
    with toy_server.running(lambda: 0.3) as address:
        other = address.replace("127.0.0.1", "localhost")
        entries = {
            n: {"policy": p, "weights": f"run/{n}.pt"} for n, p in (("1", address), ("2", other))
        }
        refused = evaluate(toy(entries))
        assert (refused.status, refused.jobs) == (1, []) and "one running server" in refused.said
        assert evaluate(toy({"1": entries["1"]})).scores == {"1": 0.3}
        forgot_to_restart = evaluate(toy({"2": entries["2"]}))
        assert forgot_to_restart.scores == {} and "BLOCKED by answers" in forgot_to_restart.said


OFT = """
import json, shutil, time
def load(weights):
    shutil.copy2(weights / "config.json", weights / f"config.json.back.{time.time_ns()}")
    config = json.loads((weights / "config.json").read_text())
    with (weights / "config.json").open("w") as file:
        json.dump(config | {"auto_map": "ours"}, file, indent=2)
    (weights / "modeling.py").write_text("copied in")
    return Rated(config["rate"])
"""


@pytest.mark.parametrize("python", [None, sys.executable], ids=["here", "apart"])
def test_a_loader_may_write_into_its_checkpoint(python):
    write_policy(OFT)
    write({"run/1/config.json": '{"rate": 0.3}', "run/2/config.json": '{"rate": 0.5}'})
    entry = {"weights": "run/*", "python": python}
    campaign = toy({"step": entry}, sweep={"shard_size": 5, "cores": 2})
    first = evaluate(campaign)
    assert (first.status, first.scores) == (0, {"step-1": 0.3, "step-2": 0.5})
    assert evaluate(campaign).jobs == []
    write({"run/1/config.json": '{"rate": 1.0}'})
    assert evaluate(campaign).scores == {"step-1": 1.0, "step-2": 0.5}


def test_many_small_files_are_read_once(monkeypatch):
    write({f"run/{number}": number for number in range(300)})
    monkeypatch.setattr(digest_cache, "SETTLED_NS", 0)
    first = weights_digest(Path("run").absolute(), Path("results"))
    read, real = [], digest_cache.digest_file
    monkeypatch.setattr(digest_cache, "digest_file", lambda file: read.append(file) or real(file))
    assert weights_digest(Path("run").absolute(), Path("results")) == first and not read
    write({"run/7": 8})
    assert weights_digest(Path("run").absolute(), Path("results")) != first and len(read) == 1


def test_a_deleted_checkpoint_stays_when_its_folder_is_moved():
    write_policy()
    write({"run/step_1.pt": 0.8, "run/step_2.pt": 0.3})
    evaluate(toy({"a": {"weights": "run/step_*.pt"}}))
    Path("run/step_1.pt").unlink()
    Path("run").rename("archive")
    for _ in range(2):
        moved = evaluate(toy({"a": {"weights": "archive/step_*.pt"}}))
        assert moved.scores == {"a-1": 0.8, "a-2": 0.3} and set(moved.jobs) <= {"aggregate"}
        assert "no longer on disk" in moved.figures["a-1"].notes
    write({"other/step_2.pt": 1})
    assert evaluate(toy({"a": {"weights": "other/step_*.pt"}})).scores == {"a-2": 1}
