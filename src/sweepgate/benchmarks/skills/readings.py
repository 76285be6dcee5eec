"""What the predicates read from the simulation: poses, joints and the robot's contacts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from sweepgate.benchmarks.skills.joints import Joint
from sweepgate.contracts.native import Array

FINGERS = ("gripper0_finger_joint1", "gripper0_finger_joint2")
SQUEEZE = 0.7  # the cosine of 45°: a contact further off the closing direction is a push
PRESSED, RELEASED = 0.6, 0.3  # of a button's travel; between them it counts as it did before


@dataclass(frozen=True)
class PartReading:
    position: Array
    up: Array  # its Z axis
    joint: Joint | None
    touched: bool  # by the hand
    pinched: bool  # between the inner faces of both fingers
    # Since the subtask began:
    pushed: float = 0.0  # the joint's travel while the hand was on the part
    presses: int = 0
    down: bool = False

    def following(self, last: "PartReading") -> "PartReading":
        """With the history of the reading one step before."""
        if self.joint is None or last.joint is None:
            return self
        moved, (low, high) = self.joint.value - last.joint.value, self.joint.limits
        touched = self.touched or last.touched
        down = self.joint.value > low + (RELEASED if last.down else PRESSED) * (high - low)
        return replace(
            self,
            pushed=last.pushed + moved * touched,
            presses=last.presses + int(down and touched and not last.down),
            down=bool(down),
        )


Reading = Mapping[str, PartReading]


class Reader:
    """It reads a `SkillsEnv`, and changes nothing in it."""

    def __init__(self, env: Any) -> None:
        self._model, self._data = model, _ = env.sim.model._model, env.sim.data._data
        self._parts, self._joints = env.scene.parts, env.joints
        self._bodies = {name: model.body(name).id for name in self._parts}
        self._fingers = {name: model.joint(name).id for name in FINGERS}
        named = {body: name for name, body in self._bodies.items()}
        named |= {int(model.jnt_bodyid[joint]): name for name, joint in self._fingers.items()}
        named[model.body("gripper0_right_gripper").id] = "hand"
        owners = [""]  # by body: the part, finger or hand that it belongs to
        for body in range(1, model.nbody):
            owners.append(named.get(body, owners[model.body_parentid[body]]))
        self._owners = [owners[body] for body in model.geom_bodyid]

    def read(self) -> Reading:
        touched, squeezed = self._contacts()
        return {
            name: PartReading(
                self._data.xpos[body].copy(),
                self._data.xmat[body, 2::3].copy(),
                self._joint(name),
                name in touched,
                all((finger, name) in squeezed for finger in FINGERS),
            )
            for name, body in self._bodies.items()
        }

    def _joint(self, part: str) -> Joint | None:
        if part not in self._joints:
            return None
        model, data, joint = self._model, self._data, self._joints[part]
        return Joint(
            self._parts[part].joint == "hinge",
            float(data.qpos[model.jnt_qposadr[joint]]),
            model.jnt_range[joint],
            data.xaxis[joint].copy(),
            data.xanchor[joint].copy(),
        )

    def _contacts(self) -> tuple[set[str], set[tuple[str, str]]]:
        """What the hand touches, and the pairs of a finger and what it closes on."""
        touched, squeezed, contacts = set(), set(), self._data.contact
        for index, geoms in enumerate(contacts.geom.tolist()):
            first, second = (self._owners[geom] for geom in geoms)
            for ours, other, outward in ((first, second, 1), (second, first, -1)):
                if ours == "hand" or ours in FINGERS:
                    touched.add(other)
                if ours in FINGERS:
                    # A normal points from the first geom to the second. The fingers' joints share
                    # one axis, along which the first opens and the second closes.
                    along = contacts.frame[index, :3] @ self._data.xaxis[self._fingers[ours]]
                    if outward * along * (-1 if ours == FINGERS[0] else 1) > SQUEEZE:
                        squeezed.add((ours, other))
        return touched, squeezed
