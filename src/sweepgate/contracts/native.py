"""A benchmark's own conventions: what a contract is resolved against."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from operator import getitem
from typing import Any, Literal, Mapping, Tuple, Union

from sweepgate.contracts.robot import Actions, ActionSpace, Array, Part

__all__ = ["ActionSpace", "Actions", "Array", "Part"]  # an adapter imports them from here

Observation = Mapping[str, Any]
Orientation = Literal["native", "flip_vertical", "flip_horizontal", "rot180"]
Size = Union[int, Tuple[int, int]]  # the side of a square frame, or a height and a width


def shape_of(size: Size) -> tuple[int, int]:
    return (size, size) if isinstance(size, int) else (size[0], size[1])


@dataclass(frozen=True)
class Camera:
    """Where a camera's uint8 RGB frame (and its depth) sits in an observation."""

    key: tuple[str, ...]  # a path through nested mappings
    size: Size  # of the frame that the benchmark renders by default
    upright: Orientation = "native"  # what turns the frame upright for a person
    depth_key: tuple[str, ...] | None = None
    on_wrist: bool = False  # it moves with the hand, and no perturbation shifts it
    draws: Literal["squares", "any size", "one size"] = "squares"  # what a `View` may ask for

    def frame(self, observation: Observation) -> Any:
        return reduce(getitem, self.key, observation)

    def can_draw(self, size: Size) -> bool:
        height, width = shape_of(size)
        if (height, width) == shape_of(self.size) or self.draws == "any size":
            return True
        return self.draws == "squares" and height == width


@dataclass(frozen=True)
class RobotState:
    """One arm's part of an observation, with the simulator's own bits."""

    eef_position: Array
    eef_quaternion: Array  # of the hand body; x, y, z, w, with the simulator's own sign
    gripper_joints: Array
    joints: Array
    eef_euler: Array | None = None  # where the simulator reports it: extrinsic x, y, z


@dataclass(frozen=True)
class Conventions:
    """What a benchmark's observations and actions mean. Only `actions` is required."""

    cameras: Mapping[str, Camera] = field(default_factory=dict)
    default_cameras: tuple[str, ...] = ()
    # How to read the arm from an observation; for several arms, one such function by each name.
    robot: (
        Callable[[Observation], RobotState]
        | Mapping[str, Callable[[Observation], RobotState]]
        | None
    ) = None
    actions: Actions = None  # type: ignore[assignment]
    # The controller's grip-site frame in the hand's, as x, y, z, w; None if they are one frame.
    # An absolute action is a pose of the grip site.
    hand_to_grip_site: tuple[float, float, float, float] | None = None
    # The key that holds `RobotState.eef_quaternion` and nothing else, if the simulator has one.
    quaternion_key: str | None = None
    control_hz: float | None = None  # actions a second

    def __post_init__(self) -> None:
        if not isinstance(self.actions, Actions):
            raise TypeError("Conventions needs `actions`: an Actions, or an ActionSpace")

    @property
    def arms(self) -> Mapping[str, Callable[[Observation], RobotState]]:
        """Those that can be read from an observation. A lone arm's name is empty."""
        if self.robot is None:
            return {}
        return {"": self.robot} if callable(self.robot) else self.robot

    def read_arms(self, observation: Observation) -> dict[str, RobotState]:
        return {name: read(observation) for name, read in self.arms.items()}

    def sees_arm(self, camera: str) -> bool:
        """Whether its frame is sure to change when the robot leaves an official start."""
        facing = camera in self.default_cameras or self.cameras[camera].on_wrist
        return facing and self.actions.is_robot


@dataclass(frozen=True)
class View:
    """What a simulator has to draw."""

    cameras: Mapping[str, Size] = field(default_factory=dict)  # a square's size is one number
    depth: frozenset[str] | None = frozenset()  # cameras with depth; None: the benchmark's habit


@dataclass(frozen=True)
class Chunk:
    """Actions as the simulator takes them, one a row, in the policy's own float type."""

    actions: Array
    absolute: bool = False  # its relative positions and rotations are target poses
