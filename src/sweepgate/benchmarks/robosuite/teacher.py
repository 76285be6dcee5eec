"""Scripted teachers. They keep no state, so they can label any state that a learner reaches."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from sweepgate.benchmarks._mujoco.motion import (
    CLOSE,
    GAIN,
    OPEN,
    UP,
    Hand,
    nearest_turn,
    pointing_down,
    yaw_of,
)
from sweepgate.benchmarks.robosuite.tasks import CHANGED_TASKS, RESTACK
from sweepgate.contracts.native import Array, Observation

CUBE_WIDTHS = (0.034, 0.050)  # between fingers that hold a cube of 40 to 44 mm
GREEN_WIDTHS = (0.044, 0.056)  # and Stack's green one, of 50 mm
WITHIN_GRASP = 0.012  # from the cube's centre, at which the fingers start to close
HOVER = 0.07  # above a cube's centre, the fingers clear both cubes
STACKED = 0.045  # between the centres of Stack's cubes
CROWDED = 0.13  # nearer than this, the green cube may be in the way of an open finger


def lift(observation: Observation) -> Array:
    hand, cube = Hand.of(observation), observation["cube_pos"]
    yaw = nearest_turn(yaw_of(Rotation.from_quat(observation["cube_quat"])), hand.yaw, np.pi / 2)
    if _holds(hand, cube):
        return hand.toward(hand.position + 0.1 * UP, pointing_down(hand.yaw), CLOSE)
    return _pick(hand, cube, yaw)


def stack(observation: Observation) -> Array:
    restack = observation.get("instruction") == CHANGED_TASKS[RESTACK].instruction
    upper, lower = ("cubeB", "cubeA") if restack else ("cubeA", "cubeB")
    hand, cube = Hand.of(observation), observation[f"{upper}_pos"]
    away = observation[f"{lower}_pos"] + STACKED * UP - cube
    aside = float(np.hypot(*away[:2]))
    if aside < 0.012 and abs(away[2]) < 0.004:
        return hand.toward(hand.position, hand.rotation, OPEN)
    if _holds(hand, cube, GREEN_WIDTHS if restack else CUBE_WIDTHS):
        away[2] += min(0.03, 2 * max(0.0, aside - 0.005))
        if away[2] > 0.025:  # still below the top of the other cube
            away[:2] = 0.0
        return hand.toward(hand.position + away, pointing_down(hand.yaw), CLOSE, GAIN)
    yaw = yaw_of(Rotation.from_quat(observation[f"{upper}_quat"]))
    if aside < CROWDED:  # close the fingers across the line between the cubes
        yaw = nearest_turn(yaw, np.arctan2(away[1], away[0]), np.pi / 2)
        return _pick(hand, cube, nearest_turn(yaw, hand.yaw / 2, np.pi))
    return _pick(hand, cube, nearest_turn(yaw, hand.yaw, np.pi / 2))


def _holds(hand: Hand, cube: Array, widths: tuple[float, float] = CUBE_WIDTHS) -> bool:
    return bool(np.linalg.norm(cube - hand.position) < 0.025) and hand.grips(*widths)


def _pick(hand: Hand, cube: Array, yaw: float) -> Array:
    """Come down a funnel that narrows as position, yaw and opening become right, then close."""
    distance = float(np.linalg.norm(cube - hand.position))
    closing = hand.width < 0.07 and distance < 2 * WITHIN_GRASP
    if (distance < WITHIN_GRASP or closing) and hand.width > CUBE_WIDTHS[0]:
        return hand.toward(cube, pointing_down(yaw), CLOSE, GAIN)
    aside = float(np.hypot(*(cube - hand.position)[:2]))
    misfit = max(aside - 0.008, 0.04 * (abs(yaw - hand.yaw) - 0.15), 0.065 - hand.width, 0.0)
    return hand.toward(cube + min(HOVER, 4 * misfit) * UP, pointing_down(yaw), OPEN, GAIN)


# The handle in the door's frame, from robosuite's door_lock.xml. The robot is on the side of -Y.
LATCH_AXIS = np.array([-0.175, -0.10, -0.025])
LEVER = 0.125  # from that axis to the site that `handle_pos` reports
HELD_AT = 0.09  # along the lever
UNLATCHED = 1.0  # radians of the handle
PULL = 0.05
AJAR = 0.15  # radians of the hinge, past which the latch no longer matters
# The fingers point at the door, and close above and below the lever.
FACING = Rotation.from_matrix([[-1, 0, 0], [0, 0, 1], [0, 1, 0]])


def door(observation: Observation) -> Array:
    hand, turned = Hand.of(observation), float(observation["handle_qpos"])
    seen = observation["handle_pos"] - observation["door_pos"]
    x, y, _ = _on_lever(LEVER, turned)
    panel = Rotation.from_rotvec((np.arctan2(seen[1], seen[0]) - np.arctan2(y, x)) * UP)
    outward = panel.apply([0.0, -1.0, 0.0])

    def grasp(angle: float) -> tuple[Array, Rotation]:
        position = observation["door_pos"] + panel.apply(_on_lever(HELD_AT, angle))
        return position, panel * Rotation.from_rotvec([0.0, angle, 0.0]) * FACING

    position, rotation = grasp(turned)
    away = position - hand.position
    distance = float(np.linalg.norm(away))
    # The wrist lags behind the lever, which then prises the fingers apart.
    if distance < 0.04 and (hand.width < 0.05 or turned > 0.1):
        if observation["hinge_qpos"] > AJAR:
            return hand.toward(position + PULL * outward, hand.rotation, CLOSE, GAIN)
        position, rotation = grasp(min(turned + 0.4, UNLATCHED + 0.3))
        return hand.toward(position + PULL * (turned > UNLATCHED) * outward, rotation, CLOSE, GAIN)
    if distance < 0.015 or (distance < 0.03 and hand.width < 0.07):
        return hand.toward(position, rotation, CLOSE, GAIN)
    aside = float(np.linalg.norm(away - (away @ outward) * outward))
    misfit = max(aside - 0.01, 0.05 * ((rotation * hand.rotation.inv()).magnitude() - 0.2), 0.0)
    return hand.toward(position + min(0.12, 4 * misfit) * outward, rotation, OPEN, GAIN)


def _on_lever(radius: float, angle: float) -> Array:
    return LATCH_AXIS + radius * np.array([np.cos(angle), 0.0, -np.sin(angle)])


# By suite: a key that only its observations have, and its script.
SCRIPTS: dict[str, tuple[str, Callable[[Observation], Array]]] = {
    "Lift": ("cube_pos", lift),
    "Stack": ("cubeA_pos", stack),
    "Door": ("handle_pos", door),
}


class Teacher:
    """It tells the task by the objects, and knows no wording but Stack's changed one."""

    def reset(self, seed: int) -> None:
        """There is nothing to forget."""

    def act(self, observation: Observation) -> Array:
        for key, script in SCRIPTS.values():
            if key in observation:
                return script(observation)
        raise ValueError(
            f"the scripted teacher needs robosuite's own observation of {', '.join(SCRIPTS)}; "
            "give it no contract with 'images' or 'state'"
        )
