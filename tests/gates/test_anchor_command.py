"""`anchor: {run: ...}`, and the step-by-step comparison of `anchor: authors`, on the toy."""

import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from campaigns import new_run
from toy_campaigns import TOY, evaluate, toy, write, write_policy

from sweepgate.base.errors import SweepgateError
from sweepgate.campaign.load import validate
from sweepgate.campaign.model import Campaign
from sweepgate.contracts.dump import Dump
from sweepgate.contracts.native import Chunk
from sweepgate.contracts.wording import describe
from sweepgate.gates._anchor.steps import Change, Comparison, Episode
from sweepgate.gates.context import Context
from sweepgate.rollout.served import served

pytestmark = pytest.mark.usefixtures("project")

HARNESS = """
import pathlib, sys
weights, output, successes = sys.argv[1:]
print(pathlib.Path(weights).name, file=open("calls", "a"))
pathlib.Path(output).write_text(f"task,successes,episodes\\nreach,{int(successes)},50")
"""


def with_command(successes, rates):
    write({"harness.py": HARNESS} | {f"run/{n}.txt": rate for n, rate in enumerate(rates, 1)})
    write_policy()
    run = [sys.executable, "harness.py", "{weights}", "{output}", successes]
    return toy({"a": {"weights": "run/*.txt", "anchor": {"run": run}}}, benchmark={"sequences": 20})


@pytest.mark.slow
def test_a_command_runs_once_for_a_series_with_its_last_checkpoint():
    outcome = evaluate(campaign := with_command(50, [0.1, 1]))
    anchors = outcome.results.gates.query("gate == 'anchor'")
    assert outcome.status == 0 and outcome.scores == {"a-1": 0.1, "a-2": 1}
    assert (
        set(anchors["verdict"]) == {"pass"} and "on the full sweep" in anchors["message"].iloc[-1]
    )
    write({"run/3.txt": 0.9})
    assert evaluate(campaign).status == 0 and Path("calls").read_text() == "2.txt\n"


@pytest.mark.slow
def test_a_shortfall_against_the_command_blocks_the_whole_series_and_is_told_once():
    outcome = evaluate(with_command(50, [0.1, 0.2]))
    blocked = outcome.results.gates.query("verdict == 'fail'")
    assert outcome.status == 1 and list(blocked["gate"]) == ["anchor"] * 2
    assert outcome.said.count("BLOCKED by") == 1 and Path("calls").read_text() == "2.txt\n"


def test_a_command_that_fails_blocks_with_its_last_words():
    outcome = evaluate(with_command("many", [1]))
    assert outcome.status == 1 and "the anchor's command exited with status 1" in outcome.said
    assert "invalid literal for int()" in outcome.said


def test_a_command_needs_a_place_for_its_results():
    with pytest.raises(SweepgateError, match=r'anchor: the command needs "\{output\}"'):
        validate(Campaign, toy({"a": {"anchor": {"run": ["true"]}}}), "campaign.yaml")


POLICY = """
import numpy as np

class load:
    def __init__(self, weights): ...
    def act(self, seen):
        return np.outer([1, 0.5, 0.2], [*(seen["hand"] + [0.3, 0.6, -0.9]), 1])
"""


def contract(image=None, hand=None, **action):
    state = {"hand": {"parts": ["eef_position"], **(hand or {})}}
    return {"images": {"top": {"camera": "top", **(image or {})}}, "state": state, "action": action}


@pytest.mark.parametrize(
    ("theirs", "place", "words"),
    [
        (contract(hand={"dtype": "float32"}), None, None),
        (
            contract({"orientation": "rot180", "channels": "bgr"}),
            (0, "top"),
            "channels bgr for top; and orientation rot180 for top",
        ),
        (contract({"render": 48}), (0, "top"), "48"),
        (contract(hand={"scale": 1000}), (0, "hand"), "hand in other units (scale 1000)"),
        (contract(hand={"offset": 0.5}), (0, "hand"), None),
        (contract(gripper={"open": 1, "close": -1}), (0, "action"), "the gripper inverted"),
        (contract(execute=2), (2, "action"), "2 steps of each chunk executed"),
    ],
)
def test_the_first_step_and_key_are_named_with_what_closes_the_gap(theirs, place, words):
    write({"policy.py": POLICY})
    entries = {"ours": {"contract": contract()}, "theirs": {"contract": theirs}}
    run = new_run(Path(), toy(entries, benchmark={"name": f"{TOY}:Filmed"}))
    with closing(Context(run, "theirs")) as other, closing(Context(run, "ours")) as context:
        start = other.benchmark.sequences()[0]
        actions = Chunk(np.concatenate([chunk.actions for chunk in other.play(start)[0].chunks]))
        dump = Dump(served(other.runner, other.evaluator.resolution, start, actions), actions)
        comparison, outputs = Comparison(context, Episode(start, None, dump, 0)), {}
        if difference := comparison.in_observations(Change()):
            closed = comparison.closing_observations(Change(), {})
        elif difference := comparison.in_actions(Change(), outputs):
            closed = comparison.closing_actions(Change(), outputs)
    assert (difference and (difference.step, difference.key)) == place
    if place:
        assert words in describe(comparison.editor, closed.repair) if words else closed is None
