"""Scores, verdicts and videos, through TensorBoard's and Weights & Biases' own clients."""

import socket
from pathlib import Path

import pytest
from toy_campaigns import TOY, evaluate, toy, write, write_policy
from tracker_support import offline_wandb, tensorboard_curve, tensorboard_events, wandb_history

from sweepgate.base.errors import SweepgateError
from sweepgate.campaign.load import validate
from sweepgate.campaign.model import Campaign, Trackers
from sweepgate.report import trackers

pytestmark = pytest.mark.usefixtures("project")


def campaign(*wanted):
    write_policy()
    write({"run/1000.txt": 0.3, "run/2000.txt": 0.8})
    benchmark = {"name": f"{TOY}:Filmed"}
    return toy({"ours": {"weights": "run/*.txt"}}, benchmark=benchmark, trackers=list(wanted))


@pytest.mark.slow
def test_scores_verdicts_and_videos_go_into_the_training_runs(monkeypatch):
    offline_wandb(monkeypatch)
    outcome = evaluate(campaign({"tensorboard": {"logdir": "logs"}}, {"wandb": {"run": "abc"}}))
    assert outcome.status == 0 and "did not take" not in outcome.said
    folder, low = "logs/sweepgate-test/ours", outcome.figures["ours-2000"].low
    assert tensorboard_curve(folder, "reach/success_rate") == pytest.approx({1000: 0.3, 2000: 0.8})
    assert tensorboard_curve(folder, "reach/success_rate_low")[2000] == pytest.approx(low)
    events = tensorboard_events(folder)
    assert b"contract: pass" in events.Tensors("gates/verdicts")[0].tensor_proto.string_val[0]
    assert events.Images("failures/0")[0].encoded_image_string.startswith(b"GIF")
    _, second, gates = wandb_history("results/test")
    assert (second["sweepgate/ours/step"], second["sweepgate/ours/reach/success_rate_low"]) == (
        2000,
        low,
    )
    assert any(key.startswith("sweepgate/gates") for key in gates)
    assert list(Path("results/test").glob("wandb/offline-run-*-abc/files/media/videos/**/*.mp4"))


@pytest.mark.slow
def test_a_tracker_that_is_down_loses_nothing_and_gets_the_scores_later(monkeypatch):
    offline_wandb(monkeypatch)
    with socket.socket() as closed, monkeypatch.context() as down:
        closed.bind(("127.0.0.1", 0))
        down.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        down.setenv("WANDB_API_KEY", "0" * 40)
        down.setenv("WANDB_MODE", "online")
        down.setattr(trackers, "PATIENCE", 6)
        outcome = evaluate(wanted := campaign("wandb"))
    assert (outcome.status, outcome.scores) == (0, {"ours-1000": 0.3, "ours-2000": 0.8})
    assert "wandb did not take the scores" in outcome.said
    assert evaluate(wanted).jobs == [] and len(wandb_history("results/test")) == 3


def test_a_wrong_name_or_a_missing_client_is_an_error_before_any_job(monkeypatch):
    with pytest.raises(SweepgateError, match="did you mean 'tensorboard'"):
        validate(Campaign, toy(trackers=["tensorbord"]), "it")
    monkeypatch.setattr(trackers, "find_spec", lambda name: None)
    with pytest.raises(SweepgateError, match=r"sweepgate\[wandb\]"):
        trackers.check(Trackers.model_validate("wandb"))
