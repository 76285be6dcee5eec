"""The transforms that build a state vector."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.contracts import rotations
from sweepgate.contracts.columns import edit_faults, edit_transforms
from sweepgate.contracts.native import Array, Conventions, Observation, RobotState
from sweepgate.contracts.transform import Transform, apply
from sweepgate.contracts.vocabulary import Edit, EditedPart, Format, Order, Part, Sign, Vector


@dataclass(frozen=True)
class ReadPart:
    name: str

    def __call__(self, robot: RobotState) -> Array:
        return getattr(robot, self.name)

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class ReadEuler:
    """The simulator's own angles where it reports them: a conversion would change their bits."""

    def __call__(self, robot: RobotState) -> Array:
        if robot.eef_euler is not None:
            return robot.eef_euler
        return rotations.encode(robot.eef_quaternion, "euler")

    def __str__(self) -> str:
        return "eef_euler"


@dataclass(frozen=True)
class ToGripSite:
    hand_to_grip_site: tuple[float, float, float, float]

    def __call__(self, quaternion: Array) -> Array:
        return rotations.compose(quaternion, np.array(self.hand_to_grip_site))

    def __str__(self) -> str:
        return "in frame grip_site"


@dataclass(frozen=True)
class ChooseSign:
    sign: Sign

    def __call__(self, quaternion: Array) -> Array:
        wrong = quaternion[3] < 0 if self.sign == "w_positive" else quaternion[3] > 0
        return -quaternion if wrong else quaternion

    def __str__(self) -> str:
        return f"with sign {self.sign}"


@dataclass(frozen=True)
class Encode:
    format: Format
    order: Order

    def __call__(self, quaternion: Array) -> Array:
        return rotations.encode(quaternion, self.format, self.order)

    def __str__(self) -> str:
        return f"as {self.order if self.format == 'quaternion' else self.format}"


@dataclass(frozen=True)
class ReadKey:
    key: str

    def __call__(self, observation: Observation) -> Array:
        value: Any = observation
        for name in [self.key] if self.key in observation else self.key.split("/"):
            if not isinstance(value, Mapping) or name not in value:
                known = value if isinstance(value, Mapping) else ()
                raise SweepgateError(
                    f"contract.state: the observation has no key {self.key!r}; "
                    + nearest(name, known)
                )
            value = value[name]
        if isinstance(value, Mapping):
            raise SweepgateError(
                f"contract.state: {self.key!r} holds further keys; write one, as in "
                f"{self.key}/{next(iter(value), 'name')}"
            )
        return np.ravel(value)

    def __str__(self) -> str:
        return f"the key {self.key}"


@dataclass(frozen=True)
class Edited:
    """The number of a part's columns is known only to the simulator, so they are checked here."""

    edit: Edit
    name: str

    def __call__(self, values: Array) -> Array:
        for fault in edit_faults(self.edit, len(values)):
            raise SweepgateError(f"contract.state, {self.name}: {fault}")
        return apply(edit_transforms(self.edit), values)

    def __str__(self) -> str:
        return "\n".join(map(str, edit_transforms(self.edit)))


@dataclass(frozen=True)
class Join:
    arms: Mapping[str, Callable[[Observation], RobotState]]  # those that the parts read
    parts: tuple[tuple[str | None, tuple[Transform, ...]], ...]  # None: it reads the observation

    def __call__(self, observation: Observation) -> Array:
        sources = {None: observation} | {
            name: read(observation) for name, read in self.arms.items()
        }
        return np.concatenate([apply(steps, sources[arm]) for arm, steps in self.parts])

    def __str__(self) -> str:
        return "\n".join(
            f"{arm}: {step}" if arm else str(step) for arm, steps in self.parts for step in steps
        )


@dataclass(frozen=True)
class Element:
    index: int

    def __call__(self, vector: Array) -> Array:
        if self.index >= len(vector):  # the number of joints is known only to the simulator
            raise SweepgateError(
                f"contract.state: 'element: {self.index}' is past the end of a vector of "
                f"{len(vector)}; elements count from 0"
            )
        return vector[[self.index]]

    def __str__(self) -> str:
        return f"element {self.index}"


@dataclass(frozen=True)
class Cast:
    dtype: str

    def __call__(self, vector: Array) -> Array:
        return vector.astype(self.dtype)

    def __str__(self) -> str:
        return f"cast to {self.dtype}"


def arm_of(part: Part) -> str | None:
    """The name of the arm that it reads; None for a key of the observation."""
    if isinstance(part, EditedPart) and part.key:
        return None
    return "" if isinstance(part, str) else part.arm or ""


def _part_transforms(part: Part, conventions: Conventions) -> tuple[Transform, ...]:
    if isinstance(part, str):
        return (ReadPart(part),)
    if isinstance(part, EditedPart):
        read = ReadKey(part.key) if part.key else ReadPart(str(part.part))
        return (
            (read, Edited(part, str(part.key or part.part))) if edit_transforms(part) else (read,)
        )
    if (part.eef_rotation, part.frame) == ("euler", "hand"):
        return (ReadEuler(),)
    steps: list[Transform] = [ReadPart("eef_quaternion")]
    if part.frame == "grip_site":
        assert conventions.hand_to_grip_site, "resolve refuses a frame that the benchmark lacks"
        steps.append(ToGripSite(conventions.hand_to_grip_site))
    if part.sign != "native":
        steps.append(ChooseSign(part.sign))
    return (*steps, Encode(part.eef_rotation, part.order))


def _join(vector: Vector, conventions: Conventions) -> Join:
    parts = tuple((arm_of(part), _part_transforms(part, conventions)) for part in vector.parts)
    return Join({arm: conventions.arms[arm] for arm, _ in parts if arm is not None}, parts)


def part_sizes(vector: Vector, conventions: Conventions, sample: Observation) -> list[int]:
    join = _join(vector, conventions)
    return [len(Join(join.arms, (part,))(sample)) for part in join.parts]


def state_transforms(vector: Vector, conventions: Conventions) -> tuple[Transform, ...]:
    steps: list[Transform] = [_join(vector, conventions)]
    if edit_transforms(vector):
        steps.append(Edited(vector, "the whole vector"))
    if vector.element is not None:
        steps.append(Element(vector.element))
    if vector.dtype:
        steps.append(Cast(vector.dtype))
    return tuple(steps)
