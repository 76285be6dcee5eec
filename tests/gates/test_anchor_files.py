"""Anchors as their harnesses write them, and as people save them."""

import json
from types import SimpleNamespace

import pytest

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.base import Sequence, Subtask
from sweepgate.campaign.model import Campaign
from sweepgate.gates._anchor.tasks import load_anchor
from sweepgate.gates.anchor import validate

BOWL, DRAWER = Subtask("SCENE1_take_bowl", "take bowl"), Subtask("open_drawer", "pull the handle")
OTHER_BOWL = Subtask("SCENE2_take_bowl", "take bowl")
TWO = [Sequence("kitchen", n, (task,), None) for n, task in enumerate([BOWL, DRAWER])]
CHAINS = [Sequence("D", n, (BOWL, DRAWER), None) for n in range(3)]
HEADER = "task,successes,episodes\n"


def read(folder, content, sequences=TWO, call=load_anchor, suffix=None, **keys):
    path = folder / f"anchor{suffix or ('.csv' if isinstance(content, str) else '.json')}"
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    checkpoints = {"a": {"policy": "scripted", "anchor": str(path), **keys}}
    campaign = Campaign(campaign="c", benchmark={"name": "any"}, checkpoints=checkpoints)
    benchmark = SimpleNamespace(sequences=lambda: sequences, settings=campaign.benchmark)
    return call(campaign, "a", benchmark)


def validated(campaign, name, benchmark):
    validate(SimpleNamespace(campaign=campaign, benchmark=benchmark), name)


def counts(*arguments, **keys):
    return [tuple(count) for count in read(*arguments, **keys).counts.values()]


@pytest.mark.parametrize(
    "sheet",
    [
        f"{HEADER}SCENE1_take_bowl,1,2\nopen_drawer,3,4\nsomething else,0,9",
        "Our run\n\nTask;Episodes;Successes\nPull the handle.;4;3\n\nTake Bowl;2;1\nTotal;6;4",
        f"{HEADER}kitchen_0,1,2\nkitchen/task 1,3,4",
        f"suite,{HEADER}Kitchen,0,1,2\nkitchen,Open-Drawer,3,4\ngarden,0,5,5",
    ],
)
def test_a_task_goes_by_name_instruction_or_number(tmp_path, sheet):
    assert counts(tmp_path, sheet) == [(1, 2), (3, 4)]


def test_lerobot_eval(tmp_path):
    tasks = [
        {"task_group": group, "task_id": number, "metrics": {"successes": successes}}
        for group, number, successes in [
            ("kitchen", 1, [True, True, False]),
            ("kitchen", 0, [False]),
            ("garden", 0, [True]),
        ]
    ]
    assert counts(tmp_path, {"per_task": tasks, "per_group": {}}) == [(0, 1), (2, 3)]
    single = {"per_episode": [{"success": True}, {"success": False}], "aggregated": {}}
    assert counts(tmp_path, single, TWO[:1]) == [(1, 2)]
    with pytest.raises(SweepgateError, match="names no task"):
        read(tmp_path, single)


def test_calvin_with_the_epoch_chosen_by_step(tmp_path):
    def epoch(successes):
        return {"avg_seq_len": 1, "task_info": {"open_drawer": {"success": successes, "total": 9}}}

    anchor = read(tmp_path, {"null": epoch(7)}, CHAINS)
    assert (anchor.counts, anchor.missing) == ({("D", DRAWER.task): (7, 9)}, [("D", BOWL.task)])
    assert counts(tmp_path, {"3": epoch(1), "8": epoch(5)}, CHAINS, step=8) == [(5, 9)]
    with pytest.raises(SweepgateError, match="epochs 3, 8; set the checkpoint's `step`"):
        read(tmp_path, {"3": epoch(1), "8": epoch(5)}, CHAINS)


def vla_eval(episodes, **params):
    """Written by vla-eval's own collector."""
    collector = pytest.importorskip("vla_eval.results.collector").ResultCollector("any")
    for number, (task, metrics, reason) in enumerate(episodes):
        collector.record(task, {"episode_id": number, "metrics": metrics, "failure_reason": reason})
    return json.loads(collector.to_json({"params": params}))


def test_vla_eval_without_its_errors(tmp_path):
    outcomes = [(True, None), (False, None), (False, "timeout")]
    episodes = [("take bowl", {"success": won}, reason) for won, reason in outcomes]
    assert counts(tmp_path, vla_eval(episodes, suite="kitchen")) == [(1, 2)]


def test_vla_eval_chains_become_attempts_of_their_tasks(tmp_path):
    episodes = [(f"seq_{n:04d}", {"completed_subtasks": n}, None) for n in range(4)]
    assert counts(tmp_path, vla_eval(episodes), CHAINS) == [(2, 3), (1, 2)]
    with pytest.raises(SweepgateError, match="not the official"):
        read(tmp_path, vla_eval(episodes, num_sequences=4), CHAINS)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (HEADER, "no episodes"),
        ("task,rate\ntake bowl,0.9", "no column named 'successes'"),
        (f"{HEADER}take bowl,98,50", "line 2.*counts, not percent"),
        (f"{HEADER}take bowl,0.9,50", "whole number"),
        (f"{HEADER}take bowl,1,2\n0,1,2", "listed twice"),
        (f"{HEADER}drawer,1,2", "did you mean 'open_drawer'"),
        (f"{HEADER}take bowl,1,2\nOpen Drawre,1,2", "did you mean 'open_drawer'"),
        ([1, 2], "no known format"),
        ({"success_rate": 0.9}, "no known format"),
        ({"task_info": {"open_drawer": {"success": float("nan"), "total": 3}}}, "not a count"),
    ],
)
def test_a_bad_anchor_is_refused_before_any_job(tmp_path, content, words):
    with pytest.raises(SweepgateError, match=f"checkpoints.a.anchor: .*{words}"):
        read(tmp_path, content, call=validated)


def test_torn_json_and_a_name_for_two_tasks_are_refused(tmp_path):
    with pytest.raises(SweepgateError, match="cannot be read as JSON"):
        read(tmp_path, '{"tasks": [', suffix=".json")
    twins = [*TWO, Sequence("kitchen", 2, (OTHER_BOWL,), None)]
    with pytest.raises(SweepgateError, match=r"could be kitchen/SCENE1.* or kitchen/SCENE2"):
        read(tmp_path, f"{HEADER}take bowl,1,2", twins)
