"""`sweepgate run --watch`, beside a trainer that rotates its checkpoints."""

import json
import os
from pathlib import Path

import pytest
from toy_campaigns import evaluate, toy, write, write_policy
from tracker_support import offline_wandb, tensorboard_curve, wandb_history
from watch_support import HELD, follow

import sweepgate
from sweepgate.campaign import readiness
from sweepgate.campaign.model import Campaign
from sweepgate.cli import main
from sweepgate.run.held import Held
from sweepgate.workflow.watch import CheckpointHolder

pytestmark = pytest.mark.usefixtures("project")


@pytest.mark.slow
def test_every_checkpoint_is_scored_through_a_kill_and_the_curve_reads_back(monkeypatch):
    offline_wandb(monkeypatch)
    facts = follow(8, 3, kill=True, trackers=["tensorboard", "wandb"])
    curve = {int(row["checkpoint"][5:]): row["value"] for row in facts["scores"]}
    assert list(curve) == list(range(10, 90, 10)) and (curve[10], curve[80]) == (0, 1)
    assert {row["n"] for row in facts["scores"]} == {30}
    assert tensorboard_curve(
        "results/test/tensorboard/step", "reach/success_rate"
    ) == pytest.approx(curve)
    rows = [row for row in wandb_history("results/test") if "sweepgate/step/step" in row]
    assert {r["sweepgate/step/step"]: r["sweepgate/step/reach/success_rate"] for r in rows} == curve
    assert sweepgate.evaluate("c.yaml").summary.query("task.isna()").value.tolist() == [
        *curve.values()
    ]


@pytest.fixture
def holder(monkeypatch):
    monkeypatch.setattr(readiness, "QUIET_SECONDS", 0)
    write_policy("""
    def load(weights):
        gain = float((weights.parent / "gain.txt").read_text())
        extra = float(weights.with_suffix(".extra").read_text())
        return Rated(gain * float(weights.read_text()) + extra)
    """)
    write(
        {"run/gain.txt": 1, "run/1.pt": 0.3, "run/1.extra": 0.1, "run/2.pt": 0.8, "run/2.extra": 0}
    )
    return CheckpointHolder(
        Campaign.model_validate(toy({"step": {"weights": "run/*.pt"}})), Path("results/test")
    )


def take(holder):
    for step in holder.link, holder.link, holder.mark:
        step()


@pytest.mark.parametrize("links", [True, False])
def test_held_weights_are_scored_with_what_lay_beside_them_and_then_let_go(
    holder, links, monkeypatch
):
    if not links:  # as on another file system
        monkeypatch.setattr(os, "link", lambda *_: os.open("/", os.O_WRONLY))
    take(holder)
    for name in "1.pt", "1.extra":
        Path("run", name).unlink()
    campaign = holder.campaign.model_dump(exclude_unset=True)
    outcome = evaluate(campaign)
    assert (outcome.status, outcome.scores) == (0, {"step-1": 0.4, "step-2": 0.8})
    assert outcome.results.manifest["campaign"]["checkpoints"]["step-1"]["weights"] == "run/1.pt"
    assert not list(HELD.glob("**/*.pt"))
    again = evaluate(campaign)
    assert (
        again.jobs == ["aggregate"] and again.results.manifest["checkpoints"]["step-1"]["compared"]
    )
    write({"run/gain.txt": 0.5})
    changed = evaluate(campaign)
    assert changed.scores["step-2"] == 0.4 and "not compared" in changed.figures["step-1"].notes


@pytest.mark.slow
def test_the_winners_last_copy_is_kept_and_a_broken_one_can_be_forgotten(holder):
    write({"run/3.pt": "no number", "run/3.extra": 0})
    take(holder)
    for name in "2.pt", "3.pt":
        Path("run", name).unlink()
    campaign = holder.campaign.model_dump(exclude_unset=True)
    outcome, kept = evaluate(campaign), holder.held.path("run/2.pt")
    assert outcome.status == 1 and f"Ours is {kept}" in outcome.said
    assert main(["forget", "test", "step-3"]) == 0
    again = evaluate(campaign)
    assert (again.status, again.scores) == (0, {"step-1": 0.4, "step-2": 0.8})
    assert kept.read_text() == "0.8"


def test_a_file_that_is_written_anew_is_taken_anew(holder):
    take(holder)
    Path("run/2.pt").unlink()
    write({"run/2.pt": 0.6})
    assert set(holder.held.usable()) == {"run/1.pt"}
    take(holder)
    assert holder.held.usable()["run/2.pt"].read_text() == "0.6"


def test_a_half_written_checkpoint_is_not_marked_whole(holder, capsys):
    Path("run/3.pt").write_bytes(b"PK\x03\x04" + bytes(50))
    take(holder)
    assert set(holder.held.usable()) == {"run/1.pt", "run/2.pt"}
    Path("run/3.pt").unlink()
    take(holder)
    assert "run/3.pt was removed before it was whole" in capsys.readouterr().err


def test_a_folder_that_is_being_deleted_stays_whole():
    write({"run/1/a.bin": "a", "run/1/b.bin": "b"})
    held = Held(Path("results/test"))
    held.mark_whole("run/1", held.take("run/1", None))
    Path("run/1/a.bin").unlink()
    assert (held.usable()["run/1"] / "a.bin").read_text() == "a"


def test_watching_needs_a_glob(capsys):
    Path("c.yaml").write_text(json.dumps(toy()))
    assert main(["run", "c.yaml", "--watch"]) == 1 and "glob" in capsys.readouterr().err
