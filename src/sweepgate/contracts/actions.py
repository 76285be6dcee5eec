"""The transforms from a policy's rows of actions to the simulator's, in the policy's float type."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy

from sweepgate.base.errors import nearest
from sweepgate.contracts import rotations
from sweepgate.contracts.columns import edit_faults, edit_transforms
from sweepgate.contracts.native import Actions, Array, Conventions, Part
from sweepgate.contracts.transform import Transform
from sweepgate.contracts.vocabulary import Action, Format, Order, Scale


@dataclass(frozen=True)
class Execute:
    steps: int

    def __call__(self, rows: Array) -> Array:
        return rows[: self.steps]

    def __str__(self) -> str:
        return f"execute the first {self.steps} of each chunk"


@dataclass(frozen=True)
class Skip:
    steps: int

    def __call__(self, rows: Array) -> Array:
        if len(rows) <= self.steps:
            raise ValueError(f"action.skip leaves nothing of a chunk of {len(rows)} steps")
        return rows[self.steps :]

    def __str__(self) -> str:
        return f"skip the first {self.steps} of each chunk"


@dataclass(frozen=True)
class Rearrange:
    layout: tuple[str, ...]
    columns: tuple[int, ...]

    def __call__(self, rows: Array) -> Array:
        return rows.take(self.columns, axis=1)

    def __str__(self) -> str:
        return f"read the parts in the order {', '.join(self.layout)}"


@dataclass(frozen=True)
class OnPart:
    """A transform of one part's columns, which may change their number."""

    name: str
    start: int
    stop: int
    transform: Transform

    def __call__(self, rows: Array) -> Array:
        before, own, after = np.split(rows, [self.start, self.stop], axis=1)
        return np.hstack([before, self.transform(own), after], dtype=rows.dtype)

    def __str__(self) -> str:
        return f"{self.name}: {self.transform}"


@dataclass(frozen=True)
class Multiply:
    factor: float

    def __call__(self, values: Array) -> Array:
        return values * self.factor

    def __str__(self) -> str:
        return f"multiply by {self.factor:g}"


@dataclass(frozen=True)
class ConvertRotation:
    source: Format
    order: Order
    target: Literal["axis_angle", "euler"]
    hand_to_grip_site: tuple[float, float, float, float] | None = None

    def __call__(self, values: Array) -> Array:
        rotation = rotations.decode(values, self.source, self.order)
        if self.hand_to_grip_site:
            rotation = rotation * scipy.spatial.transform.Rotation.from_quat(self.hand_to_grip_site)
        return rotation.as_euler("xyz") if self.target == "euler" else rotation.as_rotvec()

    def __str__(self) -> str:
        source = f"quaternion {self.order}" if self.source == "quaternion" else self.source
        frame = ", from frame hand to grip_site" if self.hand_to_grip_site else ""
        return f"from {source} to {self.target}{frame}"


@dataclass(frozen=True)
class MapGripper:
    source: tuple[float, float]  # open, close
    target: tuple[float, float]

    def __call__(self, values: Array) -> Array:
        slope = (self.target[1] - self.target[0]) / (self.source[1] - self.source[0])
        return (values - sum(self.source) / 2) * slope + sum(self.target) / 2

    def __str__(self) -> str:
        return "from open {:g}, close {:g} to open {:g}, close {:g}".format(
            *self.source, *self.target
        )


@dataclass(frozen=True)
class Binarize:
    low: float
    high: float

    def __call__(self, values: Array) -> Array:
        return np.where(values > (self.low + self.high) / 2, self.high, self.low)

    def __str__(self) -> str:
        return f"binarize to {self.low:g} or {self.high:g}"


def widths(action: Action, space: Actions) -> dict[str, int]:
    """The columns of each part in the policy's rows, in the simulator's order."""
    formats = {part.name: action.of_arm(part.arm).rotation for part in space.of("rotation")}
    return {
        part.name: rotations.WIDTHS[own] if (own := formats.get(part.name)) else part.size
        for part in space.parts
    }


def action_faults(action: Action, conventions: Conventions) -> Iterator[str]:
    """Why the benchmark's robot cannot be served so."""
    space = conventions.actions
    arms, sizes = {part.arm for part in space.parts} - {""}, widths(action, space)
    targets = [part.name for part in space.parts if part.is_target]
    if action.mode == "absolute" and not (space.absolute or targets):
        yield "action: the benchmark takes displacements only: write mode: relative"
    if action.mode == "relative" and targets:
        yield f"action: the benchmark takes targets for {targets[0]}: write mode: absolute"
    for arm in action.arms.keys() - arms:
        yield f"action.arms: the robot has no arm {arm!r}: {nearest(arm, arms)}"
    for name, edit in action.parts.items():
        if name not in sizes:
            yield f"action.parts: the action has no part {name!r}: {nearest(name, sizes)}"
        elif edit.columns and sorted(edit.columns) != list(range(sizes[name])):
            yield f"action.parts.{name}: 'columns' should hold 0 to {sizes[name] - 1}, each once"
        else:
            yield from (f"action.parts.{name}: {each}" for each in edit_faults(edit, sizes[name]))
    if action.layout and sorted(action.layout) != sorted(sizes):
        yield f"action.layout should name each part once: {', '.join(sizes)}"
    for arm, own in [("", action), *action.arms.items()]:
        where = f"action.arms.{arm}" if arm else "action"
        parts = [part for part in space.parts if arm in ("", part.arm)]
        kinds, scale = {part.kind for part in parts}, own.scale or Scale()
        scalable = {part.kind for part in parts if not part.is_target}
        if (own.rotation and "rotation" not in kinds) or (
            scale.rotation and "rotation" not in scalable
        ):
            yield f"{where}: the benchmark's hand does not turn: remove 'rotation'"
        if scale.position and "position" not in scalable:
            yield f"{where}: 'scale' is for a hand's displacements; for {space}, use 'parts'"
        if own.gripper and "gripper" not in kinds:
            yield f"{where}: no part of {space} is a gripper: remove 'gripper', or use 'parts'"
        if own.frame == "grip_site" and conventions.hand_to_grip_site is None:
            yield f"{where}: the benchmark has no grip_site frame, only one: write frame: hand"


def action_transforms(action: Action, conventions: Conventions) -> tuple[Transform, ...]:
    space = conventions.actions
    steps: list[Transform] = [Skip(action.skip)] if action.skip else []
    steps += [Execute(action.execute)] if action.execute else []
    sizes = widths(action, space)
    if action.layout and action.layout != list(sizes):
        owners = np.repeat(action.layout, [sizes[name] for name in action.layout])
        order = np.concatenate([np.flatnonzero(owners == name) for name in sizes])
        steps.append(Rearrange(tuple(action.layout), tuple(order.tolist())))
    start = 0
    for part in space.parts:
        own = edit_transforms(action.parts[part.name]) if part.name in action.parts else []
        size = sizes[part.name]
        for transform in (*own, *conversions(part, action.of_arm(part.arm), conventions)):
            steps.append(OnPart(part.name, start, start + size, transform))
            size = part.size if isinstance(transform, ConvertRotation) else size
        start += part.size
    return tuple(steps)


def conversions(part: Part, action: Action, conventions: Conventions) -> list[Transform]:
    """From the arm's conventions in the contract to the part's own."""
    scale, absolute = action.scale or Scale(), action.mode == "absolute" or part.is_target
    if part.kind == "position":
        return _multiply((scale.position or part.scale) / part.scale)
    if part.kind == "rotation":
        source = action.rotation or part.format
        turn = conventions.hand_to_grip_site if action.frame == "hand" else None
        convert = ConvertRotation(source, action.order, part.format, turn)
        if absolute:
            return [convert] if turn or source != part.format else []
        radians = (scale.rotation or part.scale) if action.angles else 1
        if source == part.format:
            return _multiply(radians / part.scale)
        # Formats agree only in radians, so the conversion stands between the two scales.
        return [*_multiply(radians), convert, *_multiply(1 / part.scale)]
    if part.kind == "gripper" and (gripper := action.gripper):
        theirs, ours = (gripper.open, gripper.close), (part.open, part.close)
        steps: list[Transform] = [] if theirs == ours else [MapGripper(theirs, ours)]
        return steps + [Binarize(min(ours), max(ours))] * (gripper.binarize or part.discrete)
    return []


def _multiply(factor: float) -> list[Transform]:
    return [] if factor == 1 else [Multiply(factor)]
