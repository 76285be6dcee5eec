"""Where things are in the four scenes, and in CALVIN's observation vectors."""

from __future__ import annotations

from dataclasses import dataclass
from math import cos, sin

import numpy as np

from sweepgate.benchmarks.base import State
from sweepgate.contracts.native import Array

SLIDER, DRAWER, BUTTON, SWITCH, LIGHTBULB, LED = range(6)  # in `scene_obs`; the blocks follow
ROBOT_OBS_SIZE, SCENE_OBS_SIZE = 15, 24
DRAWER_TRAVEL = 0.22
SWITCH_TRAVEL = 0.088
BLOCK_RADIUS = 0.02  # a block's turn counts as the way that its face travels
POSITION_SCALE, ROTATION_SCALE = 0.02, 0.05  # what a relative action of 1 asks for
OPEN, CLOSE = 1.0, -1.0


@dataclass(frozen=True)
class Scene:
    """Lengths are metres, and places are x in the world, measured on the tables' models."""

    colours: tuple[str, str, str]  # the order of the blocks in `scene_obs`
    cube: str  # the one block that is not oblong
    button: float
    switch: float
    drawer: float
    handle: float  # of the sliding door, when that is at the right
    slider_travel: float
    shelf_shift: float = 0.0  # from where scene D has its shelf
    table_shift: float = 0.0  # from where scene D has the free part of its table


SCENES = {
    "A": Scene(("pink", "blue", "red"), "pink", -0.28, 0.3, 0.1, 0.04, 0.28),
    "B": Scene(("red", "blue", "pink"), "red", 0.28, -0.32, 0.18, 0.228, 0.304, 0.18, -0.2),
    "C": Scene(("blue", "red", "pink"), "blue", -0.12, -0.32, 0.1, 0.2, 0.24, 0.18),
    "D": Scene(("red", "blue", "pink"), "blue", -0.12, 0.3, 0.18, 0.04, 0.28),
}


def block_poses(scene_obs: Array) -> Array:
    """A view with a row for each block: position, then Euler angles."""
    return scene_obs[LED + 1 :].reshape(3, 6)


def block_axes(roll: float, pitch: float, yaw: float) -> tuple[float, ...]:
    """A block's x axis, then its y axis. Unlike Euler angles, they never jump."""
    cr, sr, cp, sp, cy, sy = cos(roll), sin(roll), cos(pitch), sin(pitch), cos(yaw), sin(yaw)
    return cy * cp, sy * cp, -sp, cy * sp * sr - sy * cr, sy * sp * sr + cy * cr, cp * sr


def state_of(robot_obs: Array, scene_obs: Array) -> State:
    """Robot: gripper width and arm joints. Scene: four joints, then each block's place and axes.

    The tool's pose is left out: pybullet reports it one physics step late, which a restore undoes.
    """
    scene = scene_obs[:LIGHTBULB].tolist()
    for pose in block_poses(scene_obs).tolist():
        scene += (*pose[:3], *(BLOCK_RADIUS * value for value in block_axes(*pose[3:])))
    return State(robot_obs[6:14].copy(), np.array(scene))
