"""The words of a contract: an image, a state vector, an action."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, model_validator

from sweepgate.base.errors import nearest
from sweepgate.base.model import Strict
from sweepgate.contracts.native import Orientation

MAX_SIDE = 2048  # pixels; four times the largest input of any preset's model
MAX_HISTORY = 64  # steps; each keeps a frame in memory

Side = Annotated[int, Field(strict=True, ge=1, le=MAX_SIDE)]
History = Annotated[int, Field(strict=True, ge=1, le=MAX_HISTORY)]
Key = Annotated[str, Field(min_length=1, max_length=200)]
Number = Annotated[float, Field(allow_inf_nan=False)]
Filter = Literal["bilinear", "bicubic", "lanczos", "box", "nearest"]
Range = Literal["uint8", "0..255", "0..1", "-1..1"]
Format = Literal[
    "quaternion", "axis_angle", "euler", "matrix", "6d_columns", "6d_interleaved", "6d_rows"
]
Order = Literal["xyzw", "wxyz"]
Sign = Literal["native", "w_positive", "w_negative"]
Frame = Literal["hand", "grip_site"]
PlainPart = Literal["eef_position", "gripper_joints", "joints"]


class Image(Strict):
    """One camera's frame. Its transforms apply in the order of these keys."""

    camera: Key
    """One of the benchmark's cameras."""
    depth: bool = False
    """Serve the camera's depth map, in the simulator's units, in place of its colours."""
    render: Side | None = None
    """The side of the frame that the simulator draws. Default: the benchmark's."""
    orientation: Orientation = "native"
    """Relative to the array that the simulator returns."""
    jpeg: Annotated[int, Field(strict=True, ge=1, le=100)] | None = None
    """The quality of a JPEG round trip. TensorFlow's default is 95."""
    size: Side | tuple[Side, Side] | None = None
    """What the policy gets: a side, or [height, width]. Default: as rendered."""
    filter: Filter = "bilinear"
    """Pillow's filter for that resize. Depth is always resized by `nearest`."""
    fit: Literal["stretch", "pad"] = "stretch"
    """`pad` keeps the proportions and adds black bars."""
    crop: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The share of the area kept about the centre, which is then enlarged to `size` again."""
    channels: Literal["rgb", "bgr"] = "rgb"
    """The order of the colours."""
    range: Range = "uint8"
    """All but `uint8` are float32."""
    layout: Literal["hwc", "chw"] = "hwc"
    """Channels last or first."""
    history: History | None = None
    """Stack the last N steps on a new first axis, oldest first. The first frame fills the gap."""

    @model_validator(mode="after")
    def _depth_has_no_colours(self) -> "Image":
        allowed = {"camera", "depth", "render", "orientation", "size", "history"}
        if self.depth and (extra := self.model_dump(exclude_defaults=True).keys() - allowed):
            raise ValueError(f"a depth map takes no {', '.join(sorted(extra))}: remove it")
        return self


class RotationPart(Strict):
    """The end effector's orientation, as a part of a state vector."""

    eef_rotation: Format
    """`euler` is extrinsic x, y, z, and `matrix` goes row by row. `6d_columns` is the first column
    and then the second, `6d_interleaved` alternates them, and `6d_rows` is the first two rows."""
    frame: Frame = "hand"
    """The hand body, which the simulator reports, or the controller's grip site."""
    sign: Sign = "native"
    """Which of q and -q is used. It also picks the branch of `axis_angle`: `w_positive` gives
    angles up to π, and `w_negative` angles from π to 2π."""
    order: Order = "xyzw"
    """Of a quaternion's elements."""

    @model_validator(mode="after")
    def _applies(self) -> "RotationPart":
        if self.sign != "native" and self.eef_rotation not in ("quaternion", "axis_angle"):
            raise ValueError(f"'sign' has no effect on {self.eef_rotation}: remove it")
        if self.order != "xyzw" and self.eef_rotation != "quaternion":
            raise ValueError(f"'order' has no effect on {self.eef_rotation}: remove it")
        return self


def _part(value: Any) -> Any:
    """Choose the side of the union here, so that a mistake gives one error and not two."""
    if isinstance(value, dict | RotationPart):
        return RotationPart.model_validate(value)
    if value == "eef_rotation":
        raise ValueError("eef_rotation needs a format, as in {eef_rotation: axis_angle}")
    if value not in get_args(PlainPart):
        valid = [*get_args(PlainPart), "eef_rotation"]
        raise ValueError(f"unknown part {value!r}: {nearest(value, valid)}")
    return value


Part = Annotated[PlainPart | RotationPart, BeforeValidator(_part)]


class Vector(Strict):
    """Parts of the robot's state, end to end. A bare list stands for `parts`."""

    parts: Annotated[list[Part], Field(min_length=1, max_length=32)]
    """`eef_position`, `gripper_joints`, `joints`, or `{eef_rotation: FORMAT}`, in order."""
    element: Annotated[int, Field(strict=True, ge=0)] | None = None
    """Keep only this element, counted from 0, as a vector of one."""
    dtype: Literal["float32", "float64"] | None = None
    """Default: the simulator's."""
    history: History | None = None
    """As for an image."""


def _vector(value: Any) -> Any:
    return {"parts": value} if isinstance(value, list) else value


State = Annotated[Vector, BeforeValidator(_vector, json_schema_input_type=list[Part] | Vector)]


class Gripper(Strict):
    """The policy's gripper commands. They are mapped linearly onto the simulator's."""

    open: Number
    """The value with which the policy opens."""
    close: Number
    """The value with which it closes."""
    binarize: bool = False
    """Send whichever of the simulator's two commands is nearer; on a tie, the lower. It is always
    done where the simulator takes nothing between them."""

    @model_validator(mode="after")
    def _distinct(self) -> "Gripper":
        if self.open == self.close:
            raise ValueError("'open' and 'close' must differ")
        return self


class Scale(Strict):
    """What a relative action of 1 means to the policy. Default: what it means to the simulator."""

    position: Annotated[Number, Field(gt=0)] | None = None
    """Metres."""
    rotation: Annotated[Number, Field(gt=0)] | None = None
    """Radians, for `axis_angle` and `euler`."""


class Action(Strict):
    """The policy's output: a position, a rotation and a gripper command in each row."""

    keys: Annotated[list[Key], Field(min_length=1, max_length=32)] | None = None
    """If the policy answers with a mapping: the entries that make up a row, in order."""
    mode: Literal["relative", "absolute"] | None = None
    """Displacements or target poses. Default: as the benchmark reads the output."""
    rotation: Format | None = None
    """Default: the simulator's."""
    order: Order = "xyzw"
    """Of a quaternion's elements."""
    frame: Frame | None = None
    """Whose orientation an absolute action gives. Default: the one that the controller takes."""
    scale: Scale | None = None
    """For relative actions."""
    gripper: Gripper | None = None
    """Default: the simulator's."""
    execute: Annotated[int, Field(strict=True, ge=1)] | None = None
    """The most steps of a chunk that run before the policy is asked again. Default: all."""

    @model_validator(mode="after")
    def _applies(self) -> "Action":
        if self.order != "xyzw" and self.rotation != "quaternion":
            raise ValueError("'order' needs 'rotation: quaternion'")
        if self.frame and self.mode != "absolute":
            raise ValueError("'frame' needs 'mode: absolute': displacements are in the world frame")
        if self.scale and self.mode == "absolute":
            raise ValueError("'scale' is for relative actions: poses are in metres and radians")
        if self.scale and self.scale.rotation and not self.angles:
            raise ValueError(f"a {self.rotation} rotation has no scale: remove 'scale.rotation'")
        return self

    @property
    def angles(self) -> bool:
        """Whether the rotation is three angles, which can be scaled."""
        return self.rotation in (None, "axis_angle", "euler")
