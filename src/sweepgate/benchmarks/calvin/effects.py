"""How far a task's own object has moved."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from sweepgate.benchmarks.calvin import scenes
from sweepgate.benchmarks.calvin.scenes import BLOCK_RADIUS, Scene, block_axes, block_poses
from sweepgate.contracts.native import Array

JOINTS = {
    "base__slide": scenes.SLIDER,
    "base__drawer": scenes.DRAWER,
    "led": scenes.BUTTON,
    "lightbulb": scenes.SWITCH,
}


def effect_since(
    rule: list[Any], scene: Scene, robot_obs: Array, start: Array
) -> Callable[[Array], float]:
    """A function of `scene_obs`, in metres. `rule` is the oracle's, which names the object."""
    method, subject, *_ = (*rule, None)
    if isinstance(subject, str) and subject in JOINTS:
        joint = JOINTS[subject]
        return lambda now: float(abs(now[joint] - start[joint]))

    before = block_poses(start)
    if method in ("place_object", "stack_objects"):  # the block in the hand
        rows = [int(np.linalg.norm(before[:, :3] - robot_obs[:3], axis=1).argmin())]
    elif method == "unstack_objects":
        rows = [int(before[:, 2].argmax())]
    else:
        rows = [row for row, colour in enumerate(scene.colours) if f"block_{colour}" in subject]
    return lambda now: max(_moved(before[row], block_poses(now)[row]) for row in rows)


def _moved(before: Array, now: Array) -> float:
    turn = np.subtract(block_axes(*now[3:]), block_axes(*before[3:])).reshape(2, 3)
    shift = np.linalg.norm(now[:3] - before[:3])
    return float(max(shift, BLOCK_RADIUS * np.linalg.norm(turn, axis=1).max()))
