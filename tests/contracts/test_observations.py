import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sweepgate.base.errors import SweepgateError
from sweepgate.contracts.images import Crop
from sweepgate.contracts.native import View


def image(world, **fields):
    return world.serve({"images": {"x": {"camera": "agentview", **fields}}})["x"]


def rotation(world, quaternion, format, **fields):
    contract = {"state": {"x": [{"eef_rotation": format, **fields}]}}
    return world.serve(contract, quaternion=quaternion)["x"]


@pytest.fixture
def quaternions():
    drawn = np.random.default_rng(0).normal(size=(20, 4))
    drawn[:4, 3] = [1e-4, -1e-4, 1e-12, -1e-12]  # either side of θ = π
    return drawn / np.linalg.norm(drawn, axis=1, keepdims=True)


@pytest.mark.parametrize("text", [None, "{}", "max_steps: 9", "action: {mode: relative}"])
def test_nothing_declared_is_nothing_changed(libero, text):
    resolution, native = libero.resolve(text, ["agentview"]), libero.observe()
    assert (resolution.status, resolution.transforms) == ("direct", ())
    assert resolution.view == View({"agentview": 256}, None)
    assert resolution.adapter().observation(native) is native


def test_every_reason_for_a_refusal_comes_with_its_fix(libero, calvin):
    resolution = libero.resolve(
        """images:
        a: {camera: agent_view}
        b: {camera: robot0_eye_in_hand}
        c: {camera: agentview, render: 128}
        d: {camera: agentview, depth: true}""",
        ["agentview"],
    )
    fixes = ["mean 'agentview'", "[agentview, robot0_eye_in_hand]", "no depth", "same 'render'"]
    assert resolution.status == "refused"
    assert all(fix in reason for fix, reason in zip(fixes, resolution.reasons, strict=True))
    [reason] = calvin.resolve("state: {s: [{eef_rotation: euler, frame: grip_site}]}").reasons
    assert "write frame: hand" in reason
    assert calvin.resolve(None, ["statc"]).status == "refused"


def test_only_what_is_read_is_drawn(libero, calvin):
    assert libero.resolve("state: {s: [joints]}").view == View({}, frozenset())
    depth = "images: {d: {camera: gripper, depth: true, render: 64}}"
    assert calvin.resolve(depth).view == View({"gripper": 64}, frozenset({"gripper"}))
    served = libero.serve("pi0")
    assert served["observation/state"].shape == (8,) and not libero.drawn
    assert served["observation/image"] is served["observation/image"]
    assert libero.drawn == ["agentview"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, lambda x: x),
        ({"size": 256}, lambda x: x),
        ({"orientation": "flip_vertical"}, np.flipud),
        ({"orientation": "flip_horizontal"}, np.fliplr),
        ({"orientation": "rot180"}, lambda x: np.rot90(x, 2)),
        ({"channels": "bgr", "layout": "chw"}, lambda x: x.transpose(2, 0, 1)[::-1]),
        ({"range": "0..255"}, np.float32),
        ({"range": "0..1"}, lambda x: np.float32(x / 255)),
        ({"range": "-1..1"}, lambda x: np.float32(x / 127.5 - 1)),
        ({"size": 128, "filter": "nearest"}, lambda x: x[1::2, 1::2]),
        ({"size": [256, 300], "fit": "pad"}, lambda x: np.pad(x, [(0, 0), (22, 22), (0, 0)])),
        ({"history": 1}, lambda x: x[None]),
    ],
)
def test_a_frame_is_transformed_into_a_fresh_contiguous_array(libero, fields, expected):
    native = libero.observe()
    adapter = libero.resolve({"images": {"x": {"camera": "agentview", **fields}}}).adapter()
    served, frame = adapter.observation(native)["x"], native["agentview_image"]
    np.testing.assert_allclose(served, expected(frame), atol=2e-7, strict=True)
    assert served.flags.c_contiguous and served.flags.writeable
    assert not np.shares_memory(served, frame)


def test_size_is_what_the_policy_gets_and_render_what_is_drawn(libero):
    assert image(libero, render=64).shape == (64, 64, 3)
    assert image(libero, render=64, size=[20, 30]).shape == (20, 30, 3)


def test_jpeg_loses_more_at_a_lower_quality(libero):
    errors = [np.abs(image(libero, jpeg=q) - image(libero).astype(int)).mean() for q in (95, 20)]
    assert 0 < errors[0] < errors[1]


def test_a_crop_keeps_a_share_of_the_area_about_the_centre():
    rows, columns = np.mgrid[:101, :201].astype(np.uint8)
    cropped = Crop(0.64)(np.stack([rows, columns, rows], axis=-1))
    np.testing.assert_allclose(cropped[..., 0], 10 + 0.8 * rows, atol=1)
    np.testing.assert_allclose(cropped[..., 1], 20 + 0.8 * columns, atol=1)


def test_depth_is_never_blended(calvin):
    served = calvin.serve("images: {d: {camera: static, depth: true, size: 100}}")["d"]
    depth = calvin.observe()["depth_obs"]["depth_static"]
    np.testing.assert_array_equal(served, depth[1::2, 1::2], strict=True)


def test_history_is_oldest_first_and_belongs_to_one_rollout(libero):
    resolution = libero.resolve("images: {x: {camera: agentview, history: 3}}")
    frames = [libero.observe(seed)["agentview_image"] for seed in range(4)]
    assert resolution.history > 1 and libero.resolve("pi0").history == 1
    for _ in range(2):
        adapter = resolution.adapter()
        for step, seeds in enumerate([(0, 0, 0), (0, 0, 1), (0, 1, 2), (1, 2, 3)]):
            served = adapter.observation(libero.observe(step))["x"]
            np.testing.assert_array_equal(served, [frames[seed] for seed in seeds])
            served[:] = 0  # what a policy does to its copy stays there


def test_native_keys_change_one_nested_frame_and_keep_the_rest(calvin):
    served = calvin.serve(
        "{native_keys: true, images: {rgb_obs/rgb_static: {camera: static, orientation: rot180}}}"
    )
    assert not calvin.drawn
    native = calvin.observe()
    assert set(served) == set(native)
    frames, originals = served["rgb_obs"], native["rgb_obs"]
    np.testing.assert_array_equal(frames["rgb_static"], np.rot90(originals["rgb_static"], 2))
    np.testing.assert_array_equal(frames["rgb_gripper"], originals["rgb_gripper"])
    np.testing.assert_array_equal(served["robot_obs"], native["robot_obs"])


def test_the_simulators_own_rotation_keeps_its_bits(libero, calvin, quaternions):
    for quaternion in quaternions * 1.000001:
        assert rotation(libero, quaternion, "quaternion").tobytes() == quaternion.tobytes()
    served = calvin.serve("state: {x: [eef_position, {eef_rotation: euler}, gripper_joints]}")
    assert served["x"].tobytes() == calvin.observe()["robot_obs"][:7].tobytes()


@pytest.mark.parametrize("frame", ["hand", "grip_site"])
def test_every_format_is_the_same_rotation(libero, quaternions, frame):
    turn = Rotation.from_euler("z", -90 * (frame == "grip_site"), degrees=True)
    for quaternion in quaternions:
        expected = Rotation.from_quat(quaternion) * turn
        matrix = expected.as_matrix()

        def served(format, quaternion=quaternion, **fields):
            return rotation(libero, quaternion, format, frame=frame, **fields)

        for actual in (
            Rotation.from_quat(served("quaternion", order="wxyz"), scalar_first=True),
            Rotation.from_rotvec(served("axis_angle")),
            Rotation.from_euler("xyz", served("euler")),
        ):
            assert actual.approx_equal(expected)
        for format, elements in {
            "matrix": matrix,
            "6d_columns": matrix.T[:2],
            "6d_interleaved": matrix[:, :2],
            "6d_rows": matrix[:2],
        }.items():
            np.testing.assert_allclose(served(format), elements.ravel(), atol=1e-12)
        np.testing.assert_allclose(served("quaternion", -quaternion), -served("quaternion"))


def test_the_sign_picks_the_branch_of_the_axis_angle(libero, quaternions):
    for quaternion in quaternions:
        native, short, long = (
            rotation(libero, quaternion, "axis_angle", sign=sign)
            for sign in ("native", "w_positive", "w_negative")
        )
        np.testing.assert_allclose(short, Rotation.from_quat(quaternion).as_rotvec())
        assert np.linalg.norm(long - short) == pytest.approx(2 * np.pi)
        np.testing.assert_array_equal(native, short if quaternion[3] > 0 else long)
    assert not rotation(libero, np.array([0, 0, 0, 1 + 1e-9]), "axis_angle").any()


def test_an_element_past_the_end_is_named(libero):
    with pytest.raises(SweepgateError, match="vector of 7"):
        libero.serve("state: {x: {parts: [joints], element: 7}}")
