"""A robot's action as named parts. Nothing else knows which columns of an action are which."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from sweepgate.base.errors import SweepgateError

Array = np.ndarray
Kind = Literal["position", "rotation", "gripper", "joint_position", "joint_velocity", "vector"]

GENTLE = 0.3  # of a full stride, in a probe
# How far a brisk step moves an absolute part: radians of a joint, or else a share of its range.
JOINT_STRIDE, RANGE_STRIDE = 0.05, 0.04
WANDER_STEPS = 5  # for which a wander keeps its direction, so that the arm gets somewhere
WANDER_SINK = 0.3  # of a stride, downwards: that is where the objects are
PUSH = (0.0, 1.0, -0.5)  # across most cameras' view


@dataclass(frozen=True)
class Part:
    """Some adjacent columns of an action.

    Attributes:
        kind: What they command. `vector` says nothing of their meaning.
        size: The number of columns.
        arm: The arm's name, if the robot has several.
        mode: `relative` if 0 holds still; `absolute` if they are targets, as joint angles may be.
        low, high: Their bounds, one for all columns or one for each.
        scale: The metres or radians that a relative 1 asks for.
        format: Of a rotation.
        open, close: A gripper's commands.
        discrete: A gripper takes only those two commands, and a vector only whole numbers.
        label: Its name, where two parts of one arm are of one kind.
    """

    kind: Kind
    size: int = 1
    arm: str = ""
    mode: Literal["relative", "absolute"] = "relative"
    low: float | tuple[float, ...] = -1.0
    high: float | tuple[float, ...] = 1.0
    scale: float = 1.0
    format: Literal["axis_angle", "euler"] = "axis_angle"
    open: float = -1.0
    close: float = 1.0
    discrete: bool = False
    label: str = ""

    @property
    def name(self) -> str:
        """As a contract writes it: `position`, `joints`, `left.gripper`."""
        label = self.label or ("joints" if self.kind.startswith("joint_") else self.kind)
        return f"{self.arm}.{label}" if self.arm else label

    @property
    def is_target(self) -> bool:
        return self.mode == "absolute" and self.kind != "gripper"

    @property
    def bounds(self) -> tuple[Array, Array]:
        low, high = self.low, self.high
        if self.kind == "gripper":
            low, high = sorted((self.open, self.close))
        return np.full(self.size, low, float), np.full(self.size, high, float)

    @property
    def stride(self) -> Array:
        """For each column, a step at full speed."""
        low, high = self.bounds
        span = np.where(np.isfinite(high - low) & (high > low), high - low, 2.0)
        if not self.is_target:
            return span / 2
        angles = self.kind in ("joint_position", "rotation")
        return np.full(self.size, JOINT_STRIDE) if angles else RANGE_STRIDE * span


class Actions:
    """What the simulator's `step` takes: these parts, end to end.

    Args:
        parts: In the order of their columns.
        absolute: `step` also takes target poses for the relative positions and rotations.

    Raises:
        SweepgateError: If two parts have one name, or a part has no column.
    """

    parts: tuple[Part, ...]
    absolute: bool

    def __init__(self, *parts: Part, absolute: bool = False) -> None:
        self.parts, self.absolute = parts, absolute
        names = [part.name for part in parts]
        if len(set(names)) < len(names) or min((part.size for part in parts), default=0) < 1:
            raise SweepgateError(
                f"an action needs parts with columns and with distinct names, not {names}: "
                "give each an `arm` or a `label`"
            )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Actions) and self.parts == other.parts

    def __str__(self) -> str:
        return ", ".join(f"{part.name} ({part.size})" for part in self.parts)

    @cached_property
    def dim(self) -> int:
        return sum(part.size for part in self.parts)

    @cached_property
    def is_robot(self) -> bool:
        """Whether a part is known to move an arm."""
        return len(self.of("vector", "gripper")) < len(self.parts)

    def of(self, *kinds: Kind) -> list[Part]:
        return [part for part in self.parts if part.kind in kinds]

    def columns(self, *parts: Part) -> Array:
        """The indices of these parts' columns."""
        chosen = [part in parts for part in self.parts]
        return np.flatnonzero(np.repeat(chosen, [part.size for part in self.parts]))

    @cached_property
    def motion(self) -> Array:
        """The columns of all but the grippers."""
        return self.columns(*(part for part in self.parts if part.kind != "gripper"))

    @cached_property
    def displacements(self) -> Array:
        """Those of them that ask for more motion the larger they are."""
        fixed = [p for p in self.parts if p.kind == "gripper" or p.is_target or p.discrete]
        return np.setdiff1d(np.arange(self.dim), self.columns(*fixed))

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        low, high = np.hstack([part.bounds for part in self.parts])
        return low, high

    @cached_property
    def stride(self) -> Array:
        return np.concatenate([part.stride for part in self.parts])

    @cached_property
    def whole_numbers(self) -> Array:
        """The columns that take nothing else."""
        return self.columns(*(part for part in self.of("vector") if part.discrete))

    def closure(self, rows: Array) -> Array:
        """The grippers' columns, from -1 for open to 1 for closed."""
        own = [
            2 * (rows[:, self.columns(part)] - part.open) / (part.close - part.open) - 1
            for part in self.of("gripper")
        ]
        return np.hstack([rows[:, :0], *own])

    def gripping(self, rows: Array, closed: Array | bool) -> Array:
        """A copy in which each gripper is open or closed. `closed` is shaped as a `closure`."""
        rows, grippers = np.array(rows), self.of("gripper")
        commands = np.array([(p.open, p.close) for p in grippers for _ in range(p.size)])
        if grippers:
            rows[:, self.columns(*grippers)] = np.where(closed, commands[:, 1], commands[:, 0])
        return rows

    def speeds(self, rows: Array) -> Array:
        """For each row, how fast it moves the hands, or else all that moves; 1 is a stride."""
        steps = np.clip(rows, *self.bounds).astype(float)
        targets = self.columns(*(part for part in self.parts if part.is_target))
        steps[:, targets] = np.diff(steps[:, targets], axis=0, prepend=steps[:1, targets])
        return np.linalg.norm((steps / self.stride)[:, self.travel], axis=1)

    @cached_property
    def travel(self) -> Array:
        """The columns that carry the hands from place to place."""
        return self.columns(*self.of("position")) if self.of("position") else self.motion

    def hold(self, posture: Mapping[str, Array]) -> Array:
        """The action that does nothing. `posture` is the simulator's."""
        values = []
        for part in self.parts:
            low, high = part.bounds
            if part.name in posture:
                values.append(np.full(part.size, posture[part.name], float))
            elif part.is_target:
                raise SweepgateError(
                    f"the action's part '{part.name}' is absolute, so the simulator has to say "
                    f"where it is now: have its `posture()` return {{'{part.name}': values}}"
                )
            elif part.kind == "gripper":
                values.append(np.full(part.size, part.open, float))
            else:
                values.append(np.clip(0.0, low, high))
        return np.concatenate(values)

    def probe(self, hold: Array, steps: int, seed: int = 0) -> Array:
        """A gentle wander that ends with the grippers closed, so that it leaves state behind."""
        random = np.random.default_rng(seed)
        rows = self._along(hold, random.uniform(-GENTLE, GENTLE, (steps, self.dim)), random)
        return self.gripping(rows, np.arange(steps)[:, None] >= steps // 2)

    def wander(self, hold: Array, steps: int, seed: int = 0) -> Array:
        """Brisk sweeps that sink to the table and grasp at random, so as to touch something."""
        random = np.random.default_rng(seed)
        strides = random.uniform(-1, 1, (steps // WANDER_STEPS + 1, self.dim))
        for part in self.of("position"):
            strides[:, self.columns(part)[2:]] -= WANDER_SINK
        strides = strides.repeat(WANDER_STEPS, axis=0)[:steps]
        grips = strides[:, self.columns(*self.of("gripper"))] > 0
        return self.gripping(self._along(hold, strides, random), grips)

    def push(self, hold: Array, steps: int) -> Array:
        """Full speed in one direction, with the grippers closing."""
        strides = np.zeros(self.dim)
        strides[self.travel] = 1
        for part in self.of("position"):
            strides[self.columns(part)] = np.resize(PUSH, part.size)
        rows = self._along(hold, np.tile(strides, (steps, 1)), np.random.default_rng(0))
        return self.gripping(rows, True)

    def _along(self, hold: Array, strides: Array, random: np.random.Generator) -> Array:
        """The actions that make these strides from the posture of `hold`."""
        (low, high), steps = self.bounds, strides * self.stride
        targets = self.columns(*(part for part in self.parts if part.is_target))
        steps[:, targets] = steps[:, targets].cumsum(axis=0)
        rows = np.clip(hold + steps, np.minimum(low, hold), np.maximum(high, hold))
        if len(whole := self.whole_numbers):
            rows[:, whole] = np.floor(
                random.uniform(low[whole], high[whole] + 1, (len(rows), len(whole)))
            )
        return rows


@dataclass(frozen=True)
class ActionSpace(Actions):
    """The usual arm, in short: a position, a rotation if the hand turns, and a gripper."""

    gripper_open: float
    gripper_close: float
    position_scale: float  # metres that a relative action of 1 asks for
    rotation_scale: float = 1.0  # radians, likewise
    rotation: Literal["axis_angle", "euler"] = "axis_angle"
    binary_gripper: bool = False  # the simulator accepts the two commands and nothing between
    turns: bool = True
    absolute: bool = True  # the simulator takes target poses too

    def __post_init__(self) -> None:
        rotation = Part("rotation", 3, scale=self.rotation_scale, format=self.rotation)
        gripper = Part(
            "gripper",
            open=self.gripper_open,
            close=self.gripper_close,
            discrete=self.binary_gripper,
        )
        position = Part("position", 3, scale=self.position_scale)
        object.__setattr__(self, "parts", (position, *[rotation] * self.turns, gripper))
