"""The transforms from a policy's rows of actions to the simulator's, in the policy's float type."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from sweepgate.contracts import rotations
from sweepgate.contracts.native import ActionSpace, Array, Conventions
from sweepgate.contracts.transform import Transform
from sweepgate.contracts.vocabulary import Action, Format, Gripper, Order, Scale

COLUMNS = {"position": slice(0, 3), "rotation": slice(3, -1), "gripper": slice(-1, None)}


def _replace(rows: Array, part: str, values: Array) -> Array:
    columns = {name: rows[:, where] for name, where in COLUMNS.items()} | {part: values}
    return np.hstack(list(columns.values()), dtype=rows.dtype)


@dataclass(frozen=True)
class Execute:
    steps: int

    def __call__(self, rows: Array) -> Array:
        return rows[: self.steps]

    def __str__(self) -> str:
        return f"execute the first {self.steps} of each chunk"


@dataclass(frozen=True)
class Multiply:
    part: Literal["position", "rotation"]
    factor: float

    def __call__(self, rows: Array) -> Array:
        return _replace(rows, self.part, rows[:, COLUMNS[self.part]] * self.factor)

    def __str__(self) -> str:
        return f"multiply the {self.part} by {self.factor:g}"


@dataclass(frozen=True)
class ConvertRotation:
    source: Format
    order: Order
    target: Literal["axis_angle", "euler"]
    hand_to_grip_site: tuple[float, float, float, float] | None = None

    def __call__(self, rows: Array) -> Array:
        rotation = rotations.decode(rows[:, COLUMNS["rotation"]], self.source, self.order)
        if self.hand_to_grip_site:
            rotation = rotation * Rotation.from_quat(self.hand_to_grip_site)
        angles = rotation.as_euler("xyz") if self.target == "euler" else rotation.as_rotvec()
        return _replace(rows, "rotation", angles)

    def __str__(self) -> str:
        source = f"quaternion {self.order}" if self.source == "quaternion" else self.source
        frame = ", from frame hand to grip_site" if self.hand_to_grip_site else ""
        return f"rotation from {source} to {self.target}{frame}"


@dataclass(frozen=True)
class MapGripper:
    source: tuple[float, float]  # open, close
    target: tuple[float, float]

    def __call__(self, rows: Array) -> Array:
        slope = (self.target[1] - self.target[0]) / (self.source[1] - self.source[0])
        centred = rows[:, COLUMNS["gripper"]] - sum(self.source) / 2
        return _replace(rows, "gripper", centred * slope + sum(self.target) / 2)

    def __str__(self) -> str:
        return "gripper from open {:g}, close {:g} to open {:g}, close {:g}".format(
            *self.source, *self.target
        )


@dataclass(frozen=True)
class Binarize:
    low: float
    high: float

    def __call__(self, rows: Array) -> Array:
        above = rows[:, COLUMNS["gripper"]] > (self.low + self.high) / 2
        return _replace(rows, "gripper", np.where(above, self.high, self.low))

    def __str__(self) -> str:
        return f"binarize the gripper to {self.low:g} or {self.high:g}"


def _multiply(part: Literal["position", "rotation"], factor: float) -> list[Transform]:
    return [] if factor == 1 else [Multiply(part, factor)]


def _pose_transforms(action: Action, conventions: Conventions) -> list[Transform]:
    space = conventions.actions
    source = action.rotation or space.rotation
    turn = conventions.hand_to_grip_site if action.frame == "hand" else None
    convert = ConvertRotation(source, action.order, space.rotation, turn)
    if action.mode == "absolute":
        return [convert] if turn or source != space.rotation else []
    scale = action.scale or Scale()
    steps = _multiply("position", (scale.position or space.position_scale) / space.position_scale)
    radians = (scale.rotation or space.rotation_scale) if action.angles else 1
    if source == space.rotation:
        return steps + _multiply("rotation", radians / space.rotation_scale)
    # Formats agree only in radians, so the conversion stands between the two scales.
    steps += [*_multiply("rotation", radians), convert]
    return steps + _multiply("rotation", 1 / space.rotation_scale)


def _gripper_transforms(gripper: Gripper, space: ActionSpace) -> list[Transform]:
    source, target = (gripper.open, gripper.close), (space.gripper_open, space.gripper_close)
    steps: list[Transform] = [] if source == target else [MapGripper(source, target)]
    if gripper.binarize or space.binary_gripper:
        steps.append(Binarize(min(target), max(target)))
    return steps


def action_transforms(action: Action, conventions: Conventions) -> tuple[Transform, ...]:
    steps: list[Transform] = [Execute(action.execute)] if action.execute else []
    steps += _pose_transforms(action, conventions)
    if action.gripper:
        steps += _gripper_transforms(action.gripper, conventions.actions)
    return tuple(steps)
