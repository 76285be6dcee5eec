"""The transforms of a frame."""

import io
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import PIL.Image

from sweepgate.contracts.native import Array, Camera, Observation, Orientation, Size, shape_of
from sweepgate.contracts.transform import Transform
from sweepgate.contracts.vocabulary import Filter, Image, Range

# The steps with which rows and columns are read.
STRIDES: dict[Orientation, tuple[int, int]] = {
    "native": (1, 1),
    "flip_vertical": (-1, 1),
    "flip_horizontal": (1, -1),
    "rot180": (-1, -1),
}


@dataclass(frozen=True)
class ReadFrame:
    camera: str
    path: tuple[str, ...]
    size: Size
    depth: bool = False

    def __call__(self, observation: Observation) -> Array:
        value: Any = observation
        for key in self.path:
            value = value[key]
        return value

    def __str__(self) -> str:
        return f"{'depth of ' * self.depth}camera {self.camera} rendered at {in_words(self.size)}"


@dataclass(frozen=True)
class Turn:
    orientation: Orientation

    def __call__(self, frame: Array) -> Array:
        rows, columns = STRIDES[self.orientation]
        return frame[::rows, ::columns]

    def __str__(self) -> str:
        return self.orientation


@dataclass(frozen=True)
class Jpeg:
    quality: int

    def __call__(self, frame: Array) -> Array:
        encoded = io.BytesIO()
        PIL.Image.fromarray(frame).save(encoded, "JPEG", quality=self.quality)
        return np.asarray(PIL.Image.open(encoded))

    def __str__(self) -> str:
        return f"JPEG round trip at quality {self.quality}"


@dataclass(frozen=True)
class Resize:
    height: int
    width: int
    filter: Filter
    pad: bool = False

    def __call__(self, frame: Array) -> Array:
        height, width = self.height, self.width
        if self.pad:  # rounded down as openpi does, whose bytes this must give
            ratio = max(frame.shape[0] / height, frame.shape[1] / width)
            height, width = (max(1, int(side / ratio)) for side in frame.shape[:2])
        resample = PIL.Image.Resampling[self.filter.upper()]
        resized = PIL.Image.fromarray(frame).resize((width, height), resample)
        top, left = (self.height - height) // 2, (self.width - width) // 2
        canvas = np.zeros((self.height, self.width, 3), np.uint8)
        canvas[top : top + height, left : left + width] = np.asarray(resized)
        return canvas

    def __str__(self) -> str:
        return f"{'padded ' * self.pad}{self.filter} resize to {self.height}x{self.width}"


@dataclass(frozen=True)
class ResizeDepth:
    """Blending depths across an edge would invent a surface, so the nearest pixel is taken."""

    height: int
    width: int

    def __call__(self, depth: Array) -> Array:
        for axis, side in enumerate((self.height, self.width)):
            centres = (np.arange(side) + 0.5) * depth.shape[axis] / side
            depth = depth.take(centres.astype(int), axis)
        return depth

    def __str__(self) -> str:
        return f"nearest resize to {self.height}x{self.width}"


@dataclass(frozen=True)
class Crop:
    """Samples the centre bilinearly on the grid of TensorFlow's `crop_and_resize`."""

    area: float

    def __call__(self, frame: Array) -> Array:
        margin = (1 - math.sqrt(self.area)) / 2
        values = frame.astype(np.float32)
        for axis in (1, 0):
            last = frame.shape[axis] - 1
            at = np.linspace(margin * last, (1 - margin) * last, last + 1, dtype=np.float32)
            below = values.take(np.floor(at).astype(int), axis)
            above = values.take(np.ceil(at).astype(int), axis)
            values = below + (above - below) * np.expand_dims(at % 1, (1 - axis, 2))
        # TensorFlow returns to uint8 by scaling 0..1 to 255.5 and truncating.
        return (values * np.float32(255.5 / 255)).astype(np.uint8)

    def __str__(self) -> str:
        return f"centre crop to {self.area * 100:g}% of the area"


@dataclass(frozen=True)
class Bgr:
    def __call__(self, frame: Array) -> Array:
        return frame[..., ::-1]

    def __str__(self) -> str:
        return "channels to bgr"


@dataclass(frozen=True)
class Rescale:
    range: Range

    def __call__(self, frame: Array) -> Array:
        if self.range == "uint8":
            return frame
        values = frame.astype(np.float32)
        if self.range == "0..255":
            return values
        return values / 255 if self.range == "0..1" else values / 255 * 2 - 1

    def __str__(self) -> str:
        return f"range {self.range}"


@dataclass(frozen=True)
class ChannelsFirst:
    def __call__(self, frame: Array) -> Array:
        return np.moveaxis(frame, -1, -3)

    def __str__(self) -> str:
        return "layout chw"


def in_words(size: Size) -> str:
    return str(size) if isinstance(size, int) else "{}x{}".format(*size)


def rendered_size(image: Image, camera: Camera) -> Size:
    """A square's is one number, as an adapter that draws only squares expects."""
    height, width = shape_of(image.render or camera.size)
    return height if height == width else (height, width)


def served_size(image: Image, camera: Camera) -> tuple[int, int]:
    return shape_of(image.size or rendered_size(image, camera))


def image_transforms(image: Image, camera: Camera) -> tuple[Transform, ...]:
    rendered = rendered_size(image, camera)
    path = camera.depth_key if image.depth else camera.key
    assert path is not None, "resolve refuses depth from a camera without it"
    steps: list[Transform] = [ReadFrame(image.camera, path, rendered, image.depth)]
    if image.orientation != "native":
        steps.append(Turn(image.orientation))
    if image.jpeg:
        steps.append(Jpeg(image.jpeg))
    if (size := served_size(image, camera)) != shape_of(rendered):
        pad = image.fit == "pad"
        steps.append(ResizeDepth(*size) if image.depth else Resize(*size, image.filter, pad))
    if image.crop:
        steps.append(Crop(image.crop))
    if image.channels == "bgr":
        steps.append(Bgr())
    if image.range != "uint8":
        steps.append(Rescale(image.range))
    if image.layout == "chw":
        steps.append(ChannelsFirst())
    return tuple(steps)
