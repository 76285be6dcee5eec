"""A scripted teacher for LIBERO-Spatial. It keeps no state, so it can label any state."""

from __future__ import annotations

import numpy as np
from scipy.spatial.transform import Rotation

from sweepgate.benchmarks._mujoco.motion import CLOSE, GAIN, OPEN, UP, Hand, pointing_down
from sweepgate.contracts.native import Array, Observation

BOWL, PLATE = "akita_black_bowl_1", "plate_1"  # in every task, the first bowl is the one meant
RIM = 0.047  # from the bowl's axis to its wall, at the height where the fingers hold it
HELD_AT = 0.032  # above the bowl's base
WALL_WIDTHS = (0.002, 0.03)  # between fingers that hold the wall
WITHIN_GRASP = 0.01  # from that point, at which the fingers start to close
HOVER = 0.07  # above that point, the fingers clear the bowl
CLEARANCE = 0.08  # above the plate, a carried bowl passes over the other objects
OVER_CABINET = 1.16  # the height of a bowl's base that clears the cabinet and its drawer
# The yaw at which the fingers close along the cabinet's front. There the drawer has room for a
# finger, and the arm reaches a bowl on top.
ALONG_CABINET = 1.12


class Teacher:
    """It pinches the bowl's wall and sets it on the plate. Any wording of the task will do."""

    def reset(self, seed: int) -> None:
        """There is nothing to forget."""

    def act(self, observation: Observation) -> Array:
        if f"{BOWL}_pos" not in observation or "cookies_1_pos" not in observation:
            raise ValueError(
                "the scripted teacher solves libero_spatial alone, from LIBERO's own observation; "
                "give it no other suite, and no contract with 'images' or 'state'"
            )
        hand, bowl = Hand.of(observation), observation[f"{BOWL}_pos"]
        axis = Rotation.from_quat(observation[f"{BOWL}_quat"]).apply(UP)
        yaw = ALONG_CABINET if _at_cabinet(bowl) else 0.0
        if hand.width < WALL_WIDTHS[1]:  # the side is chosen
            yaw = hand.yaw
        outward = np.array([-np.sin(yaw), np.cos(yaw), 0.0])
        outward -= (outward @ axis) * axis
        wall = bowl + HELD_AT * axis + RIM * outward / np.linalg.norm(outward)
        if np.linalg.norm(wall - hand.position) < 0.035 and hand.grips(*WALL_WIDTHS):
            return _carry(hand, bowl, observation[f"{PLATE}_pos"])
        return _pick(hand, wall, yaw)


def _at_cabinet(bowl: Array) -> bool:
    """In its drawer, on its top, or above either."""
    return bool(bowl[2] > 1.04 and bowl[1] < 0.02 and bowl[0] > -0.08)


def _pick(hand: Hand, wall: Array, yaw: float) -> Array:
    """Come down a funnel that narrows as position and opening become right, then close."""
    away = wall - hand.position
    distance = float(np.linalg.norm(away))
    closing = hand.width < 0.07 and distance < 2.5 * WITHIN_GRASP
    if (distance < WITHIN_GRASP or closing) and hand.width > WALL_WIDTHS[0]:
        return hand.toward(wall, pointing_down(yaw), CLOSE, GAIN)
    aside = float(np.hypot(*away[:2]))
    misfit = max(aside - 0.008, 0.1 * (abs(yaw - hand.yaw) - 0.1), 0.06 - hand.width, 0.0)
    away[2] += min(HOVER + aside / 4, 4 * misfit)
    return hand.toward(hand.position + away, pointing_down(yaw), OPEN, GAIN)


def _carry(hand: Hand, bowl: Array, plate: Array) -> Array:
    away = plate - bowl
    aside = float(np.hypot(*away[:2]))
    height = plate[2] + min(CLEARANCE, 3 * max(0.0, aside - 0.012)) - 0.01
    if _at_cabinet(bowl):
        height = OVER_CABINET
    away[2] = height - bowl[2]
    if away[2] > 0.03:  # still among its neighbours
        away[:2] = 0.0
    return hand.toward(hand.position + away, pointing_down(hand.yaw), CLOSE, GAIN)
