"""The teacher's moves. Each yields actions, from the latest observation, until it is done.

The hand points down throughout, and takes a part at its origin with the fingers along its Y.
"""

from collections.abc import Iterator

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
from sweepgate.benchmarks.skills.joints import Joint, travel
from sweepgate.benchmarks.skills.model import Goal, key_of, object_of
from sweepgate.benchmarks.skills.tasks import Scene
from sweepgate.contracts.native import Array, Observation

ARRIVED = 0.004  # metres
HOVER = 0.04  # above the highest part, the fingers clear everything
FINGERTIPS = 0.01  # beyond the point between the fingers that the observation gives
SLIPPED = 0.03  # from the fingers, a part is no longer held
OVER_TARGET = 0.02
WIDE, SHUT = 0.075, 0.01  # between open and between closed fingers
FUNNEL = 10  # metres of height for each of misfit: open fingers clear a mug's rim by millimetres
MARGIN = 1.15  # it goes this much further than a stage asks
LEAD = {True: 0.4, False: 0.025}  # how far ahead of a hinge or a slide the hand aims
FINGER_STEPS = 6  # the gripper's command takes about this many to open or close it


class Arm:
    def __init__(self, scene: Scene) -> None:
        self._parts = scene.parts
        self.held: str | None = None

    def see(self, observation: Observation) -> None:
        self._seen, self.hand = observation, Hand.of(observation)

    def toward(self, position: Array, yaw: float, gripper: float) -> Array:
        return self.hand.toward(position, pointing_down(yaw), gripper, GAIN)

    def grasp(self, goal: Goal) -> Iterator[Array]:
        height = self._at(goal.part)[2] + MARGIN * goal.lift
        yield from self._take(goal.part)
        while goal.lift and self._at(goal.part)[2] < height:
            yield self.toward(self.hand.position + 0.02 * UP, self.hand.yaw, CLOSE)
            yield from self._take(goal.part)

    def carry(self, goal: Goal, handle: str) -> Iterator[Array]:
        """Align or insert: over the target, then down its axis."""
        wanted = -MARGIN * goal.depth if goal.depth else OVER_TARGET
        while True:
            yield from self._take(handle)
            frame = self._rotation(goal.target)
            axis, away = frame.apply(UP), self._at(goal.part) - self._at(goal.target)
            height = float(away @ axis)
            aside = away - height * axis
            off = float(np.linalg.norm(aside))
            inside = height < -0.002 and off < goal.tolerance
            centred = inside or off < goal.tolerance / 3
            if centred and height < wanted + (0 if goal.depth else 0.01):
                return
            shift = ((wanted - ARRIVED if centred else OVER_TARGET) - height) * axis
            if inside or height > OVER_TARGET / 3 or off < goal.tolerance:  # clear of the rim
                shift -= aside
            else:
                shift += OVER_TARGET * axis
            upright = Rotation.from_rotvec(np.cross(self._rotation(goal.part).apply(UP), axis))
            position, rotation = self.hand.position + shift, upright * self.hand.rotation
            yield self.hand.toward(position, rotation, CLOSE, GAIN)

    def press(self, goal: Goal) -> Iterator[Array]:
        yield from self._let_go()
        axis = self._joint(goal.part).axis
        before = self._at(goal.part) - (FINGERTIPS + 0.008) * axis
        while np.linalg.norm(before - self.hand.position) > 2 * ARRIVED or self.hand.width > SHUT:
            yield self._approach(before, self.hand.yaw, CLOSE)
        stroke = self._joint(goal.part).room(1.0)
        while self._joint(goal.part).room(1.0) > stroke / 4:
            yield self.toward(self._at(goal.part) + 0.01 * axis, self.hand.yaw, CLOSE)
        while (self.hand.position - before) @ axis > 0:
            yield self.toward(before - 0.02 * axis, self.hand.yaw, CLOSE)

    def drive(self, goal: Goal) -> Iterator[Array]:
        """Toggle, rotate or slide: hold the part and lead it along its joint."""
        joint = self._joint(goal.part)
        sign = joint.sign(goal, self._at(goal.part))
        end = joint.value + sign * min(MARGIN * travel(goal) or np.inf, 0.97 * joint.room(sign))
        while sign * (end - self._joint(goal.part).value) > 0:
            yield from self._take(goal.part)
            joint, position = self._joint(goal.part), self._at(goal.part)
            lead = sign * LEAD[joint.hinge] * joint.axis
            if joint.hinge:
                position = joint.pivot + Rotation.from_rotvec(lead).apply(position - joint.pivot)
                yield self.toward(position, self.hand.yaw + lead[2], CLOSE)
            else:
                yield self.toward(position + lead, self.hand.yaw, CLOSE)

    def _take(self, part: str) -> Iterator[Array]:
        """Nothing, if it holds the part already."""
        while self.held != part or self._distance(part) > SLIPPED or self.hand.width < 0.003:
            yield from self._let_go()
            while self._distance(part) > ARRIVED:
                yield self._approach(self._at(part), self._yaw(part), OPEN)
            steps = 0
            while steps < FINGER_STEPS or not self.hand.grips(-1.0, 1.0):
                steps += 1
                yield self.toward(self._at(part), self._yaw(part), CLOSE)
            self.held = part

    def _let_go(self) -> Iterator[Array]:
        if self.held is None:
            return
        held, self.held, position = self.held, None, self.hand.position
        for _ in range(FINGER_STEPS):
            yield self.toward(position, self.hand.yaw, OPEN)
        others = [part for part in self._parts if object_of(part) == object_of(held)]
        while self.hand.position[2] < self._top(others) + HOVER / 2:
            yield self.toward(position + 0.1 * UP, self.hand.yaw, OPEN)
            position = self.hand.position

    def _approach(self, position: Array, yaw: float, gripper: float) -> Array:
        """Come down a funnel that narrows as position, yaw and opening become right."""
        aside = float(np.hypot(*(position - self.hand.position)[:2]))
        fingers = WIDE - self.hand.width if gripper == OPEN else self.hand.width - SHUT
        misfit = max(aside - 0.75 * ARRIVED, 0.04 * (abs(yaw - self.hand.yaw) - 0.1), fingers, 0.0)
        clear = self._top(list(self._parts)) + HOVER - position[2]
        target = position + min(clear, FUNNEL * misfit) * UP
        if target[2] - self.hand.position[2] > HOVER / 2:  # up first, then across
            target[:2] = self.hand.position[:2]
        return self.toward(target, yaw, gripper)

    def _at(self, part: str) -> Array:
        return np.array(self._seen[key_of(part, "pos")])

    def _top(self, parts: list[str]) -> float:
        return max(float(self._at(part)[2]) for part in parts)

    def _distance(self, part: str) -> float:
        return float(np.linalg.norm(self._at(part) - self.hand.position))

    def _rotation(self, part: str) -> Rotation:
        return Rotation.from_quat(self._seen[key_of(part, "quat")])

    def _yaw(self, part: str) -> float:
        """Of the two grasps, half a turn apart, the one that suits the wrist."""
        return nearest_turn(yaw_of(self._rotation(part)), self.hand.yaw / 2, np.pi)

    def _joint(self, part: str) -> Joint:
        value, *rest = (
            self._seen[key_of(part, key)] for key in ("joint", "range", "axis", "pivot")
        )
        return Joint(self._parts[part].joint == "hinge", float(value), *rest)
