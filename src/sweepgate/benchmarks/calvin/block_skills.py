"""The teacher's skills for the three blocks."""

from __future__ import annotations

from math import cos, sin

import numpy as np

from sweepgate.benchmarks.calvin import table_skills
from sweepgate.benchmarks.calvin.hand import FORWARD, TABLE_Z, Block, Hand, Motion, wrap
from sweepgate.benchmarks.calvin.scenes import CLOSE, DRAWER, OPEN, SLIDER
from sweepgate.benchmarks.calvin.table_skills import FRONT_TILT
from sweepgate.contracts.native import Array

DRAWER_Z = 0.362  # of a block's centre, when it lies there
BLOCK_HEIGHT = 0.04
SHELF_Y = 0.02  # the shelf begins here
TURN = 1.22  # the oracle asks for 60°
PUSH = 0.13  # and for 10 cm
SLIDE = 0.048
UP = np.array([0.0, 0.0, 1.0])


def _yaw_near(block: Block, yaw: float) -> float:
    return yaw + float(wrap(block.yaw - yaw, block.period))


def _others(hand: Hand, colour: str) -> list[Block]:
    return [hand.block(other) for other in hand.scene.colours if other != colour]


def _on_table(block: Block) -> bool:
    return bool(block.position[1] < SHELF_Y and block.position[2] > TABLE_Z - 0.02)


def _freest(spots: list[Array], blocks: list[Block], enough: float) -> Array:
    """The first spot with enough room round it, or the one with most."""

    def room(spot: Array) -> float:
        return min(enough, *(float(np.linalg.norm(spot - block.position)) for block in blocks))

    return max(spots, key=room)


def grasp(hand: Hand, colour: str, near: float = FORWARD) -> Motion:
    """Take a block from wherever it is, with the hand's yaw as close to `near` as fits."""
    if hand.held() == colour:
        return
    yield from table_skills.withdraw(hand)
    position = hand.block(colour).position
    on_shelf = position[1] > SHELF_Y
    if on_shelf and abs(position[0] - hand.scene.handle + hand.scene_obs[SLIDER]) < 0.16:
        yield from table_skills.move_slider(hand, position[0] > hand.scene.shelf_shift - 0.1)
        yield from table_skills.withdraw(hand)
    if hand.grip == CLOSE:  # opening could catch on something
        yield from table_skills.rise(hand)
    hand.grip = OPEN
    block = hand.block(colour)
    yaw = _yaw_near(block, near)
    tilt = FRONT_TILT if on_shelf else 0.0
    away = np.array([-sin(tilt) * cos(yaw), -sin(tilt) * sin(yaw), cos(tilt)])
    if on_shelf:
        yaw = (yaw + FORWARD) / 2  # turned in full, the palm would hit the cabinet's side
        yield from hand.travel([block.position[0], table_skills.CLEAR_Y, 0.54], yaw, tilt)
        yield from hand.move(block.position + 0.055 * away, yaw, tilt)
    else:
        yield from hand.travel(block.position + 0.06 * away, yaw, tilt)
    yield from hand.move(hand.block(colour).position + 0.007 * away, yaw, tilt, within=0.008)
    yield from hand.fingers(CLOSE)


def lift(hand: Hand, colour: str) -> Motion:
    yield from grasp(hand, colour)
    yield from hand.shift([0, -0.04 * (hand.position[1] > SHELF_Y), 0.08])


def rotate(hand: Hand, colour: str, sign: int) -> Motion:
    yield from grasp(hand, colour, FORWARD - sign * 0.3)
    # Turned in the air and dropped, it is free of the hand when the next subtask starts.
    spot = np.array([*hand.position[:2], hand.position[2] + 0.015])
    yield from hand.move(spot, hand.pose[5] + sign * TURN, within=0.01)
    yield from hand.fingers(OPEN)


def push(hand: Hand, colour: str, start: Block, sign: int) -> Motion:
    """Drag it in the closed hand, where it cannot spin away, and let it slide the last bit."""
    yield from grasp(hand, colour)
    way = start.position[0] + sign * PUSH - hand.block(colour).position[0]
    goal, yaw = hand.position + np.array([way, 0, 0]), hand.pose[5]
    yield from hand.move(goal, yaw, within=SLIDE)
    hand.grip = OPEN
    yield from hand.move(goal, yaw, within=0.005)


def _carry(hand: Hand, colour: str, spot: Array, yaw: float) -> Motion:
    """Set the held block down with its centre at `spot`, and let go."""
    yield from table_skills.back_out(hand)
    yield from hand.travel(spot + 0.04 * UP, yaw)
    yield from hand.move(spot + hand.position - hand.block(colour).position, yaw, within=0.005)
    yield from hand.fingers(OPEN)
    yield from hand.shift(0.06 * UP)


def _in_hand(hand: Hand) -> str:
    return min(
        hand.scene.colours, key=lambda c: np.linalg.norm(hand.block(c).position - hand.position)
    )


def put_in_drawer(hand: Hand, colour: str | None = None) -> Motion:
    colour = colour or _in_hand(hand)
    yield from grasp(hand, colour)
    y = min(-0.235, -0.17 - hand.scene_obs[DRAWER] / 2)
    spots = [np.array([hand.scene.drawer + dx, y, DRAWER_Z]) for dx in (-0.08, 0, 0.08)]
    spots.sort(key=lambda spot: abs(spot[0] - hand.position[0]))
    yield from _carry(hand, colour, _freest(spots, _others(hand, colour), 0.1), FORWARD)


def push_into_drawer(hand: Hand) -> Motion:
    colours = hand.scene.colours
    colour = next((c for c in colours if _on_table(hand.block(c))), colours[0])
    yield from put_in_drawer(hand, colour)


def put_on_shelf(hand: Hand) -> Motion:
    colour = _in_hand(hand)
    yield from grasp(hand, colour)
    left_is_open = hand.scene_obs[SLIDER] < hand.scene.slider_travel / 2
    middle = hand.scene.shelf_shift + (-0.232 if left_is_open else 0.032)
    spots = [np.array([middle + dx, 0.065, TABLE_Z]) for dx in (0, -0.04, 0.04, -0.07, 0.07)]
    spot = _freest(spots, _others(hand, colour), 0.08)
    if abs(hand.position[0] - middle) > 0.08 or hand.position[1] < SHELF_Y:
        yield from table_skills.back_out(hand)
        yield from hand.travel([spot[0], table_skills.CLEAR_Y, 0.53], tilt=FRONT_TILT)
    yield from hand.move(spot + 0.045 * UP, tilt=FRONT_TILT)
    yield from hand.move(spot + 0.025 * UP, tilt=FRONT_TILT, within=0.006)
    yield from hand.fingers(OPEN)
    yield from table_skills.back_out(hand)


def stack(hand: Hand) -> Motion:
    colour = _in_hand(hand)
    yield from grasp(hand, colour)
    base = max(_others(hand, colour), key=_on_table)
    yaw = _yaw_near(Block(base.position, base.yaw, np.pi / 2), FORWARD)
    yield from table_skills.back_out(hand)
    spot = base.position + BLOCK_HEIGHT * UP
    yield from hand.travel(spot + 0.045 * UP, yaw)
    yield from _carry(hand, colour, spot, yaw)


def unstack(hand: Hand) -> Motion:
    colour = max(hand.scene.colours, key=lambda c: hand.block(c).position[2])
    yield from hand.fingers(OPEN)
    yield from grasp(hand, colour)
    yield from hand.shift(0.04 * UP)
