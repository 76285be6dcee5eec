"""Target poses and displacements, each in terms of the other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from sweepgate.contracts import rotations
from sweepgate.contracts.native import Actions, Array, Chunk, Conventions, RobotState


@dataclass(frozen=True)
class Pose:
    """Where the robot is."""

    arms: Mapping[str, RobotState]
    hold: Array  # the action that keeps it there


def _grip_site(arm: RobotState, conventions: Conventions) -> Rotation:
    turn = Rotation.from_quat(arm.eef_quaternion)
    if conventions.hand_to_grip_site:
        return turn * Rotation.from_quat(conventions.hand_to_grip_site)
    return turn


def target_of(pose: Pose, conventions: Conventions, shift: Array) -> Array:
    """The absolute action that sends each hand to its present pose plus `shift`."""
    space, action = conventions.actions, pose.hold.copy()
    for part in space.of("position"):
        action[space.columns(part)] = pose.arms[part.arm].eef_position + shift
    for part in space.of("rotation"):
        turn = _grip_site(pose.arms[part.arm], conventions)
        angles = turn.as_euler("xyz") if part.format == "euler" else turn.as_rotvec()
        action[space.columns(part)] = angles
    return action


def as_motion(chunk: Chunk, poses: Sequence[Pose], conventions: Conventions) -> Array:
    """An action for each of `poses`, in strides from there. A gripper closes at 1."""
    space = conventions.actions
    rows = chunk.actions[: len(poses)].astype(float)
    poses, closure = poses[: len(rows)], space.closure(rows)
    for part in space.of("position", "rotation") if chunk.absolute else ():
        columns, arms = space.columns(part), [pose.arms[part.arm] for pose in poses]
        if part.kind == "position":
            way = rows[:, columns] - [arm.eef_position for arm in arms]
        else:
            now = Rotation.concatenate([_grip_site(arm, conventions) for arm in arms])
            if part.format == "euler":  # a relative action is added to the angles
                way = (rows[:, columns] - now.as_euler("xyz") + np.pi) % (2 * np.pi) - np.pi
            else:
                way = (rotations.decode(rows[:, columns], part.format) * now.inv()).as_rotvec()
        rows[:, columns] = way / part.scale
    rows = (rows - [pose.hold for pose in poses]) / space.stride
    rows[:, space.columns(*space.of("gripper"))] = closure
    return rows


def as_steps(chunk: Chunk, space: Actions) -> Array:
    """The motion alone, in strides. Targets count from each to the next, which loses a row:
    in metres any path would look smooth, and angles jump at ±π."""
    rows = chunk.actions.astype(float)
    poses = space.of("position", "rotation") if chunk.absolute else []
    targets = [part for part in space.parts if part.is_target or part in poses]
    steps = rows[1:].copy() if targets else rows
    for part in targets if len(steps) else ():
        columns = space.columns(part)
        if part.kind == "rotation":
            turns = rotations.decode(rows[:, columns], part.format)
            way = (turns[1:] * turns[:-1].inv()).as_rotvec()
        else:
            way = np.diff(rows[:, columns], axis=0)
        steps[:, columns] = way if part.is_target else way / part.scale
    return (steps / space.stride).take(space.motion, axis=1)
