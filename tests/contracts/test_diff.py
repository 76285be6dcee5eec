import numpy as np
import pytest

from sweepgate.contracts.diff import first_difference

QUATERNION = np.array([0.1, 0.7, -0.5, -0.5])


def contract(image=None, rotation=None, **vector):
    parts = ["eef_position", {"eef_rotation": "axis_angle"} | (rotation or {}), "gripper_joints"]
    return {
        "images": {"image": {"camera": "agentview", "render": 32} | (image or {})},
        "state": {"state": {"parts": parts, **vector}},
    }


def diff(world, ours, theirs, declared=False):
    series = ([world.serve(each, quaternion=QUATERNION)] for each in (ours, theirs))
    return first_difference(
        *series, tuple(map(world.resolve, (ours, theirs))) if declared else None
    )


@pytest.mark.parametrize(
    ("ours", "theirs", "transform"),
    [
        ({}, {"orientation": "flip_vertical"}, "flip_vertical"),
        ({"orientation": "flip_vertical"}, {"orientation": "rot180"}, "flip_horizontal"),
        ({"layout": "chw"}, {"layout": "chw", "orientation": "rot180"}, "rot180"),
        ({"history": 2}, {"history": 2, "channels": "bgr"}, "channels to bgr"),
        ({}, {"range": "0..1"}, "range uint8 to 0..1"),
        ({"range": "-1..1"}, {}, "range -1..1 to uint8"),
        ({}, {"layout": "chw"}, "layout chw"),
        ({"layout": "chw"}, {}, "layout hwc"),
        ({}, {"crop": 0.9}, "centre crop to 90% of the area"),
        ({}, {"size": 20, "filter": "lanczos"}, "lanczos resize to 20x20"),
        ({}, {"orientation": "rot180", "channels": "bgr"}, None),
        ({}, {"camera": "robot0_eye_in_hand"}, None),
    ],
)
def test_a_frames_transform_is_found_from_the_bytes(libero, ours, theirs, transform):
    found = diff(libero, contract(ours), contract(theirs))
    assert (found.step, found.key, found.transform) == (0, "image", transform)


@pytest.mark.parametrize(
    ("format", "change", "transform"),
    [
        ("axis_angle", {"sign": "w_positive"}, "axis-angle branch), in elements 3 to 5"),
        ("quaternion", {"sign": "w_positive"}, "other quaternion sign, in elements 3 to 6"),
        ("quaternion", {"order": "wxyz"}, "xyzw to wxyz"),
        ("6d_columns", {"eef_rotation": "6d_interleaved"}, "6d_columns to 6d_interleaved"),
        ("axis_angle", {"eef_rotation": "euler"}, "axis_angle to euler"),
        *[
            (format, {"frame": "grip_site"}, "hand to grip_site")
            for format in ("axis_angle", "quaternion", "euler", "6d_columns", "matrix")
        ],
    ],
)
def test_a_states_transform_is_found_from_the_bytes(libero, format, change, transform):
    ours = {"eef_rotation": format}
    found = diff(libero, contract(rotation=ours), contract(rotation=ours | change))
    assert found.key == "state" and transform in found.transform


def test_unrelated_states_get_no_explanation():
    for ours, theirs in np.random.default_rng(0).normal(size=(20, 2, 3)):
        assert first_difference([{"s": ours}], [{"s": theirs}]).transform is None


@pytest.mark.parametrize(
    ("theirs", "transform"),
    [
        (contract({"orientation": "rot180", "channels": "bgr"}), "only theirs has 'rot180'"),
        (contract({"render": 64, "size": 32}), "theirs 'camera agentview rendered at 64'"),
        (contract(rotation={"sign": "w_positive"}), "only theirs has 'with sign w_positive'"),
        (contract(dtype="float32"), "only theirs has 'cast to float32'"),
    ],
)
def test_two_contracts_name_their_first_different_transform(libero, theirs, transform):
    assert transform in diff(libero, contract(), theirs, declared=True).transform


def test_the_first_step_and_nested_key_are_counted(calvin):
    ours, theirs = ([calvin.observe(seed) for seed in range(3)] for _ in range(2))
    assert first_difference(ours, theirs) is None
    assert str(first_difference(ours, theirs[:2])) == "step 2: theirs has ended"
    theirs[2]["robot_obs"] += 1
    theirs[1]["rgb_obs"]["rgb_gripper"][5, 6, :2] ^= 128
    assert str(first_difference(ours, theirs)) == (
        "step 1, key rgb_obs/rgb_gripper: 2 of 21168 values differ, "
        "by up to 128, first at [5, 6, 0]"
    )


@pytest.mark.parametrize(
    ("ours", "theirs", "text"),
    [
        ({"a": [np.nan], "t": "go"}, {"t": np.array("go"), "a": [np.nan]}, "None"),
        ({"a": 0.0}, {"a": -0.0}, "1 of 1 values differ"),
        ({"a": np.ones(2)}, {"a": np.ones(2, "f4")}, "cast to float32"),
        ({"a": np.ones(2)}, {"a": np.ones((1, 2))}, "axes of length 1"),
        ({"t": "go"}, {"t": "Go"}, "ours is 'go' and theirs 'Go'"),
        ({"instruction": "go"}, {"prompt": "go"}, "theirs serves these bytes as prompt"),
        ({}, {"b": 1}, "key b: only theirs has it"),
        ({"a": [1], "b": [2]}, {"a": [2], "b": [1]}, "ours serves these bytes as b"),
    ],
)
def test_how_values_differ(ours, theirs, text):
    assert text in str(first_difference([ours], [theirs]))


def test_a_tolerance_passes_over_rounding_and_finds_what_comes_after():
    ours = [{"state": np.array([0.1, 300.1])}, {"state": np.array([0.1, 0.2])}]
    theirs = [{"state": np.float32([0.1, 300.1])}, {"state": np.float32([0.1, 0.201])}]
    assert first_difference(ours, theirs).step == 0
    assert first_difference(ours, theirs, tolerance=1e-5).step == 1
    assert first_difference(ours, theirs, tolerance=0.01) is None
