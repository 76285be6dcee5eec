"""What the spaces of some well-known environments leave unsaid: the robot, and when it draws."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from math import pi
from typing import Any

import numpy as np

from sweepgate.benchmarks.gymnasium.spaces import cameras_of, parts_of
from sweepgate.contracts.native import Array, Camera, Part

UNDRAWN = np.zeros((1, 1, 3), np.uint8)  # in an observation, where its frame has been put off


class Robot:
    """Of any environment. `env` is the innermost one."""

    def __init__(self, env: Any) -> None:
        self.env = env

    def parts(self, space: Any) -> list[Part]:
        return parts_of(space)

    def cameras(self, space: Any) -> dict[str, Camera]:
        return cameras_of(space)

    def posture(self) -> Mapping[str, Array]:
        return {}

    def hidden_state(self) -> Array:
        """What tells starts apart, where an observation may hold only frames."""
        return np.ravel(getattr(getattr(self.env, "data", None), "qpos", ()))

    def painters(self) -> dict[str, Callable[[], Array]]:
        """By camera, what draws its frame now, where that can be had apart from a step."""
        return {}

    def put_off_drawing(self) -> None:
        """From now on, a step leaves the frames of `painters` undrawn."""

    @property
    def draws_with_mujoco(self) -> bool:
        return hasattr(self.env, "mujoco_renderer")


class PushT(Robot):
    def parts(self, space: Any) -> list[Part]:
        return [Part("position", 2, mode="absolute", low=0.0, high=512.0)]

    def posture(self) -> Mapping[str, Array]:
        return {"position": np.array(self.env.agent.position)}

    def hidden_state(self) -> Array:
        return np.array([*self.env.agent.position, *self.env.block.position, self.env.block.angle])

    def painters(self) -> dict[str, Callable[[], Array]]:
        return dict.fromkeys(("pixels", "observation"), partial(type(self.env)._render, self.env))

    def put_off_drawing(self) -> None:
        render = self.env._render
        self.env._render = lambda visualize=False: render(visualize) if visualize else UNDRAWN


class Aloha(Robot):
    """It draws three cameras at every step, which takes 300 times as long as the physics."""

    ARMS, JOINTS = ("left", "right"), 6
    CAMERAS, SIZE = ("top", "angle", "front_close"), (480, 640)
    draws_with_mujoco = True

    def parts(self, space: Any) -> list[Part]:
        """Its space says ±1, yet it starts outside that, and clips nothing."""
        return [
            part
            for arm in self.ARMS
            for part in (
                Part("joint_position", self.JOINTS, arm, "absolute", low=-pi, high=pi),
                Part("gripper", arm=arm, open=1.0, close=0.0),
            )
        ]

    def cameras(self, space: Any) -> dict[str, Camera]:
        """Its observation keeps only `top`. The other two go beside it, if they are asked for."""
        level = cameras_of(space)["top"].key[:-1]
        return {name: Camera((*level, name), self.SIZE, draws="one size") for name in self.CAMERAS}

    def posture(self) -> Mapping[str, Array]:
        arms = np.split(self.env._env.task.get_qpos(self.env._env.physics), len(self.ARMS))
        held = {}
        for arm, own in zip(self.ARMS, arms):
            held[f"{arm}.joints"], held[f"{arm}.gripper"] = np.split(own, [self.JOINTS])
        return held

    def hidden_state(self) -> Array:
        return np.array(self.env._env.physics.data.qpos)

    def painters(self) -> dict[str, Callable[[], Array]]:
        render = self.env._env.physics.render
        return {name: partial(render, *self.SIZE, camera_id=name) for name in self.CAMERAS}

    def put_off_drawing(self) -> None:
        task = self.env._env.task
        observe = task.get_observation
        task.get_observation = lambda physics: observe(_Blind(physics))


class _Blind:
    """dm_control's physics, with a `render` that costs nothing."""

    def __init__(self, physics: Any) -> None:
        self._physics = physics

    def __getattr__(self, name: str) -> Any:
        return getattr(self._physics, name)

    def render(self, **_: Any) -> Array:
        return UNDRAWN


class Fetch(Robot):
    def parts(self, space: Any) -> list[Part]:
        return [Part("position", 3, scale=0.05), Part("gripper", open=1.0, close=-1.0)]


class PandaGym(Robot):
    def parts(self, space: Any) -> list[Part]:
        robot = self.env.robot
        arm = Part("position", 3, scale=0.05)
        if robot.control_type != "ee":
            arm = Part("joint_position", 7, scale=0.05)
        return [arm] if robot.block_gripper else [arm, Part("gripper", open=1.0, close=-1.0)]


KNOWN = {
    "gym_pusht.": PushT,
    "gym_aloha.": Aloha,
    "gymnasium_robotics.envs.fetch.": Fetch,
    "panda_gym.envs.panda_tasks": PandaGym,
}


def robot_of(env: Any) -> Robot:
    """A subclass or a wrapper of the user's may change what actions and frames are."""
    own, wrapper = env.unwrapped, env
    while wrapper is not own:
        if type(wrapper).__name__ not in ("TimeLimit", "OrderEnforcing"):
            return Robot(own)
        wrapper = wrapper.env
    module = type(own).__module__
    return next((kind for start, kind in KNOWN.items() if module.startswith(start)), Robot)(own)
