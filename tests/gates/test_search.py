"""The search for a convention, on the robots of `perf/blind`, each fault written out by hand."""

import json
import re
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from campaigns import findings, new_run
from ruamel.yaml import YAML
from toy_campaigns import write

from perf.blind.policies import Sound, training_data
from sweepgate.gates import registry
from sweepgate.gates.context import Context

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("project")]

SEEN, ACTIONS = training_data("drone")
STATISTICS = {
    key: {"mean": values.mean(axis=0).tolist(), "std": values.std(axis=0).tolist()}
    for key, values in (SEEN | {"actions": ACTIONS}).items()
}
MEAN, STD = ({key: np.array(own[n]) for key, own in STATISTICS.items()} for n in ("mean", "std"))
TURN = np.array([[-0.5, -0.866, 0], [0.866, -0.5, 0], [0, 0, 1]])
# What the model makes of each key, and what becomes of its rows.
FAULTS = {
    "none": ({}, np.asarray),
    "three outputs": ({}, lambda rows: rows[:, [6, 1, 0, 2, 3, 4, 5]] * [1, 1, 1, 1, 1, 1, -1]),
    "two inputs": ({"wrist": lambda q: np.roll(q, -1), "hand": lambda v: v / 1000}, np.asarray),
    "frame and gripper": ({"image": np.flipud}, lambda rows: rows * [1, 1, 1, 1, 1, 1, -1]),
    "turned": ({}, lambda rows: np.hstack([rows[:, :3] @ TURN, rows[:, 3:]])),
    "past": ({}, lambda rows: np.vstack([0 * rows, 0 * rows, rows])),
    "degrees": ({}, lambda rows: np.where([1, 1, 1, 0] * 2, np.degrees(rows), rows)),
    "a gripper": ({}, lambda rows: np.column_stack([rows[:, :7], 1 - rows[:, 7]])),
    "order and sign": ({}, lambda rows: np.roll(rows * [1, -1, 1, 1, 1, 1, 1, 1], 4, axis=1)),
    "signs": ({}, lambda rows: rows * [-1, 1, -1]),
    "z-scores": (
        {key: lambda v, key=key: v * STD[key] + MEAN[key] for key in SEEN},
        lambda rows: (rows - MEAN["actions"]) / STD["actions"],
    ),
}


class Policy(Sound):
    def __init__(self, weights, robot, fault="none", vision=False, blind=0.0):
        fault = weights.read_text().split()[0] if weights and weights.is_file() else fault
        super().__init__(robot, None, 0, 0.9, 0.02, vision, 1, 9.0 if fault == "weak" else blind)
        self.inputs, self.outputs = FAULTS.get(fault, FAULTS["none"])

    def act(self, observation):
        seen = {key: self.inputs.get(key, np.asarray)(observation[key]) for key in observation}
        return self.outputs(super().act(seen))


def campaign(robot, teacher="scripted", contract=None, weights=None, world=None, **options):
    cameras = None if options.get("vision") else []
    policy = {"policy": f"{__file__}:Policy", "options": {"robot": robot, **options}}
    return {
        "campaign": "test",
        "benchmark": {
            "name": "perf.blind.robots:Generated",
            "cameras": cameras,
            "options": {"robot": robot, **(world or {})},
        },
        "teacher": teacher and {"source": teacher},
        "checkpoints": {"a": policy | {"contract": contract, "weights": weights}},
    }


def gate(campaign, name="contract", checkpoint="a", run=None):
    """Its last finding, and its rollouts."""
    with closing(Context(run or new_run(Path(), campaign), checkpoint)) as context:
        _, before = context.episodes, context.rollouts
        return findings(registry.BY_ID[name], context)[-1], context.rollouts - before


@pytest.mark.parametrize(
    ("robot", "fault", "teacher", "words"),
    [
        (
            "arm",
            "three outputs",
            "scripted",
            "the parts of an action in the order gripper, position, rotation; the action's "
            "position with its columns in the order [1, 0, 2]; and column 2 of the action's "
            "rotation negated",
        ),
        (
            "arm",
            "two inputs",
            "scripted",
            "hand in other units (scale 1000); and wrist with quaternion order wxyz",
        ),
        (
            "arm",
            "frame and gripper",
            "scripted",
            "orientation flip_vertical for image; and actions with the gripper inverted",
        ),
        ("arm", "turned", "scripted", "the action's position turned by 120° about z"),
        ("arm", "past", "scripted", "the first 2 steps of each chunk skipped"),
        ("two arms", "degrees", None, "the action's left.joints in degrees"),
        ("two arms", "a gripper", None, "the right arm's actions with the gripper inverted"),
        ("drone", "signs", None, "columns 0 and 2 of the action's vector negated"),
    ],
)
def test_a_fault_is_blocked_and_named_and_the_lines_mend_it(robot, fault, teacher, words):
    options = {"fault": fault, "vision": "frame" in fault}
    finding, rollouts = gate(campaign(robot, teacher, **options))
    assert finding.blocks and re.match(
        f"the policy (expects|does far better with) {re.escape(words)}", finding.message
    )
    lines = YAML(typ="safe").load(finding.message.partition("`contract:`\n")[2])
    mended, more = gate(campaign(robot, teacher, lines, **options))
    assert "succeeds from 8 of 8 starts" in mended.message and rollouts <= 80 and more <= 15


def test_without_a_teacher_the_statistics_that_ship_with_the_weights_are_tried():
    write({"model/assets/norm_stats.json": json.dumps({"norm_stats": STATISTICS})})
    finding, _ = gate(campaign("drone", None, weights="model", fault="z-scores"))
    assert finding.blocks and "goal, place and speed to be normalised" in finding.message


@pytest.mark.parametrize("teacher", ["scripted", None])
def test_a_weak_policy_gets_no_cause_but_its_stage_and_what_was_tried(teacher):
    finding, rollouts = gate(campaign("arm", teacher, blind=1.0))
    assert (finding.verdict, finding.kind) == ("warn", "bound") and rollouts <= 80
    assert "failures stop before `" in finding.message and "other conventions" in finding.message
    assert "expect" not in finding.message


def test_a_series_pays_for_the_search_once():
    def costs(files):
        write(files)
        own = campaign("drone", None, weights=f"{Path(next(iter(files))).parent}/*.pt")
        run = new_run(Path(), own)
        return [gate(own, checkpoint=f"a-{step}", run=run) for step in (2, 1)]

    (last, most), (first, fewer) = costs({"one/1.pt": "weak 1", "one/2.pt": "weak 2"})
    assert fewer > 8 and "The later checkpoint" not in first.message  # that was too weak to tell
    (last, most), (first, fewer) = costs({"mid/1.pt": "weak 1", "mid/2.pt": "sound 2"})
    assert fewer == 8 and "The later checkpoint a-2" in first.message
    (last, most), (first, fewer) = costs({"two/1.pt": "signs 1", "two/2.pt": "signs 2"})
    assert last.blocks and first.evidence["yaml"] == last.evidence["yaml"] and fewer < most


@pytest.mark.parametrize(
    ("world", "verdict", "words"),
    [
        ({}, "pass", "are like the data's"),
        ({"table": [170, 110, 60]}, "fail", "With its frames recoloured as in the data"),
        ({"table": [70, 160, 150]}, "pass", "8 of 8 starts all the same"),
        ({"home": 0.3}, "pass", "29 cm from the start pose"),
        ({"home": 1.6}, "fail", "8/8 from the demonstrations' starts and 0/16 from official ones"),
    ],
)
def test_a_difference_from_the_training_data_blocks_only_if_it_costs_the_score(
    world, verdict, words
):
    write({"data": "generated"})
    own = campaign("arm", "data", world=world, vision=True) | {
        "teacher": {"source": "data", "episodes": 8}
    }
    finding, _ = gate(own, "training_data")
    assert finding.verdict == verdict and words in finding.message


@pytest.mark.parametrize(("shift", "verdict"), [(0, "pass"), (9, "warn")])
def test_without_data_the_first_observations_are_held_against_shipped_statistics(shift, verdict):
    moved = {"mean": (MEAN["place"] + shift).tolist(), "std": STATISTICS["place"]["std"]}
    write({"model/stats.json": json.dumps({"observation.place": moved}), "model/x_stats.json": "{"})
    finding, _ = gate(campaign("drone", weights="model", blind=1.0), "training_data")
    assert finding.verdict == verdict and ("of place starts at" in finding.message) == bool(shift)
    assert "scripted teacher" in gate(campaign("drone"), "training_data")[0].message


@pytest.mark.parametrize(
    ("limit", "teacher", "blind", "verdict"),
    [
        (5, "scripted", 0, "fail"),
        (5, None, 0, "fail"),
        (30, "scripted", 0, "pass"),
        (30, "scripted", 1, "pass"),
        (5, "scripted", 1, "warn"),
        (5, None, 1, "pass"),
    ],
)
def test_a_step_limit_blocks_only_if_more_steps_bring_the_score_back(
    limit, teacher, blind, verdict
):
    own = campaign("arm", teacher, {"max_steps": limit}, blind=blind)
    assert gate(own, "step_limit")[0].verdict == verdict


def test_without_a_teacher_the_reward_leads_to_two_faults_at_once():
    finding, rollouts = gate(campaign("two arms", None, fault="order and sign"))
    assert finding.blocks and "the two arms swapped" in finding.message and rollouts <= 80
    assert "column 1 of the action's left.joints negated" in finding.message
    assert "teacher" not in finding.message
