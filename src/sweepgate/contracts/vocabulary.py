"""The words of a contract: an image, a state vector, an action."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Discriminator, Field, StrictBool, Tag, model_validator

from sweepgate.base.errors import nearest
from sweepgate.base.model import Strict
from sweepgate.contracts.native import Orientation

MAX_SIDE = 2048  # pixels; four times the largest input of any preset's model
MAX_COLUMNS = 1024
MAX_HISTORY = 64  # steps; each keeps a frame in memory

Side = Annotated[int, Field(strict=True, ge=1, le=MAX_SIDE)]
FrameSize = Annotated[
    Annotated[Side, Tag("side")] | Annotated[tuple[Side, Side], Tag("pair")],
    Discriminator(lambda size: "pair" if isinstance(size, list | tuple) else "side"),
]
History = Annotated[int, Field(strict=True, ge=1, le=MAX_HISTORY)]
Key = Annotated[str, Field(min_length=1, max_length=200)]
Number = Annotated[float, Field(allow_inf_nan=False)]
Numbers = Annotated[list[Number], Field(min_length=1, max_length=MAX_COLUMNS)]
Columns = Annotated[
    list[Annotated[int, Field(strict=True, ge=0)]], Field(min_length=1, max_length=MAX_COLUMNS)
]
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
    render: FrameSize | None = None
    """What the simulator draws: a side, or [height, width]. Default: the benchmark's."""
    orientation: Orientation = "native"
    """Relative to the array that the simulator returns."""
    jpeg: Annotated[int, Field(strict=True, ge=1, le=100)] | None = None
    """The quality of a JPEG round trip. TensorFlow's default is 95."""
    size: FrameSize | None = None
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


class Edit(Strict):
    """Changes to a part's numbers, made in the order of these keys."""

    columns: Columns | None = None
    """Take the part's columns in this order, counted from 0. A state may leave some out."""
    negate: StrictBool | Columns = False
    """`true`, or which of the columns that were taken."""
    scale: Number | Numbers | None = None
    """Multiply by this: one number, or one for each column."""
    offset: Number | Numbers | None = None
    """Add this: one number, or one for each column."""
    turn: Number | None = None
    """Turn the first two columns, as x and y, by so many degrees about z."""


class EditedPart(Edit):
    """Any key of the observation, or a part of one arm, as a part of a state vector."""

    key: Key | None = None
    """One of the simulator's own keys; a nested one as in `robot/joints`."""
    part: PlainPart | None = None
    """In the place of `key`."""
    arm: Key | None = None
    """Whose `part`, if the robot has several arms."""

    @model_validator(mode="after")
    def _one_of(self) -> "EditedPart":
        if (self.key is None) == (self.part is None):
            raise ValueError("give one of 'key', 'part' and 'eef_rotation'")
        if self.key and self.arm:
            raise ValueError("'arm' has no effect on 'key': remove it")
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
    arm: Key | None = None
    """Whose, if the robot has several arms."""

    @model_validator(mode="after")
    def _applies(self) -> "RotationPart":
        if self.sign != "native" and self.eef_rotation not in ("quaternion", "axis_angle"):
            raise ValueError(f"'sign' has no effect on {self.eef_rotation}: remove it")
        if self.order != "xyzw" and self.eef_rotation != "quaternion":
            raise ValueError(f"'order' has no effect on {self.eef_rotation}: remove it")
        return self


def _part(value: Any) -> Any:
    """Choose the side of the union here, so that a mistake gives one error and not two."""
    if isinstance(value, RotationPart | EditedPart):
        return value
    if isinstance(value, dict):
        edited = not value.keys().isdisjoint(EditedPart.model_fields.keys() - {"arm"})
        kind = EditedPart if edited and "eef_rotation" not in value else RotationPart
        return kind.model_validate(value)
    if value == "eef_rotation":
        raise ValueError("eef_rotation needs a format, as in {eef_rotation: axis_angle}")
    if value not in get_args(PlainPart):
        valid = [*get_args(PlainPart), "eef_rotation"]
        raise ValueError(
            f"unknown part {value!r}: {nearest(value, valid)}. For one of the simulator's own "
            f"keys, write {{key: {value}}}"
        )
    return value


Part = Annotated[PlainPart | RotationPart | EditedPart, BeforeValidator(_part)]


class Vector(Edit):
    """Parts of the robot's state, end to end, and then edited. A bare list stands for `parts`."""

    parts: Annotated[list[Part], Field(min_length=1, max_length=32)]
    """`eef_position`, `gripper_joints`, `joints`, `{eef_rotation: FORMAT}`, `{key: NAME}` or
    `{part: NAME}`, in order."""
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


class Arm(Strict):
    """The conventions of one arm. Each key that is given takes the place of `action`'s."""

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


class Action(Arm):
    """The policy's output: in each row, the parts of the benchmark's action."""

    keys: Annotated[list[Key], Field(min_length=1, max_length=32)] | None = None
    """If the policy answers with a mapping: the entries that make up a row, in order."""
    mode: Literal["relative", "absolute"] | None = None
    """Displacements or targets. Default: as the benchmark reads the output."""
    layout: Annotated[list[Key], Field(min_length=1, max_length=32)] | None = None
    """The names of the parts, in the policy's order. Default: the simulator's."""
    parts: dict[Key, Edit] = {}
    """By the part's name, such as `rotation` or `left.joints`. They come before all else."""
    arms: dict[Key, Arm] = {}
    """By the arm's name, where the arms' conventions differ."""
    skip: Annotated[int, Field(strict=True, ge=0)] = 0
    """Drop so many steps from the start of each chunk, for a policy that also predicts the past."""
    execute: Annotated[int, Field(strict=True, ge=1)] | None = None
    """The most steps of a chunk that run before the policy is asked again. Default: all."""

    def of_arm(self, name: str) -> "Action":
        own = self.arms.get(name, Arm()).model_dump(exclude_defaults=True)
        if not own:
            return self
        shared = self.model_dump(exclude={"arms", *["order"] * ("rotation" in own)})
        return Action(**shared | own)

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
        for name in self.arms:
            self.of_arm(name)
        return self

    @property
    def angles(self) -> bool:
        """Whether the rotation is three angles, which can be scaled."""
        return self.rotation in (None, "axis_angle", "euler")
