"""What the gates conclude from measurements, without a simulator."""

from dataclasses import replace

import numpy as np
import pytest

from sweepgate.contracts.native import ActionSpace
from sweepgate.gates import export_horizon, reset_fidelity, teacher_replay
from sweepgate.teachers.coverage import coverage
from sweepgate.teachers.repairs import repairs

WHOLE = export_horizon.Measured("e", 60, 30, 55, 60, 60, True)
FAITHFUL = teacher_replay.Measured("e", True, True, 0, 0, 0)
FAILING = replace(FAITHFUL, success=False, bare_success=False)


@pytest.mark.parametrize(
    ("changes", "verdict", "kind"),
    [
        ({}, "pass", None),
        ({"kept": 56, "last_kept": 56}, "pass", None),
        ({"kept": 50, "last_kept": 50, "succeeds_as_exported": False}, "fail", "defect"),
        ({"kept": 50, "succeeds_as_exported": False}, "warn", "sensitivity"),
    ],
)
def test_export_blocks_only_when_the_cut_loses_the_effect(changes, verdict, kind):
    finding = export_horizon.judge("t", [WHOLE, WHOLE, replace(WHOLE, **changes)])
    assert (finding.verdict, finding.kind) == (verdict, kind)


def test_export_warns_when_it_cannot_tell():
    never = replace(WHOLE, completion=None, kept=8, last_kept=8, succeeds_as_exported=False)
    assert export_horizon.judge("t", [never]).verdict == "warn"
    assert export_horizon.judge("t", []).verdict == "warn"


def test_a_teacher_that_replays_badly_everywhere_is_no_defect():
    drifting = replace(FAILING, from_recording=0.3, bare_from_recording=0.3)
    finding = teacher_replay.judge("t", [FAITHFUL, drifting, drifting], None, scripted=False)
    assert (finding.verdict, finding.kind) == ("warn", "sensitivity")


def test_one_unlucky_replay_does_not_block():
    unlucky = replace(FAITHFUL, success=False)
    assert teacher_replay.judge("t", [FAITHFUL] * 3 + [unlucky], None, False).verdict == "warn"


def test_a_wrong_start_blocks_though_every_replay_succeeds():
    astray = replace(FAITHFUL, from_recording=0.01, from_bare=0.01)
    assert teacher_replay.judge("t", [astray] * 3, None, scripted=False).verdict == "fail"


def test_a_path_closer_to_the_recording_than_the_bare_one_passes():
    closer = replace(FAITHFUL, bare_from_recording=0.01, from_bare=0.01)
    assert teacher_replay.judge("t", [closer] * 3, None, scripted=False).verdict == "pass"


def test_a_recorded_start_is_held_to_what_the_bare_simulator_reaches():
    assert reset_fidelity.judge_recorded_starts("t", [0.01], [0.01], [], []).verdict == "pass"
    assert reset_fidelity.judge_recorded_starts("t", [0.01], [0.0], [], []).verdict == "fail"


def test_each_repair_undoes_its_fault():
    healthy = np.column_stack([np.random.default_rng(0).normal(size=(6, 6)), [-1, -1, 1, 1, 1, 1]])
    motion, gripper = healthy[:, :6], healthy[:, 6]
    faults = {
        "gripper_sign": np.column_stack([motion, -gripper]),
        "gripper_open_is_1": np.column_stack([motion, gripper < 0]),
        "gripper_closed_is_1": np.column_stack([motion, gripper > 0]),
        "scale_2": np.column_stack([motion / 2, gripper]),
        "shift_earlier": np.vstack([healthy[:1], healthy[:-1]]),
    }
    by_name = {r.name: r for r in repairs(ActionSpace(-1, 1, 0.05, 0.5, "axis_angle"))}
    for name, faulty in faults.items():
        np.testing.assert_allclose(by_name[name].apply(faulty)[:5], healthy[:5], err_msg=name)


def episodes(count=3, steps=40, idle=10):
    """Each starts with the same idle stretch, as teleoperation does."""
    made = []
    for number in range(count):
        actions = np.random.default_rng(number).uniform(-1, 1, (steps, 7))
        actions[:idle] = 0
        made.append(actions)
    return made


@pytest.mark.parametrize(
    ("cut", "kept"),
    [
        (lambda a: [a[:8]], range(8)),
        (lambda a: [a[t : t + 4] for t in range(37)], range(40)),
        (lambda a: [a[t : t + 4] for t in (20, 30)], [20, 21, 22, 23, 30, 31, 32, 33]),
        (lambda a: [np.delete(a[10:], [5, 6], axis=0)], [*range(10, 15), *range(17, 40)]),
        (lambda a: [a[10:] * 3 + 0.1], []),
    ],
)
def test_windows_are_placed_by_their_actions(cut, kept):
    teacher = episodes()
    windows = [window for episode in teacher for window in cut(episode)]
    for mask in coverage(teacher, windows, ActionSpace(-1, 1, 0.05)):
        assert np.flatnonzero(mask).tolist() == list(kept)


@pytest.mark.parametrize("seed", range(30))
def test_windows_that_tile_an_episode_cover_it_however_its_actions_repeat(seed):
    random = np.random.default_rng(seed)
    moves = random.uniform(-1, 1, (4, 7))
    teacher = [
        np.repeat(moves[random.integers(4, size=8)], random.integers(1, 30, 8), axis=0)
        for _ in range(3)
    ]
    windows = [actions[t : t + 8] for actions in teacher for t in range(0, len(actions), 8)]
    random.shuffle(windows)
    assert all(mask.all() for mask in coverage(teacher, windows, ActionSpace(-1, 1, 0.05)))
