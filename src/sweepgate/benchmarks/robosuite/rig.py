"""The robots of a task with their controllers, as robosuite is told and as sweepgate is."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks._mujoco.conventions import (
    ACTIONS,
    CONTROL_HZ,
    HAND_TO_GRIP_SITE,
    cameras_of,
    panda_conventions,
)
from sweepgate.benchmarks.robosuite.options import GRIPPERS, JOINTS, Options
from sweepgate.benchmarks.robosuite.tasks import TASKS
from sweepgate.contracts.native import Actions, Conventions, Observation, Part, RobotState

ROOM_CAMERAS = ("agentview", "frontview", "sideview", "birdview")
FRAME_SIZE = 84  # as robomimic's
BAXTER = "Baxter"  # one robot with two arms
PANDA = panda_conventions(
    ("agentview", "robot0_eye_in_hand", *ROOM_CAMERAS[1:], "robot0_robotview"),
    ("agentview",),
    FRAME_SIZE,
)


@dataclass(frozen=True)
class Arm:
    name: str  # empty for a lone one
    prefix: str  # of its keys in an observation
    robot: int
    joints: slice  # of that robot's

    def read(self, observation: Observation) -> RobotState:
        return RobotState(
            observation[f"{self.prefix}_eef_pos"],
            observation[f"{self.prefix}_eef_quat"],
            observation.get(f"{self.prefix}_gripper_qpos", np.empty(0)),
            observation[f"robot{self.robot}_joint_pos"][self.joints],
        )


@dataclass(frozen=True)
class Rig:
    robots: tuple[str, ...]
    controller: str
    gripper: str | None  # None: the task gives the hand a tool, and no command
    control_freq: int
    placement: str | None

    @classmethod
    def of(cls, suite: str, options: Options) -> Rig:
        task, given = TASKS[suite], options.robots
        robots = (given,) if isinstance(given, str) else tuple(given)
        if task.arms == 2 and len(robots) == 1 and robots != (BAXTER,):
            robots *= 2
        if len(robots) + robots.count(BAXTER) != task.arms:
            wanted = "one robot with one arm" if task.arms == 1 else f"two robots, or {BAXTER}"
            raise SweepgateError(f"benchmark.options.robots: {suite} takes {wanted}")
        if not task.grips and options.gripper != "default":
            raise SweepgateError(f"benchmark.options.gripper: {suite} has no gripper, so remove it")
        placement = options.env_configuration if len(robots) == 2 else None
        gripper = options.gripper if task.grips else None
        return cls(robots, options.controller, gripper, options.control_freq, placement)

    @property
    def is_usual(self) -> bool:
        """The one that teachers, demonstrations, snapshots and the fast step are made for."""
        return self == Rig(("Panda",), "OSC_POSE", "default", CONTROL_HZ, None)

    @property
    def arms(self) -> list[Arm]:
        """In the order of their actions."""
        if self.robots == (BAXTER,):
            right, left = slice(JOINTS[BAXTER]), slice(JOINTS[BAXTER], None)
            return [Arm("right", "robot0_right", 0, right), Arm("left", "robot0_left", 0, left)]
        names = [f"robot{number}" for number in range(len(self.robots))]
        return [
            Arm(name if names[1:] else "", name, n, slice(None)) for n, name in enumerate(names)
        ]

    @property
    def conventions(self) -> Conventions:
        if self.is_usual:
            return PANDA
        own = [f"{arm.prefix}_eye_in_hand" for arm in self.arms]
        own += [f"robot{number}_robotview" for number in range(len(self.robots))]
        parts = [part for arm in self.arms for part in self._parts(arm)]
        return Conventions(
            cameras_of((*ROOM_CAMERAS, *own), FRAME_SIZE),
            PANDA.default_cameras,
            {arm.name: partial(Arm.read, arm) for arm in self.arms},
            Actions(*parts, absolute=self.controller.startswith("OSC")),
            HAND_TO_GRIP_SITE,
            quaternion_key=None if self.arms[1:] else PANDA.quaternion_key,
            control_hz=self.control_freq,
        )

    def _parts(self, arm: Arm) -> list[Part]:
        """The scales are those of robosuite's default configuration of each controller."""
        position, rotation, gripper = ACTIONS.parts
        joints = JOINTS[self.robots[arm.robot]]
        parts = {
            "OSC_POSE": [position, rotation],
            "OSC_POSITION": [position],
            "JOINT_POSITION": [Part("joint_position", joints, scale=0.05)],
            "JOINT_VELOCITY": [Part("joint_velocity", joints, scale=0.5)],
            "JOINT_TORQUE": [Part("vector", joints, label="torques")],
        }[self.controller]
        if self.gripper:
            parts.append(replace(gripper, size=GRIPPERS[self.gripper]))
        return [replace(part, arm=arm.name) for part in parts]

    def settings(self) -> dict[str, Any]:
        """Keyword arguments of the environment, where they are not the usual ones."""
        import robosuite

        if self.is_usual:
            return {}
        settings = {
            "robots": list(self.robots),
            "controller_configs": robosuite.load_controller_config(None, self.controller),
            "control_freq": self.control_freq,
        }
        if self.gripper:
            settings["gripper_types"] = self.gripper
        if self.arms[1:]:
            settings["env_configuration"] = self.placement or "bimanual"
        return settings
