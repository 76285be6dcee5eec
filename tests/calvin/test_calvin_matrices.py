"""`camera_obs` against calvin_env's own deprojection."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from calvin_support import calvin

from sweepgate.base.lazy import pending
from sweepgate.benchmarks.base import Perturbation
from sweepgate.benchmarks.calvin import stock
from sweepgate.benchmarks.calvin.starts import start_of
from sweepgate.benchmarks.calvin.symbols import Condition
from sweepgate.contracts.model import Contract
from sweepgate.contracts.native import View
from sweepgate.contracts.presets import PRESETS
from sweepgate.contracts.resolve import resolve
from sweepgate.rollout.runner import Runner

pytestmark = pytest.mark.slow

OPTIONS = PRESETS["3d_diffuser_actor"].options["calvin"]
SIZES = {"static": 50, "gripper": 33}
ACTIONS = np.tile([0.5, 0.6, -0.6, 0.3, -0.4, 0.8, -1.0], (6, 1))


def points(obs, name):
    """The recipe of docs/benchmarks/calvin.md."""
    depth = obs["depth_obs"][f"depth_{name}"]
    v, u = np.indices(depth.shape)
    pixels = np.stack([u, v, np.ones_like(u)], axis=-1)
    rays = pixels @ np.linalg.inv(obs["camera_obs"][f"intrinsics_{name}"]).T * [1, -1, -1]
    pose = np.linalg.inv(obs["camera_obs"][f"view_{name}"])
    return (rays * depth[..., None]) @ pose[:3, :3].T + pose[:3, 3]


def moved(benchmark, fast=True, **changes):
    """The observation and the state after `ACTIONS`."""
    with closing(benchmark.simulator(View(SIZES, depth=None), fast)) as simulator:
        simulator.reset(replace(benchmark.sequences()[0], **changes))
        for action in ACTIONS:
            simulator.observe()
            simulator.step(action)
        obs = simulator.observe()
        assert len(list(pending(obs))) == 4  # no frame has been read
        obs["depth_obs"].settle()
        return obs, simulator.state().flat


@pytest.mark.parametrize("fast", [True, False])
def test_the_matrices_deproject_as_calvins_cameras_do(fast):
    benchmark = calvin(sequences=1, renderer="tiny", options=OPTIONS)
    obs, _ = moved(benchmark, fast)
    with stock.open_env(benchmark.checkout, "D", SIZES) as env:
        env.reset(*start_of(Condition(**benchmark.sequences()[0].condition), "D"))
        for action in ACTIONS:
            depths = env.step(action.copy())[0]["depth_obs"]
        static, gripper = env.cameras
        gripper.viewMatrix = gripper.view_matrix  # it draws with one name, deprojects with another
        for camera in (static, gripper):
            depth = depths[f"depth_{camera.name}"].astype(float)  # or theirs rounds to float32
            theirs = [camera.deproject((u, v), depth) for v, u in np.ndindex(depth.shape)]
            ours = points(obs, camera.name).reshape(-1, 3)
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9)


def test_they_are_served_only_on_request_and_change_nothing_else():
    plain, state = moved(calvin(sequences=1, renderer="tiny"))
    served, same = moved(calvin(sequences=1, renderer="tiny", options=OPTIONS))
    assert list(served) == [*plain, "camera_obs"] and "camera_obs" not in plain
    assert state.tobytes() == same.tobytes()


def test_they_follow_a_camera_that_a_perturbation_has_moved():
    benchmark = calvin(sequences=1, renderer="tiny", options=OPTIONS)
    before, _ = moved(benchmark)
    after, _ = moved(benchmark, perturbation=Perturbation(tilt=0.1))
    assert not np.allclose(before["camera_obs"]["view_static"], after["camera_obs"]["view_static"])
    floors = [np.percentile(points(obs, "static")[..., 2], 2) for obs in (before, after)]
    assert floors[0] == pytest.approx(floors[1], abs=0.005)


def test_the_preset_hands_them_to_a_calvin_model_and_runs_its_19_poses():
    class Model:
        def __init__(self):
            self.clouds = []

        def reset(self):
            pass

        def step(self, obs, goal):
            self.clouds.append([points(obs, name).shape for name in SIZES])
            return np.tile([*obs["robot_obs"][:6], 1], (19, 1))

    benchmark, model = calvin(sequences=1, renderer="tiny", options=OPTIONS), Model()
    contract = Contract.model_validate({"preset": "3d_diffuser_actor", "max_steps": 38})
    resolution = resolve(contract, benchmark.conventions, None)
    with Runner(benchmark) as runner:
        [rollout] = runner.evaluate(benchmark.adopt(model), resolution, benchmark.sequences()[0])
    assert (rollout.outcome, rollout.steps) == ("failure", 38)
    assert model.clouds == [[(200, 200, 3), (84, 84, 3)]] * 2
