"""Conventions and observations with the shapes of LIBERO's and CALVIN's, without a simulator."""

from types import SimpleNamespace

import numpy as np
import pytest
from ruamel.yaml import YAML
from scipy.spatial.transform import Rotation

from sweepgate.base.lazy import Later, LazyDict
from sweepgate.contracts.model import Contract
from sweepgate.contracts.native import ActionSpace, Camera, Chunk, Conventions, RobotState
from sweepgate.contracts.resolve import resolve


def parse(output):
    if isinstance(output, tuple):  # CALVIN's form of a pose
        return Chunk(np.hstack(output)[None], absolute=True)
    return Chunk(np.atleast_2d(output))


class World(SimpleNamespace):
    def contract(self, text):
        data = YAML(typ="safe").load(text) if isinstance(text, str) else text
        return None if data is None else Contract.model_validate(data)

    def resolve(self, contract, cameras=None):
        return resolve(self.contract(contract), self.conventions, cameras)

    def serve(self, contract, **observation):
        resolution = self.resolve(contract)
        assert not resolution.reasons
        return resolution.adapter().observation(self.observe(view=resolution.view, **observation))

    def execute(self, contract, output):
        return self.resolve(contract).adapter().chunk(output, parse)

    def frame(self, name, seed, view):
        camera = self.conventions.cameras[name]
        side = view.cameras.get(name, camera.size) if view else camera.size

        def draw():
            self.drawn.append(name)
            return np.random.default_rng([seed, len(name)]).integers(
                0, 256, (side, side, 3), np.uint8
            )

        return Later(draw)


@pytest.fixture
def libero():
    def observe(seed=0, quaternion=None, view=None):
        rng = np.random.default_rng(seed)
        drawn = rng.normal(size=4)
        return LazyDict(
            {f"{name}_image": world.frame(name, seed, view) for name in names},
            robot0_eef_pos=rng.normal(size=3),
            robot0_eef_quat=drawn / np.linalg.norm(drawn) if quaternion is None else quaternion,
            robot0_gripper_qpos=rng.normal(size=2),
            robot0_joint_pos=rng.normal(size=7),
            instruction="pick up the bowl",
        )

    names = ("agentview", "robot0_eye_in_hand")
    parts = ("eef_pos", "eef_quat", "gripper_qpos", "joint_pos")
    conventions = Conventions(
        {name: Camera((f"{name}_image",), 256, "flip_vertical") for name in names},
        names,
        lambda observation: RobotState(*(observation[f"robot0_{part}"] for part in parts)),
        ActionSpace(-1, 1, 0.05, 0.5, "axis_angle"),
        hand_to_grip_site=(0, 0, -(0.5**0.5), 0.5**0.5),
        quaternion_key="robot0_eef_quat",
    )
    world = World(conventions=conventions, observe=observe, drawn=[])
    return world


@pytest.fixture
def calvin():
    def observe(seed=0, view=None, **_):
        rng = np.random.default_rng(seed)
        return LazyDict(
            rgb_obs=LazyDict({f"rgb_{name}": world.frame(name, seed, view) for name in sizes}),
            depth_obs=LazyDict(
                {f"depth_{name}": rng.random((n, n), np.float32) for name, n in sizes.items()}
            ),
            robot_obs=rng.normal(size=15) * 3,
            instruction="open the drawer",
        )

    def robot(observation):
        values = observation["robot_obs"]
        quaternion = Rotation.from_euler("xyz", values[3:6]).as_quat()
        return RobotState(values[:3], quaternion, values[6:7], values[7:14], values[3:6])

    sizes = {"static": 200, "gripper": 84}
    cameras = {
        name: Camera(("rgb_obs", f"rgb_{name}"), side, "native", ("depth_obs", f"depth_{name}"))
        for name, side in sizes.items()
    }
    actions = ActionSpace(1, -1, 0.02, 0.05, "euler", binary_gripper=True)
    conventions = Conventions(cameras, tuple(sizes), robot, actions)
    world = World(conventions=conventions, observe=observe, drawn=[])
    return world
