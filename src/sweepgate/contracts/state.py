"""The transforms that build a state vector."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.contracts import rotations
from sweepgate.contracts.native import Array, Conventions, Observation, RobotState
from sweepgate.contracts.transform import Transform, apply
from sweepgate.contracts.vocabulary import Format, Order, Part, Sign, Vector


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
class Join:
    robot: Callable[[Observation], RobotState]
    parts: tuple[tuple[Transform, ...], ...]

    def __call__(self, observation: Observation) -> Array:
        robot = self.robot(observation)
        return np.concatenate([apply(part, robot) for part in self.parts])

    def __str__(self) -> str:
        return "\n".join(str(step) for part in self.parts for step in part)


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


def _part_transforms(part: Part, conventions: Conventions) -> tuple[Transform, ...]:
    if isinstance(part, str):
        return (ReadPart(part),)
    if (part.eef_rotation, part.frame) == ("euler", "hand"):
        return (ReadEuler(),)
    steps: list[Transform] = [ReadPart("eef_quaternion")]
    if part.frame == "grip_site":
        assert conventions.hand_to_grip_site, "resolve refuses a frame that the benchmark lacks"
        steps.append(ToGripSite(conventions.hand_to_grip_site))
    if part.sign != "native":
        steps.append(ChooseSign(part.sign))
    return (*steps, Encode(part.eef_rotation, part.order))


def state_transforms(vector: Vector, conventions: Conventions) -> tuple[Transform, ...]:
    parts = tuple(_part_transforms(part, conventions) for part in vector.parts)
    steps: list[Transform] = [Join(conventions.robot, parts)]
    if vector.element is not None:
        steps.append(Element(vector.element))
    if vector.dtype:
        steps.append(Cast(vector.dtype))
    return tuple(steps)
