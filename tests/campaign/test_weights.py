"""Checkpoints by a glob, and weights on the Hugging Face Hub."""

import pytest
from campaigns import lift, new_run, plan, rows, run_campaign
from huggingface_hub import constants

from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import locate
from sweepgate.campaign.model import Campaign
from sweepgate.campaign.weights import resolve_weights

POLICY = """
import numpy as np

class Policy:
    def __init__(self, weights):
        self.action = np.full(7, float(weights.read_text()))

    def act(self, observation):
        return self.action

load = Policy
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    (tmp_path / "policy.py").write_text(POLICY)


def write(folder, *names, text="0.1"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def publish(folder, commit, *names, text="0.1"):
    """Move `main` of lab/policy, in the layout of the Hub's cache."""
    repository = folder / "hub/models--lab--policy"
    write(repository / "snapshots" / (commit * 40), *names, text=text)
    write(repository, "refs/main", text=commit * 40)


def campaign(weights, others=None, **keys):
    checkpoints = {"a": {"policy": "policy.py:load", "weights": weights, **keys}, **(others or {})}
    return lift(benchmark={"sequences": 1, "max_steps": 2}, checkpoints=checkpoints)


def resolved(*arguments, **keys):
    return resolve_weights(Campaign.model_validate(campaign(*arguments, **keys))).checkpoints


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("run/step_*.pt", ["a-500", "a-2000", "a-10000"]),
        ("run/step_*000.pt", ["a-2000", "a-10000"]),
        ("run/step_[12]*.pt", ["a-2000", "a-10000"]),
        ("run/*.pt", ["a-best-ema", "a-step_500", "a-step_2000", "a-step_10000"]),
        ("**/step_500.pt", ["a-run"]),
    ],
)
def test_a_glob_gives_a_checkpoint_for_each_match_in_order(tmp_path, pattern, names):
    write(
        tmp_path / "run", "step_500.pt", "step_2000.pt", "step_10000.pt", "best (ema).pt", ".x.pt"
    )
    checkpoints = resolved(pattern)
    assert list(checkpoints) == names
    assert all(locate(one.weights, "").is_file() for one in checkpoints.values())


def test_folders_have_their_steps_and_a_link_to_the_last_counts_once(tmp_path):
    write(tmp_path / "run", "005000/model/weights", "010000/model/weights")
    (tmp_path / "run/last").symlink_to("010000")
    steps = {name: one.step for name, one in resolved("run/*/model/").items()}
    assert steps == {"a-005000": 5000, "a-010000": 10000}


def test_a_file_whose_name_looks_like_a_glob_is_that_file(tmp_path):
    write(tmp_path, "lr[3].pt", "lr3.pt")
    assert resolved("lr[3].pt")["a"].weights == "lr[3].pt"


def test_an_entry_takes_the_place_of_its_match_but_not_of_another_file(tmp_path):
    write(tmp_path, "1.pt", "2.pt")
    own = {"policy": "policy.py:load", "weights": "./2.pt", "expect": 0.5}
    assert [one.expect for one in resolved("*.pt", {"a-2": own}).values()] == [None, 0.5]
    with pytest.raises(SweepgateError, match="would both be named 'a-1'"):
        resolved("*.pt", {"a-1": own})


@pytest.mark.parametrize(
    ("weights", "keys", "message"),
    [
        ("run/*.ckpt", {}, r"checkpoints.a.weights: nothing in .*run matches '\*.ckpt'"),
        ("run/*.pt", {"anchor": "theirs.csv"}, "anchor is true of one checkpoint"),
        ("run/*.pt", {}, "more than the limit of 1,000"),
        ("run/absent", {}, "does not exist"),
        ("checkpoints/20000.pt", {}, "does not exist"),
        ("hf://policy", {}, "should read hf://owner/name"),
        ("lab/absent", {}, "no lab/absent is in this folder.*cannot be fetched"),
    ],
)
def test_wrong_weights_are_named(tmp_path, weights, keys, message):
    write(tmp_path / "run", *(f"{step}.pt" for step in range(1001 if "limit" in message else 1)))
    with pytest.raises(SweepgateError, match=message):
        new_run(tmp_path, campaign(weights, **keys))


def test_a_moved_revision_changes_the_key_only_with_the_content(tmp_path):
    runs = []
    for commit, text in ("a", "0.1"), ("b", "0.1"), ("c", "0.2"):
        publish(tmp_path, commit, "model", text=text)
        runs.append(new_run(tmp_path, campaign("lab/policy")))
    first, same, moved = (run.keys.checkpoints["a"].parts for run in runs)
    assert first == same != moved
    pinned = runs[0].campaign.checkpoints["a"].weights
    assert pinned == f"hf://lab/policy@{'a' * 40}"
    assert (locate(pinned, "") / "model").read_text() == "0.1"  # for a job still in the queue


@pytest.mark.slow
def test_a_training_run_on_the_hub_is_evaluated_as_it_grows(tmp_path):
    growing = campaign("hf://lab/policy/steps/*.txt")
    publish(tmp_path, "a", "steps/100.txt")
    run_campaign(tmp_path, growing)
    publish(tmp_path, "b", "steps/100.txt")
    assert plan(new_run(tmp_path, growing)) == []
    publish(tmp_path, "b", "steps/200.txt", text="0.2")
    traces = rows(run_campaign(tmp_path, growing).results, "rollouts")
    assert [row["checkpoint"] for row in traces] == ["a-100", "a-200"]
    assert traces[0]["trace_digest"] != traces[1]["trace_digest"]


@pytest.mark.slow
def test_a_file_is_fetched_from_the_real_hub_and_then_needs_no_network(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    pinned = resolved("hf://timm/resnet18.a1_in1k@main/config.json")["a"].weights
    assert "@main" not in pinned
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "resnet18" in locate(pinned, "").read_text()
    assert not list(tmp_path.rglob("*.safetensors"))
