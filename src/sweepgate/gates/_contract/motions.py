"""Actions of any mode in one form, so that they can be compared."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from sweepgate.contracts import rotations
from sweepgate.contracts.native import Array, Chunk, Conventions, RobotState


def as_motion(chunk: Chunk, poses: Sequence[RobotState], conventions: Conventions) -> Array:
    """A relative action for each of `poses`, whose gripper opens at -1 and closes at 1."""
    space = conventions.actions
    rows = chunk.actions[: len(poses)].astype(float)
    if chunk.absolute:
        poses = poses[: len(rows)]
        now = Rotation.from_quat([pose.eef_quaternion for pose in poses])
        if conventions.hand_to_grip_site:
            now = now * Rotation.from_quat(conventions.hand_to_grip_site)
        target = rotations.decode(rows[:, 3:6], space.rotation)
        if space.rotation == "euler":  # a relative action is added to the angles
            turn = (rows[:, 3:6] - now.as_euler("xyz") + np.pi) % (2 * np.pi) - np.pi
        else:
            turn = (target * now.inv()).as_rotvec()
        rows[:, :3] = (rows[:, :3] - [pose.eef_position for pose in poses]) / space.position_scale
        rows[:, 3:6] = turn / space.rotation_scale
    rows[:, -1] = (
        2 * (rows[:, -1] - space.gripper_open) / (space.gripper_close - space.gripper_open) - 1
    )
    return rows


def distance(first: Array, second: Array) -> float:
    """The mean absolute difference over the rows that both have, within an action's range."""
    rows = min(len(first), len(second))
    return float(np.abs(first[:rows].clip(-1, 1) - second[:rows].clip(-1, 1)).mean())
