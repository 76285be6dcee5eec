"""A robot's parts: holding, probing, and contracts that name them."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from two_arms import ACTIONS, TwoArms

from sweepgate.base.errors import SweepgateError
from sweepgate.base.lazy import LazyDict
from sweepgate.benchmarks.robosuite.options import Options
from sweepgate.benchmarks.robosuite.rig import Rig
from sweepgate.contracts.edit import Editor
from sweepgate.contracts.model import Contract
from sweepgate.contracts.native import Actions, Chunk, Conventions, Part
from sweepgate.contracts.neighbours import of_actions
from sweepgate.contracts.resolve import resolve
from sweepgate.rollout.behaviour import smoothness
from sweepgate.teachers.repairs import repairs

POSTURE = {"left.joints": [1.0, 2.0, 2.99], "right.joints": [-1.0, -2.0, -2.5]}
PANDAS = Rig.of("TwoArmLift", Options()).conventions
PLAIN = Conventions(actions=Actions(Part("vector", 3, low=(0, -4, -np.inf), high=(2, 4, np.inf))))


def executed(action, output, conventions=TwoArms.conventions):
    resolution = resolve(Contract(action=action), conventions, None)
    assert resolution.status != "refused", resolution.reasons
    return resolution.adapter().chunk(output, lambda rows: Chunk(np.atleast_2d(rows))).actions[0]


def served(parts, observation, conventions=TwoArms.conventions):
    resolution = resolve(Contract(state={"state": parts}), conventions, None)
    return resolution.adapter().observation(LazyDict(observation, instruction=""))["state"]


def test_holding_is_the_posture_and_not_zeros():
    assert ACTIONS.hold(POSTURE).tolist() == [1, 2, 2.99, 1, -1, -2, -2.5, 1]
    with pytest.raises(SweepgateError, match=r"'right\.joints' is absolute.*posture"):
        ACTIONS.hold({"left.joints": [0, 0, 0]})


@pytest.mark.parametrize("move", ["probe", "wander", "push"])
def test_a_probe_starts_from_the_posture_and_keeps_to_the_bounds(move):
    rows = getattr(ACTIONS, move)(hold := ACTIONS.hold(POSTURE), 40)
    steps = np.diff(np.vstack([hold, rows]), axis=0)[:, ACTIONS.motion]
    assert 0 < np.abs(steps).max() <= 0.05 + 1e-12 and np.abs(rows).max() <= 3
    assert set(ACTIONS.closure(rows).ravel()) <= {-1, 1}
    plain = getattr(PLAIN.actions, move)(PLAIN.actions.hold({}), 40)
    assert np.isfinite(plain).all() and plain[:, 0].min() >= 0 and plain.std(axis=0).size == 3


def test_whole_numbers_are_probed_with_every_value_and_no_other():
    space = Actions(Part("vector", low=2, high=4, discrete=True))
    assert set(space.probe(space.hold({}), 60).ravel()) == {2, 3, 4}


def test_parts_of_one_name_are_refused():
    with pytest.raises(SweepgateError, match="`arm` or a `label`"):
        Actions(Part("gripper"), Part("gripper"))


def test_parts_are_reordered_negated_scaled_and_offset_in_the_policys_float_type():
    action = {
        "layout": ["right.gripper", "right.joints", "left.joints", "left.gripper"],
        "parts": {
            "left.joints": {"columns": [2, 0, 1], "negate": [0], "scale": 2, "offset": [0, 0, 1]},
            "right.joints": {"negate": True},
        },
        "arms": {"right": {"gripper": {"open": -1, "close": 1}}},
    }
    row = executed(action, np.array([1, 4, 5, 6, 1, 2, 3, 0.25], np.float32))
    assert row.tolist() == [-6, 2, 5, 0.25, -4, -5, -6, 0] and row.dtype == np.float32


def test_each_arm_has_its_own_conventions_over_the_shared_ones():
    turn = Rotation.from_rotvec([0.1, -0.2, 0.05])
    action = {
        "scale": {"position": 1},
        "rotation": "quaternion",
        "order": "wxyz",
        "arms": {"robot1": {"rotation": "axis_angle", "gripper": {"open": 1, "close": 0}}},
    }
    first, second = [0.05, 0, 0, *turn.as_quat(scalar_first=True), 1], [0, 0.1, 0, 0, 0, 0.3, 1]
    expected = [1, 0, 0, *turn.as_rotvec() / 0.5, 1, 0, 2, 0, 0, 0, 0.3, -1]
    assert np.allclose(executed(action, np.array(first + second), PANDAS), expected)


@pytest.mark.parametrize(
    ("contract", "words"),
    [
        ({"action": {"parts": {"left.joint": {"negate": True}}}}, "did you mean 'left.joints'"),
        ({"action": {"parts": {"left.joints": {"columns": [0, 0, 1]}}}}, "0 to 2, each once"),
        ({"action": {"parts": {"left.joints": {"scale": [1, 2]}}}}, "2 numbers for 3 columns"),
        ({"action": {"parts": {"left.joints": {"negate": [3]}}}}, "past the 3 columns"),
        ({"action": {"layout": ["left.joints"]}}, "name each part once"),
        ({"action": {"arms": {"lefft": {}}}}, "did you mean 'left'"),
        ({"action": {"mode": "relative"}}, "takes targets for left.joints"),
        ({"action": {"scale": {"position": 1}}}, "use 'parts'"),
        ({"state": {"s": ["eef_position"]}}, "describes no arm"),
        ({"images": {"i": {"camera": "wide", "render": 64}}}, "by default 24x40"),
    ],
)
def test_what_the_robot_lacks_is_refused_with_the_fix(contract, words):
    resolution = resolve(Contract(**contract), TwoArms.conventions, None)
    assert resolution.status == "refused" and words in resolution.reasons[0]


def test_state_is_built_from_any_key_and_from_either_arm():
    seen = {"q": np.array([1, 2, 3], np.float32), "more": {"angle": np.float32(0.5)}}
    state = served([{"key": "more/angle", "negate": True}, {"key": "q", "columns": [2, 0]}], seen)
    assert state.tolist() == [-0.5, 3, 1] and state.dtype == np.float32
    with pytest.raises(SweepgateError, match="no key 'more/angel'; did you mean 'angle'"):
        served([{"key": "more/angel"}], seen)
    keys = ("eef_pos", "eef_quat", "joint_pos")
    two = {f"robot{n}_{key}": np.full(4, n + 1.0) for n in (0, 1) for key in keys}
    assert (
        served([{"part": "joints", "arm": "robot1", "scale": 2}], two, PANDAS).tolist() == [4] * 4
    )
    unnamed = resolve(Contract(state={"s": ["joints"]}), PANDAS, None)
    assert "arms are robot0 and robot1" in unnamed.reasons[0]


def test_smoothness_of_targets_is_that_of_their_steps_and_ignores_the_grippers():
    steady = ACTIONS.push(ACTIONS.hold(POSTURE) / 2, 8)
    steady[::2, ACTIONS.columns(*ACTIONS.of("gripper"))] = 1
    assert smoothness([Chunk(steady)], ACTIONS) == pytest.approx((1, 0))
    steady[4, 0] += 0.1
    assert smoothness([Chunk(steady)], ACTIONS)[0] < 0.5


def test_neighbours_and_repairs_keep_to_the_parts_that_there_are():
    changed = {path[:3] for each in of_actions(Editor(None, PLAIN, None), {}) for path in each}
    assert changed <= {("action", "parts", "vector")}
    assert not {r.name for r in repairs(PLAIN.actions)} & {"gripper_sign", "metres", "absolute"}
    flip = next(repair for repair in repairs(ACTIONS) if repair.name == "gripper_sign")
    assert flip.apply(np.ones((1, 8))).tolist() == [[1, 1, 1, 0, 1, 1, 1, 0]]
