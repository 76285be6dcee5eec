"""The scripted teacher's hand: what it sees, and the motions that its skills are made of."""

from __future__ import annotations

import typing
from dataclasses import dataclass
from math import pi

import numpy as np
from numpy.typing import ArrayLike

from sweepgate.benchmarks.calvin.scenes import (
    CLOSE,
    OPEN,
    POSITION_SCALE,
    ROTATION_SCALE,
    Scene,
    block_axes,
    block_poses,
)
from sweepgate.contracts.native import Array, Observation

Motion = typing.Iterator[Array]  # one action for each step; the hand sees anew before each

FORWARD = pi / 2  # the yaw at which the fingers open along the table's edge
SCALES = np.repeat([POSITION_SCALE, ROTATION_SCALE], 3)
# Relative actions add to a target that no observation shows, so the hand keeps count of how far
# ahead that is. Below its speed limit the arm trails by LAG of its last step: that corrects it.
LAG = 0.8
CORRECTION = 0.35
JOINT_SPEED_LIMIT = 0.055  # radians a step, a little under the motors' own
TURN_TOLERANCE = 8.0  # radians of error that count as one metre
STALL = 0.1  # a share of a full step: a hand that gains less in STALL_STEPS is blocked
STALL_STEPS = 3
CLEARANCE = 0.065  # above a block's centre, at which the fingertips pass over it
TABLE_Z = 0.46  # of a block's centre, when it lies there
HELD_WIDTHS = (0.03, 0.068)


def wrap(angle: Array | float, period: float = 2 * pi) -> Array:
    return np.asarray((angle + period / 2) % period - period / 2)


@dataclass(frozen=True)
class Block:
    position: Array
    yaw: float  # of the hand that takes it across its narrow side
    period: float  # the turn after which the same grasp fits again


class Hand:
    def __init__(self, scene: Scene, observation: Observation) -> None:
        self.scene = scene
        self.pose: Array = observation["robot_obs"][:6]
        self.grip = OPEN if observation["robot_obs"][-1] > 0 else CLOSE
        self._joints, self._ahead = observation["robot_obs"][7:14], np.zeros(6)
        self.see(observation)

    def see(self, observation: Observation) -> None:
        robot_obs, self.scene_obs = observation["robot_obs"], observation["scene_obs"]
        moved = self._way(self.pose, robot_obs[:6])
        self._ahead = self._ahead - moved
        if np.abs(robot_obs[7:14] - self._joints).max() < JOINT_SPEED_LIMIT:
            self._ahead += CORRECTION * (LAG * moved - self._ahead)
        self.pose, self.width, self._joints = robot_obs[:6], robot_obs[6], robot_obs[7:14]

    @property
    def position(self) -> Array:
        return self.pose[:3]

    def block(self, colour: str) -> Block:
        pose = block_poses(self.scene_obs)[self.scene.colours.index(colour)]
        length, breadth = np.reshape(block_axes(*pose[3:]), (2, 3))
        upright = abs(length[2]) > 0.7
        axis = breadth if upright and abs(breadth[2]) < 0.7 else length
        square = upright or colour == self.scene.cube
        return Block(pose[:3], float(np.arctan2(axis[1], axis[0])), pi / 2 if square else pi)

    def held(self) -> str | None:
        """The colour of the block between the closed fingers."""
        if self.grip == CLOSE and HELD_WIDTHS[0] < self.width < HELD_WIDTHS[1]:
            for colour in self.scene.colours:
                if np.linalg.norm(self.block(colour).position - self.position) < 0.04:
                    return colour
        return None

    def move(
        self, position: ArrayLike, yaw: float = FORWARD, tilt: float = 0.0, within: float = 0.015
    ) -> Motion:
        """Go straight to a pose, or until blocked. `tilt` points the fingers at the cabinet."""
        goal = np.array([*np.asarray(position), pi, -tilt, yaw])
        began, asked = self.pose, self._ahead
        best, stalled = np.inf, 0
        while stalled < STALL_STEPS:
            way = self._way(self.pose, goal)
            if max(np.linalg.norm(way[:3]), np.abs(way[3:]).max() / TURN_TOLERANCE) < within:
                return
            left = np.abs(way / SCALES).sum()
            best, stalled = (left, 0) if left < best - STALL else (best, stalled + 1)
            action = self._action(way)
            asked = asked + action[:6] * SCALES
            yield action
        # The target has run ahead into the obstacle: take it back, or the arm goes on pressing.
        excess = (asked - self._way(began, self.pose)) / SCALES
        steps = int(np.abs(excess).max()) + 1
        yield from [np.append(-excess / steps, self.grip)] * steps
        self._ahead = np.zeros(6)

    def shift(self, offset: ArrayLike, within: float = 0.015) -> Motion:
        """Move without turning."""
        return self.move(self.position + offset, self.pose[5], -self.pose[4], within)

    def travel(self, position: ArrayLike, yaw: float = FORWARD, tilt: float = 0.0) -> Motion:
        """Go to a pose over whatever lies between."""
        x, y, z = np.asarray(position)
        held = self.held()
        lying = [self.block(c).position[2] for c in self.scene.colours if c != held]
        cruise = max(TABLE_Z, *lying) + CLEARANCE + 0.02 * (held is not None)
        height = max(z, cruise)
        if np.hypot(x - self.pose[0], y - self.pose[1]) > 0.03:
            if self.pose[2] < cruise - 0.03:
                yield from self.shift([0, 0, cruise - self.pose[2]], within=0.03)
            yield from self.move([x, y, height], yaw, tilt)
        yield from self.move(position, yaw, tilt)

    def fingers(self, grip: float) -> Motion:
        """Open or close, and stay until the fingers rest."""
        self.grip, goal, before = grip, self.pose, np.inf
        for _ in range(10):
            if abs(self.width - before) < 0.001 or (grip == OPEN and self.width > 0.07):
                return
            before = self.width
            yield self._action(self._way(self.pose, goal))

    def rest(self) -> Array:
        return self._action(np.zeros(6))

    def _action(self, way: Array) -> Array:
        steps = (way - self._ahead) / SCALES
        for part in (steps[:3], steps[3:]):  # within the data set's range, in a straight line
            part /= max(1.0, np.abs(part).max())
        self._ahead = self._ahead + steps * SCALES
        return np.append(steps, self.grip)

    @staticmethod
    def _way(start: Array, end: Array) -> Array:
        way = end - start
        way[3:] = wrap(way[3:])
        return way
