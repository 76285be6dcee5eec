"""The teacher's skills for what is built into the table: door, drawer, switch and button."""

from __future__ import annotations

import numpy as np

from sweepgate.benchmarks.calvin import scenes
from sweepgate.benchmarks.calvin.hand import CLEARANCE, TABLE_Z, Hand, Motion
from sweepgate.benchmarks.calvin.scenes import CLOSE, DRAWER, OPEN, SLIDER, SWITCH
from sweepgate.contracts.native import Array

# The cabinet's front leans back by 30°: these point up along it, and out of it.
ALONG, OUTWARD = np.array([0, 0.5, 0.866]), np.array([0, -0.866, 0.5])
FRONT_TILT = 0.55  # keeps the wide palm clear of that front
CLEAR_Y = -0.045  # nearer than this, the hand may travel sideways past the handles


def withdraw(hand: Hand) -> Motion:
    """Let go, and back out of the cabinet's front."""
    if hand.held():
        yield from hand.fingers(OPEN)
    yield from back_out(hand)


def back_out(hand: Hand) -> Motion:
    _, y, z = hand.position
    if y > CLEAR_Y + 0.015:
        if z < 0.49:
            yield from hand.shift([0, -0.02, 0.045], within=0.02)
        yield from hand.shift([0, CLEAR_Y - 0.02 - hand.position[1], 0.035], within=0.025)


def rise(hand: Hand) -> Motion:
    """Go up until the fingers may open or close without catching anything."""
    places = [hand.block(colour).position for colour in hand.scene.colours]
    near = [place[2] for place in places if np.linalg.norm(place - hand.position) < CLEARANCE]
    height = max([TABLE_Z, *near]) + CLEARANCE + 0.01
    if hand.position[2] < height:
        yield from hand.shift([0, 0, height - hand.position[2]], within=0.025)


def _door_handle(hand: Hand) -> Array:
    return np.array([hand.scene.handle - hand.scene_obs[SLIDER], -0.005, 0.54])


def _drawer_gap(hand: Hand) -> Array:
    """Between the drawer's front and its handle."""
    x = np.clip(hand.position[0], hand.scene.drawer - 0.06, hand.scene.drawer + 0.06)
    return np.array([x, -0.213 - hand.scene_obs[DRAWER], 0.378])


def move_slider(hand: Hand, left: bool) -> Motion:
    """Straddle the handle with open fingers, and move sideways."""
    if np.linalg.norm(hand.position - _door_handle(hand)) > 0.035:
        yield from withdraw(hand)
        hand.grip = OPEN
        yield from hand.travel(_door_handle(hand) + 0.06 * OUTWARD, tilt=FRONT_TILT)
        yield from hand.move(_door_handle(hand), tilt=FRONT_TILT, within=0.01)
    end = _door_handle(hand)
    end[0] = hand.scene.handle + (-hand.scene.slider_travel - 0.015 if left else 0.015)
    yield from hand.move(end, tilt=FRONT_TILT)


def move_drawer(hand: Hand, out: bool) -> Motion:
    """Hook the closed fingers behind the handle."""
    if np.linalg.norm(hand.position - _drawer_gap(hand)) > 0.03:
        yield from withdraw(hand)
        yield from rise(hand)
        hand.grip = CLOSE
        yield from hand.travel(_drawer_gap(hand) + np.array([0, 0, 0.1]))
        yield from hand.move(_drawer_gap(hand), within=0.01)
    end = _drawer_gap(hand)
    end[1] += hand.scene_obs[DRAWER] - (scenes.DRAWER_TRAVEL + 0.01 if out else 0)
    yield from hand.move(end)


def finish_door(hand: Hand) -> Motion:
    """The oracle stops a door or drawer half-way, but later tasks need it at its end."""
    if np.linalg.norm(hand.position - _door_handle(hand)) < 0.035:
        yield from move_slider(hand, hand.scene_obs[SLIDER] > hand.scene.slider_travel / 2)
    elif np.linalg.norm(hand.position - _drawer_gap(hand)) < 0.03:
        yield from move_drawer(hand, hand.scene_obs[DRAWER] > scenes.DRAWER_TRAVEL / 2)


def move_switch(hand: Hand, up: bool) -> Motion:
    """Push its bar along the front with closed fingers, from below or from above."""
    yield from withdraw(hand)
    yield from rise(hand)
    hand.grip = CLOSE
    push = ALONG if up else -ALONG
    bar = np.array([hand.scene.switch - 0.03 * np.sign(hand.scene.switch), 0.02, 0.528])
    behind = bar + hand.scene_obs[SWITCH] * ALONG - 0.042 * push
    tilt = 0.9 if up else 0.7
    yield from hand.travel(behind + 0.045 * OUTWARD, tilt=tilt)
    yield from hand.move(behind, tilt=tilt, within=0.012)
    yield from hand.move(behind + 0.09 * push, tilt=tilt)


def press_button(hand: Hand) -> Motion:
    yield from withdraw(hand)
    yield from rise(hand)
    hand.grip = CLOSE
    yaw = hand.pose[5]
    yield from hand.travel([hand.scene.button, -0.12, 0.53], yaw)
    yield from hand.move([hand.scene.button, -0.12, 0.483], yaw, within=0.006)
