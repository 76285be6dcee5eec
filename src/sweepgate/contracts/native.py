"""A benchmark's own conventions: what a contract is resolved against."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from operator import getitem
from typing import Any, Literal

from numpy.typing import NDArray

Array = NDArray[Any]
Observation = Mapping[str, Any]
Orientation = Literal["native", "flip_vertical", "flip_horizontal", "rot180"]


@dataclass(frozen=True)
class Camera:
    """Where a camera's uint8 RGB frame (and its depth) sits in an observation."""

    key: tuple[str, ...]  # a path through nested mappings
    size: int  # the side of the square frame that the benchmark renders by default
    upright: Orientation  # what turns the frame upright for a person
    depth_key: tuple[str, ...] | None = None
    on_wrist: bool = False  # it moves with the hand, and no perturbation shifts it

    def frame(self, observation: Observation) -> Any:
        return reduce(getitem, self.key, observation)


@dataclass(frozen=True)
class RobotState:
    """The robot's part of an observation, with the simulator's own bits."""

    eef_position: Array
    eef_quaternion: Array  # of the hand body; x, y, z, w, with the simulator's own sign
    gripper_joints: Array
    joints: Array
    eef_euler: Array | None = None  # where the simulator reports it: extrinsic x, y, z


@dataclass(frozen=True)
class ActionSpace:
    """An action is a position (3), a rotation (3) if the hand turns, and the gripper command."""

    gripper_open: float
    gripper_close: float
    position_scale: float  # metres that a relative action of 1 asks for
    rotation_scale: float = 1.0  # radians, likewise
    rotation: Literal["axis_angle", "euler"] = "axis_angle"
    binary_gripper: bool = False  # the simulator accepts the two commands and nothing between
    turns: bool = True
    absolute: bool = True  # the simulator takes target poses too

    @property
    def dim(self) -> int:
        return 7 if self.turns else 4


@dataclass(frozen=True)
class Conventions:
    cameras: Mapping[str, Camera]
    default_cameras: tuple[str, ...]
    robot: Callable[[Observation], RobotState]
    actions: ActionSpace
    # The controller's grip-site frame in the hand's, as x, y, z, w; None if they are one frame.
    # An absolute action is a pose of the grip site.
    hand_to_grip_site: tuple[float, float, float, float] | None = None
    # The key that holds `RobotState.eef_quaternion` and nothing else, if the simulator has one.
    quaternion_key: str | None = None
    control_hz: float | None = None  # actions a second

    def sees_arm(self, camera: str) -> bool:
        """Whether its frame is sure to change when the arm leaves an official start."""
        return camera in self.default_cameras or self.cameras[camera].on_wrist


@dataclass(frozen=True)
class View:
    """What a simulator has to draw."""

    cameras: Mapping[str, int] = field(default_factory=dict)  # name: the side of the frame
    depth: frozenset[str] | None = frozenset()  # cameras with depth; None: the benchmark's habit


@dataclass(frozen=True)
class Chunk:
    """Actions as the simulator takes them, one a row, in the policy's own float type."""

    actions: Array
    absolute: bool = False
