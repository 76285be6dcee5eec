"""Target poses and displacements, each in terms of the other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from sweepgate.contracts import rotations
from sweepgate.contracts.native import Actions, Array, Chunk, Conventions, Part, RobotState


@dataclass(frozen=True)
class Pose:
    """Where the robot is."""

    arms: Mapping[str, RobotState]
    hold: Array  # the action that keeps it there


def _grip_site(arm: RobotState, conventions: Conventions) -> "scipy.spatial.transform.Rotation":
    turn = scipy.spatial.transform.Rotation.from_quat(arm.eef_quaternion)
    if conventions.hand_to_grip_site:
        return turn * scipy.spatial.transform.Rotation.from_quat(conventions.hand_to_grip_site)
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


class Motions:
    """Reads an action for each of some poses as motion from there, in strides.

    A gripper opens at -1 and closes at 1.
    """

    def __init__(self, poses: Sequence[Pose], conventions: Conventions) -> None:
        self._space, self._holds = conventions.actions, np.array([pose.hold for pose in poses])
        arms = {name: [pose.arms[name] for pose in poses] for name in conventions.arms}
        self._places = {n: np.array([arm.eef_position for arm in own]) for n, own in arms.items()}
        self._turns = {
            name: scipy.spatial.transform.Rotation.concatenate(
                [_grip_site(arm, conventions) for arm in own]
            )
            for name, own in arms.items()
        }

    def of(self, chunk: Chunk) -> Array:
        rows, space = chunk.actions.astype(float), self._space
        return np.hstack(
            [self.of_part(p, rows[:, space.columns(p)], chunk.absolute) for p in space.parts]
        )

    def of_part(self, part: Part, values: Array, absolute: bool) -> Array:
        if part.kind == "gripper":
            return 2 * (values - part.open) / (part.close - part.open) - 1
        if absolute and part.kind == "position":
            values = (values - self._places[part.arm]) / part.scale
        elif absolute and part.kind == "rotation":
            now = self._turns[part.arm]
            if part.format == "euler":  # a relative action is added to the angles
                values = ((values - now.as_euler("xyz") + np.pi) % (2 * np.pi) - np.pi) / part.scale
            else:
                values = (
                    rotations.decode(values, part.format) * now.inv()
                ).as_rotvec() / part.scale
        return (values - self._holds[:, self._space.columns(part)]) / part.stride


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
