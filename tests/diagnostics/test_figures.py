"""The definitions of the figures, and the caution of a diagnosis, without a simulator."""

import numpy as np
import pyarrow as pa
import pytest

from sweepgate.analysis.diagnosis import diagnose
from sweepgate.analysis.summary import summarize
from sweepgate.base.tables import ROLLOUTS
from sweepgate.benchmarks.base import Progress, Sequence, Subtask
from sweepgate.contracts.native import ActionSpace, Chunk
from sweepgate.rollout.behaviour import due_stages, smoothness, stopped_at
from sweepgate.rollout.record import Rollout
from sweepgate.sweep.episodes import Episode, to_rows

SPACE = ActionSpace(-1, 1, 0.05, 0.5, "euler")
STAGES = ("grasp", "align", "insert")
TASK = Subtask("peg", "put it in")


def rollout(reached, outcome=None, old_task=None):
    stages = {name: place < reached for place, name in enumerate(STAGES)}
    outcome = outcome or ("success" if reached == len(STAGES) else "failure")
    return Rollout(TASK, outcome, progress=Progress(stages, reached > 0, old_task), smoothness=0.9)


def table(checkpoints, subtasks=1):
    """{checkpoint: {variant: the rollouts of each sequence}}"""
    rows = []
    for name, variants in checkpoints.items():
        for variant, episodes in variants.items():
            for index, own in enumerate(episodes):
                sequence = Sequence("S", index, (TASK,) * (variant == "instruction" or subtasks), 0)
                own = own if isinstance(own, list) else [own]
                rows += to_rows(name, Episode(0, "S", index, variant), sequence, own)
    return pa.Table.from_pylist(rows, ROLLOUTS)


def figures(rollouts, stages=True):
    rows = summarize(rollouts, stages).to_pylist()
    return {(row["variant"], row["metric"]): row["value"] for row in rows}


def solving(count, of):
    return [rollout(3 if index < count else 0) for index in range(of)]


def test_smoothness_and_jerk_leave_out_the_gripper():
    actions = np.zeros((6, 7))
    actions[1::2, :2], actions[1::2, 6] = (0.3, 0.4), 1
    smooth, jerk = smoothness([Chunk(actions[:4]), Chunk(actions[4:])], SPACE)
    assert smooth == pytest.approx(np.exp(-0.5))
    assert jerk == pytest.approx(np.sqrt((1.2**2 + 1.6**2) / 6))
    assert smoothness([Chunk(actions[:1])], SPACE) == (None, None)
    assert smoothness([Chunk(actions[:3])], SPACE)[1] is None


def test_absolute_actions_score_as_the_same_motion_in_relative_ones():
    relative = np.zeros((30, 7))
    relative[:, [0, 1, 5]] = np.random.default_rng(0).uniform(0, 1, (30, 3))
    poses = np.cumsum(relative * [*[0.05] * 3, *[0.5] * 3, 0], axis=0)
    poses[:, 5] = (poses[:, 5] + np.pi) % (2 * np.pi) - np.pi
    assert smoothness([Chunk(poses, absolute=True)], SPACE) == pytest.approx(
        smoothness([Chunk(relative[1:])], SPACE)
    )


def test_a_failure_stopped_on_the_branch_that_it_had_begun():
    after = {"grasp_a": (), "place_a": ("grasp_a",), "grasp_b": (), "place_b": ("grasp_b",)}
    progress = Progress({name: name == "grasp_b" for name in after}, after=after)
    assert stopped_at(progress) == "place_b"
    assert due_stages(progress) == [True, False, True, True]
    assert stopped_at(Progress()) is None


def test_stage_figures():
    episodes = [*map(rollout, (0, 1, 1, 2, 3, 3, 3)), rollout(3, "failure"), rollout(0, "error")]
    rollouts = table({"a": {"nominal": episodes}})
    found = {metric: value for (_, metric), value in figures(rollouts).items()}
    assert [m for m in found if m.startswith("stage:")] == [f"stage:{name}" for name in STAGES]
    assert [found[f"stage:{name}"] for name in STAGES] == [7 / 8, 5 / 8, 4 / 8]
    assert [found[f"stage_given:{name}"] for name in STAGES] == [7 / 8, 5 / 7, 4 / 5]
    assert [8 * found[f"stopped:{name}"] for name in (*STAGES, "finish")] == [1, 2, 1, 1]
    assert (found["coarse_success_rate"], found["coarse_gap_rate"]) == (7 / 8, 4 / 8)
    assert not {"stage:grasp", "smoothness"} & {metric for _, metric in figures(rollouts, False)}


def test_the_area_under_a_curve():
    curve = {"nominal": 9, "lighting-1": 8, "lighting-2": 4, "lighting-3": 1}
    found = figures(table({"a": {variant: solving(k, 10) for variant, k in curve.items()}}))
    assert found["lighting", "ausc"] == pytest.approx((0.9 + 2 * 0.8 + 2 * 0.4 + 0.1) / 6)
    assert ("camera", "ausc") not in found


def test_chains_score_their_length_and_a_changed_instruction_its_first_subtask():
    whole, short = [rollout(3)] * 5, [rollout(3), rollout(0)]
    variants = {"nominal": [whole, short], **{f"camera-{n}": [short, short] for n in (1, 2, 3)}}
    variants["instruction"] = [rollout(0, old_task=True), rollout(3, old_task=True)]
    found = figures(table({"a": variants}, subtasks=5))
    assert found["camera", "ausc"] == pytest.approx((0.6 + 5 * 0.2) / 6)
    assert found["instruction", "original_success_rate"] == 1
    assert found["instruction", "old_task_rate"] == 0.5
    assert ("instruction", "average_length") not in found


def test_no_rollouts_and_errors_alone_give_no_diagnosis():
    errors = [Rollout(TASK, "error")] * 8
    names = ["nominal", "instruction", "camera-1", "camera-2", "camera-3"]
    for rollouts in ROLLOUTS.empty_table(), table({"a": dict.fromkeys(names, errors)}):
        assert len(diagnose(rollouts, summarize(rollouts, True))) == 0


def test_a_flaw_needs_evidence():
    def named(starts):
        variants = {"nominal": solving(starts, starts), "instruction": solving(0, starts)}
        rollouts = table({"deaf": variants, "weak": {"nominal": solving(0, starts)}})
        return diagnose(rollouts, summarize(rollouts, True))["diagnosis"].to_pylist()

    assert named(3) == []
    assert named(6) == ["instruction", "stage"]


def test_sound_checkpoints_are_seldom_diagnosed():
    """At the edge of sound: 90% success, each variant by itself, and every failure at one stage."""
    random, names = np.random.default_rng(0), ["nominal", "instruction", "camera-3", "lighting-3"]
    checkpoints = {
        str(n): {v: [rollout(3 if won else 1) for won in random.random(20) < 0.9] for v in names}
        for n in range(200)
    }
    rollouts = table(checkpoints)
    assert len(diagnose(rollouts, summarize(rollouts, True))) <= 4
