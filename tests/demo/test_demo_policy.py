import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sweepgate.benchmarks.robosuite import Robosuite
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.model import Contract
from sweepgate.contracts.resolve import resolve
from sweepgate.demo import policy
from sweepgate.rollout.runner import Runner

pytestmark = pytest.mark.slow

BEST = Path(policy.__file__).parent / "weights" / "step-6000.npz"


def contract(prefix="", image=None, rotation=None):
    parts = ["eef_position", {"eef_rotation": "quaternion"} | (rotation or {}), "gripper_joints"]
    return Contract(
        images={f"{prefix}image": {"camera": "agentview"} | (image or {})},
        state={f"{prefix}state": parts},
    )


@pytest.fixture(scope="module")
def runner():
    with Runner(Robosuite(BenchmarkSettings(name="robosuite", max_steps=40))) as runner:
        yield runner


def play(runner, starts, served=None):
    resolution = resolve(served, runner.benchmark.conventions, None)
    sequences = runner.benchmark.sequences()[:starts]
    return [runner.evaluate(policy.load(BEST), resolution, each)[0] for each in sequences]


@pytest.fixture(scope="module")
def native(runner):
    runner.view = resolve(None, runner.benchmark.conventions, None).view
    runner.go_to(runner.benchmark.sequences()[0])
    observation = runner.simulator.observe()
    return {key: observation[key] for key in observation}


def test_the_best_checkpoint_lifts_the_cube(runner):
    assert [rollout.outcome for rollout in play(runner, 4, contract())] == ["success"] * 4


@pytest.mark.parametrize(
    "wrong",
    [
        contract(image={"orientation": "flip_vertical"}),
        contract(image={"channels": "bgr"}),
        contract(rotation={"frame": "grip_site"}),
    ],
    ids=["upright", "bgr", "frame"],
)
def test_a_wrong_convention_sinks_it_without_an_error(runner, wrong):
    outcomes = [rollout.outcome for rollout in play(runner, 3, wrong)]
    assert outcomes.count("failure") >= 2


def test_served_keys_give_the_same_trace_as_native_ones(runner):
    contracts = [contract(), contract("observation/"), None]
    assert len({play(runner, 1, served)[0].trace_digest for served in contracts}) == 1


def test_it_reads_no_privileged_key(native):
    read = set()

    class Watched(dict):
        def __getitem__(self, key):
            read.add(key)
            return super().__getitem__(key)

    assert "cube_pos" in native
    chunk = policy.load(BEST).act(Watched(native))
    assert read == {"agentview_image", "robot0_eef_pos", "robot0_eef_quat", "robot0_gripper_qpos"}
    assert np.array_equal(chunk, policy.load(BEST).act({key: native[key] for key in read}))


def test_a_batch_and_a_float32_state_give_the_same_bits(native):
    other = native | {"agentview_image": native["agentview_image"][::-1]}
    rounded = native | {key: native[key].astype(np.float32) for key in policy.NATIVE_STATE_KEYS}
    one_by_one = np.array([policy.load(BEST).act(each) for each in (native, other, native)])
    assert (one_by_one.shape, one_by_one.dtype) == ((3, 8, 7), np.float32)
    assert not np.array_equal(one_by_one[0], one_by_one[1])
    assert policy.load(BEST).act_batch([native, other, rounded]).tobytes() == one_by_one.tobytes()


def test_noise_follows_the_seed_and_rules_out_batching(native):
    noisy = policy.load(BEST, noise=0.1)

    def two_chunks(seed):
        noisy.reset(seed)
        return noisy.act(native).tobytes(), noisy.act(native).tobytes()

    assert two_chunks(1) == two_chunks(1)
    assert len({*two_chunks(1), *two_chunks(2)}) == 4
    assert not hasattr(noisy, "act_batch")


def test_the_file_stands_alone(native, tmp_path):
    np.savez(tmp_path / "seen.npz", **native)
    code = (
        "import json, runpy, sys, numpy; sys.modules['sweepgate'] = None\n"
        "policy = runpy.run_path(sys.argv[1])['load'](sys.argv[2])\n"
        "print(json.dumps(policy.act(numpy.load('seen.npz')).tolist()))"
    )
    command = [sys.executable, "-c", code, policy.__file__, BEST]
    threads = os.environ | {"OMP_NUM_THREADS": "2"}
    answer = json.loads(subprocess.check_output(command, cwd=tmp_path, env=threads))
    assert answer == policy.load(BEST).act(native).tolist()


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        ({"state": np.zeros(9)}, "serve the agentview camera"),
        ({"image": np.zeros((3, 84, 84)), "state": np.zeros(9)}, "layout hwc"),
        ({"image": np.zeros((84, 84, 3)), "state": np.zeros(8)}, "8 numbers.*quaternion"),
        ({"image": np.zeros((84, 84, 3))}, "0 numbers"),
    ],
)
def test_an_observation_it_cannot_use_says_what_to_serve(observation, message):
    with pytest.raises(ValueError, match=message):
        policy.load(BEST).act(observation)


def test_bad_weights_and_options_say_what_to_give(tmp_path):
    np.savez(tmp_path / "other.npz", kernel=np.zeros(3))
    with pytest.raises(ValueError, match="holds no weights"):
        policy.load(tmp_path / "other.npz")
    with pytest.raises(ValueError, match="needs 'weights'"):
        policy.load(None)
    with pytest.raises(ValueError, match="standard deviation"):
        policy.load(BEST, noise=-1)
