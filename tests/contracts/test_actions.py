import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sweepgate.contracts.rotations import WIDTHS, decode, encode


@pytest.fixture
def rows():
    return np.random.default_rng(0).uniform(-1, 1, (10, 7)).astype(np.float32)


def poses(rotations, format, order="xyzw"):
    encoded = [encode(quaternion, format, order) for quaternion in rotations.as_quat()]
    return np.pad(encoded, [(0, 0), (3, 1)], constant_values=0.25)


def test_native_conventions_declared_keep_the_bits(libero, rows):
    declared = """action: {mode: relative, rotation: axis_angle, gripper: {open: -1, close: 1},
        scale: {position: 0.05, rotation: 0.5}}"""
    assert libero.resolve(declared).status == "direct"
    np.testing.assert_array_equal(libero.execute(declared, rows).actions, rows, strict=True)


def test_scale_gripper_and_execute_leave_the_policys_array_alone(libero, rows):
    rows.flags.writeable = False
    contract = (
        "action: {scale: {position: 1, rotation: 1}, gripper: {open: 1, close: -1}, execute: 4}"
    )
    chunk = libero.execute(contract, rows)
    expected = rows[:4] * np.float32([20, 20, 20, 2, 2, 2, -1])
    np.testing.assert_array_equal(chunk.actions, expected, strict=True)
    assert not chunk.absolute
    assert len(libero.execute(contract, rows[0]).actions) == 1


@pytest.mark.parametrize("format", WIDTHS)
def test_poses_reach_the_controller_in_its_format_and_frame(libero, calvin, format):
    hands = Rotation.random(8, 0)
    order = "wxyz" if format == "quaternion" else "xyzw"
    action = {"mode": "absolute", "rotation": format, "order": order}
    output = poses(hands, format, order)
    chunk = libero.execute({"action": action | {"frame": "hand"}}, output)
    sites = hands * Rotation.from_euler("z", -90, degrees=True)
    assert chunk.absolute and (chunk.actions[:, [0, 1, 2, 6]] == 0.25).all()
    assert Rotation.from_rotvec(chunk.actions[:, 3:6]).approx_equal(sites).all()
    angles = calvin.execute({"action": action}, output).actions[:, 3:6]
    assert Rotation.from_euler("xyz", angles).approx_equal(hands).all()


def test_a_displacement_changes_format_in_radians(libero, rows):
    turns = Rotation.from_euler("xyz", rows[:, 3:6] * 0.3)
    for action, output in [
        ({"rotation": "euler", "scale": {"rotation": 0.3}}, rows),
        ({"rotation": "6d_rows"}, poses(turns, "6d_rows")),
    ]:
        executed = libero.execute({"action": action}, output).actions
        np.testing.assert_allclose(executed[:, 3:6] * 0.5, turns.as_rotvec(), atol=1e-6)


def test_six_numbers_are_made_orthonormal_by_gram_schmidt():
    first, second = np.random.default_rng(0).normal(size=(2, 3))
    x = first / np.linalg.norm(first)
    y = second - (x @ second) * x
    matrix = decode(np.r_[first, second], "6d_columns").as_matrix()
    np.testing.assert_allclose(matrix.T[:2], [x, y / np.linalg.norm(y)])


def test_a_declared_gripper_lands_on_a_binary_simulators_commands(calvin, rows):
    rows[:, 6] = np.linspace(0, 1, 10)
    executed = calvin.execute("action: {gripper: {open: 0, close: 1}}", rows).actions
    assert executed[:, 6].tolist() == [1] * 5 + [-1] * 5
    executed = calvin.execute("action: {gripper: {open: 1, close: -1}}", rows).actions
    assert executed[:, 6].tolist() == [-1] + [1] * 9


def test_a_pose_stays_a_pose_unless_the_contract_says_otherwise(calvin):
    pose = (np.ones(3), np.ones(3), 1)
    assert calvin.execute("action: {execute: 1}", pose).absolute
    with pytest.raises(ValueError, match="mode to absolute"):
        calvin.execute("action: {mode: relative}", pose)


@pytest.mark.parametrize(
    ("contract", "output", "message"),
    [
        ("xvla", np.ones((30, 7)), r"expects \(10,\)"),
        ("xvla", np.zeros(10), "parallel"),
        ("pi0", np.ones((0, 7)), "shape"),
        ("openvla", np.r_[np.zeros(6), np.nan], "NaN"),
        ("gr00t", {"action.x": [0.0]}, "lacks"),
    ],
)
def test_an_output_that_breaks_the_contract_is_an_error(libero, contract, output, message):
    with pytest.raises(ValueError, match=message):
        libero.execute(contract, output)
