"""Each family's inputs and outputs, worked out here without the contract's transforms."""

import math

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from sweepgate.benchmarks.libero.options import Options
from sweepgate.benchmarks.settings import read_options
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.presets import PRESETS


def pose_and_fingers(native):
    *xyz, w = native["robot0_eef_quat"]
    turn = np.array(xyz) * 2.0 * math.acos(w) / np.sqrt(1.0 - w * w)
    return np.r_[native["robot0_eef_pos"], turn, native["robot0_gripper_qpos"]]


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_resolves_on_its_benchmark_and_admits_its_limits(libero, calvin, name):
    world = calvin if name in ("mdt", "flower", "3d_diffuser_actor") else libero
    assert world.resolve(name).status == "adapted"
    assert "not yet run with the authors' weights" in world.resolve(name).notes[0]


@pytest.mark.parametrize("seed", range(4))
def test_pi0_gets_openpis_bytes(libero, seed):
    native, served = libero.observe(seed), libero.serve("pi0", seed=seed)

    def frame(key):
        return np.asarray(
            Image.fromarray(native[key][::-1, ::-1]).resize((224, 224), Image.BILINEAR)
        )

    expected = {
        "observation/image": frame("agentview_image"),
        "observation/wrist_image": frame("robot0_eye_in_hand_image"),
        "observation/state": pose_and_fingers(native),
        "prompt": "pick up the bowl",
    }
    assert list(served) == list(expected)
    for key, value in expected.items():
        np.testing.assert_array_equal(served[key], value, strict=True)


@pytest.mark.parametrize(
    ("name", "limit", "options"),
    [
        ("openvla", None, {"seed": 0}),
        ("openvla_oft", None, {"seed": 0}),
        ("pi0", None, {"seed": 7}),
        ("pi05", None, {"seed": 7}),
        ("smolvla", {"libero_spatial": 280}, {"seed": 1000, "seeding": "each"}),
        ("xvla", 800, {"seed": 1000, "seeding": "each"}),
        ("gr00t", 720, {"starts": "reset"}),
    ],
)
def test_a_libero_preset_has_its_authors_limit_and_starts(libero, name, limit, options):
    assert libero.resolve(name).max_steps == limit
    assert PRESETS[name].options == {"libero": options}
    read_options(BenchmarkSettings(name="libero", options=options), Options)


def test_3d_diffuser_actor_gets_60_queries_of_19_poses(calvin):
    assert calvin.resolve("3d_diffuser_actor").max_steps == 1140


def test_openvlas_gripper_opens_at_one(libero):
    rows = np.random.default_rng(0).random((8, 7))
    executed = libero.execute("openvla_oft", rows).actions
    np.testing.assert_array_equal(executed, np.c_[rows[:, :6], -np.sign(2 * rows[:, 6] - 1)])


def test_xvla_reads_the_controllers_frame_and_an_unturned_wrist(libero):
    native, served = libero.observe(view=libero.resolve("xvla").view), libero.serve("xvla")
    site = Rotation.from_quat(native["robot0_eef_quat"]).as_matrix() @ [
        [0, 1, 0],
        [-1, 0, 0],
        [0, 0, 1],
    ]
    expected = np.r_[native["robot0_eef_pos"], site[:, 0], site[:, 1]]
    np.testing.assert_allclose(served["observation.state"], expected, atol=1e-6)
    assert (served["observation.images.image2"] == native["robot0_eye_in_hand_image"]).all()
    chunk = libero.execute("xvla", np.r_[expected, 0.6])
    assert chunk.absolute and chunk.actions[0, 6] == 1
    np.testing.assert_allclose(Rotation.from_rotvec(chunk.actions[0, 3:6]).as_matrix(), site)


def test_gr00t_speaks_in_named_parts(libero):
    names = ["x", "y", "z", "roll", "pitch", "yaw", "gripper"]
    served = libero.serve("gr00t")
    state = np.concatenate([served[f"state.{name}"] for name in names])
    expected = pose_and_fingers(libero.observe()).astype(np.float32)
    np.testing.assert_array_equal(state, expected, strict=True)
    output = {f"action.{name}": np.full((1, 16, 1), i / 6) for i, name in enumerate(names)}
    executed = libero.execute("gr00t", dict(sorted(output.items()))).actions
    np.testing.assert_array_equal(executed, [[*np.arange(6) / 6, -1]] * 8)
