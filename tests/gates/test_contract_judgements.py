"""How the contract gate concludes, without a simulator."""

from itertools import repeat

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sweepgate.benchmarks.calvin.conventions import CONVENTIONS as CALVIN
from sweepgate.benchmarks.robosuite.rig import PANDA
from sweepgate.contracts.native import Chunk, RobotState
from sweepgate.contracts.neighbours import Neighbour
from sweepgate.contracts.poses import Pose, as_motion
from sweepgate.gates import contract
from sweepgate.gates._contract import fit, halving, sign_test
from sweepgate.gates._contract.answers import Moment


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


@pytest.mark.parametrize(
    ("rates", "winner", "most"),
    [([0] * 10, None, 20), ([0, 0, 1, 0], 2, 4), ([1] * 10, 0, 34), ([], None, 0)],
)
def test_a_race_keeps_its_budget(rates, winner, most):
    played = []

    def succeeds(number, start):
        played.append(number)
        return bool(rates[number])

    assert halving.successive_halving(range(len(rates)), range(6), succeeds) == winner
    assert len(played) <= most


def test_a_race_outlasts_a_lucky_neighbour():
    assert (
        halving.successive_halving(
            range(8), range(6), lambda n, start: n == 5 or (n, start) == (1, 0)
        )
        == 5
    )


def moment(task, declared, *neighbours, again=None):
    """The teacher does 0, so each number is that answer's misfit."""
    values = (0, declared, declared if again is None else again, *neighbours)
    taken, first, second, *others = (None if v is None else np.full((1, 7), v) for v in values)
    return Moment(task, taken, first, second, tuple(others))


def test_one_sunk_task_among_ten_is_suspected():
    moments = [moment(f"task {n}", 0.1, 0.1) for n in range(9)] + [moment("sunk", 0.4, 0.1)]
    assert [suspect.tasks for suspect in fit.suspects(moments)] == [("sunk",)]


def test_a_neighbour_that_only_moves_the_fault_is_not_suspected():
    assert not fit.suspects([moment("a", 0.4, 0.1), moment("b", 0.1, 0.5)])


def test_the_best_fit_is_tried_first():
    found = fit.suspects([moment("a", 0.5, 0.2, 0.45, 0.1)])
    assert [suspect.number for suspect in found] == [2, 0]


def test_inert_repeated_and_raising_neighbours_get_no_rollouts():
    assert list(fit.live([moment("a", 0.5, 0.5, 0.1, 0.1, None, 0.3)])) == [1, 4]


def test_the_noise_of_an_unseeded_policy_is_no_change():
    assert list(fit.live([moment("a", 0.5, 0.35, 0.1, again=0.6)])) == [1]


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
            as_motion(chunk, [Pose({"": pose}, space.hold({}))], conventions), [[*step[:6], 1]]
        )


@pytest.mark.parametrize(
    ("pairs", "yaml", "verdict"),
    [
        ([(True, True)] * 6, "action: {}", "pass"),
        ([(True, False)] * 6, "action: {}", "pass"),
        ([(False, False)] * 6, "", "pass"),
        ([(False, False)] * 6, "action: {}", "warn"),
        ([(False, True)] * 2 + [(True, True)] * 30, "", "warn"),
        ([(False, True)] * 9, "", "fail"),
    ],
)
def test_only_a_suspicion_that_the_pairs_leave_open_warns(pairs, yaml, verdict):
    neighbour = Neighbour(None, "another convention", "action", yaml)
    trial = contract.Trial(
        neighbour, "it fits better", ("Lift",), sign_test.run_paired_test(pairs, 1)
    )
    assert contract.judge_trials([trial], {}).verdict == verdict
