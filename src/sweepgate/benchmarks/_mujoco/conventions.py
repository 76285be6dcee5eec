"""The Panda under robosuite's OSC_POSE controller at 20 Hz."""

from __future__ import annotations

from collections.abc import Iterable
from math import sqrt

import numpy as np

from sweepgate.contracts.native import (
    ActionSpace,
    Array,
    Camera,
    Conventions,
    Observation,
    RobotState,
)

CONTROL_HZ = 20
ROBOT_JOINTS = 9  # seven of the arm and two fingers; they come first in `qpos`
ACTIONS = ActionSpace(
    gripper_open=-1.0,
    gripper_close=1.0,
    position_scale=0.05,
    rotation_scale=0.5,
    rotation="axis_angle",
)
HAND_TO_GRIP_SITE = (0.0, 0.0, -sqrt(0.5), sqrt(0.5))  # -90° about the hand's Z


def robot_state(observation: Observation) -> RobotState:
    return RobotState(
        eef_position=observation["robot0_eef_pos"],
        eef_quaternion=observation["robot0_eef_quat"],
        gripper_joints=observation["robot0_gripper_qpos"],
        joints=_joints(observation),
    )


def _joints(observation: Observation) -> Array:
    """LIBERO reports the angles. robosuite reports only their sines and cosines."""
    if "robot0_joint_pos" in observation:
        return observation["robot0_joint_pos"]
    angles = np.arctan2(observation["robot0_joint_pos_sin"], observation["robot0_joint_pos_cos"])
    if angles[5] < -np.pi / 2:  # the sixth joint runs from 0 to 3.75, the others within ±π
        angles[5] += 2 * np.pi
    return angles


def on_wrist(camera: str) -> bool:
    return camera.endswith("_eye_in_hand")


def cameras_of(names: Iterable[str], size: int) -> dict[str, Camera]:
    """OpenGL's first row is the bottom one."""
    return {
        name: Camera(
            (f"{name}_image",),
            size,
            "flip_vertical",
            (f"{name}_depth",),
            on_wrist(name),
            "any size",
        )
        for name in names
    }


def panda_conventions(cameras: Iterable[str], default: tuple[str, ...], size: int) -> Conventions:
    return Conventions(
        cameras=cameras_of(cameras, size),
        default_cameras=default,
        robot=robot_state,
        actions=ACTIONS,
        hand_to_grip_site=HAND_TO_GRIP_SITE,
        quaternion_key="robot0_eef_quat",
        control_hz=CONTROL_HZ,
    )
