"""What scripted teachers are made of: actions that are a function of the present observation."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from sweepgate.benchmarks._mujoco.conventions import ACTIONS
from sweepgate.contracts.native import Array, Observation

OPEN, CLOSE = ACTIONS.gripper_open, ACTIONS.gripper_close
UP = np.array([0.0, 0.0, 1.0])
GAIN = 1.5  # a step covers about a quarter of what it asks for
FINGERS_STILL = 0.02  # m/s between the fingers: slower than this, they press on something


@dataclass(frozen=True)
class Hand:
    position: Array  # between the fingertips
    rotation: Rotation  # the fingers point along its Z and close along its Y
    width: float
    opening: float  # the rate at which the width grows

    @classmethod
    def of(cls, observation: Observation) -> Hand:
        joints, speeds = observation["robot0_gripper_qpos"], observation["robot0_gripper_qvel"]
        return cls(
            np.asarray(observation["robot0_eef_pos"]),
            Rotation.from_quat(observation["robot0_eef_quat"]),
            float(joints[0] - joints[1]),
            float(speeds[0] - speeds[1]),
        )

    @property
    def yaw(self) -> float:
        return yaw_of(self.rotation)

    def grips(self, narrowest: float, widest: float) -> bool:
        """Whether the fingers have stopped on something of about that width."""
        return narrowest < self.width < widest and abs(self.opening) < FINGERS_STILL

    def toward(
        self, position: Array, rotation: Rotation, gripper: float, gain: float = 1.0
    ) -> Array:
        """The relative action, within ±1, that heads straight for a pose."""
        shift = gain * (position - self.position) / ACTIONS.position_scale
        turn = (rotation * self.rotation.inv()).as_rotvec() / ACTIONS.rotation_scale
        return np.concatenate([_within_one(shift), _within_one(turn), [gripper]])


def pointing_down(yaw: float) -> Rotation:
    """The hand above the table. At a yaw of 0, as after a reset, the fingers close along Y."""
    return Rotation.from_quat([np.cos(yaw / 2), np.sin(yaw / 2), 0.0, 0.0])


def yaw_of(rotation: Rotation) -> float:
    x, y, _ = rotation.apply([1.0, 0.0, 0.0])
    return float(np.arctan2(y, x))


def nearest_turn(angle: float, to: float, period: float) -> float:
    """`angle` plus the multiple of `period` that brings it closest to `to`."""
    return to + (angle - to + period / 2) % period - period / 2


def _within_one(vector: Array) -> Array:
    return vector / max(1.0, np.abs(vector).max())
