"""How the contract gate concludes, without a simulator."""

from itertools import repeat

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sweepgate.benchmarks.calvin.conventions import CONVENTIONS as CALVIN
from sweepgate.benchmarks.robosuite.rig import PANDA
from sweepgate.contracts.edit import Editor
from sweepgate.contracts.native import Chunk, RobotState
from sweepgate.contracts.poses import Motions, Pose
from sweepgate.gates import contract, sign_test
from sweepgate.gates._contract.inputs import Proposal
from sweepgate.gates._contract.search import Found


def share_confirmed(declared, neighbour, rivals=1, duels=2000):
    draws = np.random.default_rng(0).random((duels, sign_test.MAX_PAIRS, 2)) < (declared, neighbour)
    return np.mean([sign_test.run_paired_test(pairs.tolist(), rivals).confirmed for pairs in draws])


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("rivals", [1, 3])
def test_an_equal_neighbour_is_confirmed_no_more_often_than_stated(rate, rivals):
    assert rivals * share_confirmed(rate, rate, rivals) <= sign_test.FALSE_BLOCK


def test_a_fall_from_98_to_58_percent_is_mostly_confirmed():
    assert share_confirmed(0.58, 0.98) > 0.75


def test_a_duel_stops_early_either_way_and_later_with_more_rivals():
    sunk, tied = (False, True), (False, False)
    assert [sign_test.run_paired_test(repeat(sunk), rivals).pairs for rivals in (1, 3)] == [8, 9]
    assert (
        result := sign_test.run_paired_test(repeat(tied), 1)
    ).pairs == 6 and not result.confirmed


def test_an_error_ends_a_duel_and_is_no_failure():
    def pairs():
        yield False, True
        raise sign_test.RolloutError("out of memory")

    assert sign_test.run_paired_test(pairs(), 1) == sign_test.PairedSignTest(
        1, pairs=1, wins=1, error="out of memory"
    )


@pytest.mark.parametrize("conventions", [PANDA, CALVIN])
def test_a_target_pose_is_the_motion_that_leads_there(conventions):
    space, hand = conventions.actions, Rotation.from_euler("xyz", [3.1, 0.2, 1.0])
    pose = RobotState(np.array([0.1, 0.2, 0.9]), hand.as_quat(), np.zeros(2), np.zeros(7))
    step = np.array([0.5, -0.2, 0.1, 0.9, -0.4, 0.2, space.gripper_close])
    turn = step[3:6] * space.rotation_scale
    if space.rotation == "euler":
        angles = Rotation.from_euler("xyz", hand.as_euler("xyz") + turn).as_euler("xyz")
    else:
        site = hand * Rotation.from_quat(conventions.hand_to_grip_site)
        angles = (Rotation.from_rotvec(turn) * site).as_rotvec()
    target = np.r_[pose.eef_position + step[:3] * space.position_scale, angles, step[6]]
    for chunk in Chunk(target[None], absolute=True), Chunk(step[None]):
        assert np.allclose(
            Motions([Pose({"": pose}, space.hold({}))], conventions).of(chunk), [[*step[:6], 1]]
        )


SIGN, SHORTER = {("action", "parts", "position", "negate"): True}, {("action", "execute"): 2}
FASTER = {("action", "parts", "position", "scale"): 2}
SUNK, HELPED = [(False, True)] * 9, [(False, True), (True, True)] * 9


@pytest.mark.parametrize(
    ("repair", "pairs", "fits", "claimed", "verdict"),
    [
        (SIGN, [(True, True)] * 6, True, False, None),
        (SIGN, [(True, False)] * 6, True, False, None),
        (SIGN, [(False, False)] * 6, False, False, None),
        (SIGN, [(False, False)] * 6, True, False, "warn"),
        (SIGN, [(False, True)] * 2 + [(True, True)] * 30, True, False, "warn"),
        (SIGN, [(False, True)] * 2 + [(True, True)] * 30, False, False, None),
        (SIGN, HELPED, False, False, "fail"),
        (SHORTER, HELPED, False, False, None),
        (SHORTER, HELPED, False, True, "fail"),
        (SHORTER, SUNK, False, False, "fail"),
        (FASTER, SUNK, True, False, None),
    ],
)
def test_a_cause_is_named_only_on_evidence_for_it(repair, pairs, fits, claimed, verdict):
    proposal = Proposal(repair, ("Lift",), 0.05, 2.0, True) if fits else None
    found = Found(repair, proposal, tasks=("Lift",), test=sign_test.run_paired_test(pairs, 1))
    finding = contract.judge(Editor(None, PANDA, []), found, 0.5, claimed, True)
    assert (finding and finding.verdict) == verdict
