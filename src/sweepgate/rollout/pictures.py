"""The frames of a video: the scene, beside the images that the policy was served."""

import base64
import io
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import PIL.Image

from sweepgate.contracts.images import ChannelsFirst, ReadFrame, Rescale
from sweepgate.contracts.native import Array, Conventions, Observation
from sweepgate.contracts.resolve import Resolution
from sweepgate.contracts.transform import Feature, apply

if TYPE_CHECKING:
    from PIL.ImageFont import FreeTypeFont, ImageFont

# Pixels. H.264 works in blocks of 16, and would rescale a frame of any other size.
PANEL, HEADER, FOOTER = 256, 64, 16
COLUMNS = 4
MARGIN, LINE = 6, 18
RANGES = {"0..1": (0, 1), "-1..1": (-1, 1)}
COLOURS = {"success": "#5fd38d", "failure": "#ff8a80", "completed": "white", "error": "#ffd166"}


def served_images(
    resolution: Resolution, conventions: Conventions, native: Observation
) -> dict[str, Array]:
    """Each image that the policy gets, by its key, as uint8 rows of pixels.

    Orientation, crop and channel order stay as served. Of a history, the newest frame is shown.
    """
    images = {}
    if resolution.plan.native_keys:
        for name in resolution.view.cameras:
            camera = conventions.cameras[name]
            images["/".join(camera.key)] = camera.frame(native)
    for feature in resolution.plan.features:
        if isinstance(feature.transforms[0], ReadFrame):
            images[feature.key] = _visible(feature, apply(feature.transforms, native))
    return images


def thumbnail(picture: Array, side: int) -> str:
    """A JPEG file in base64, for the report."""
    from PIL import Image

    (small := Image.fromarray(picture).convert("RGB")).thumbnail((side, side))
    small.save(file := io.BytesIO(), "JPEG", quality=80)
    return base64.b64encode(file.getvalue()).decode()


def _visible(feature: Feature, image: Array) -> Array:
    low, high = 0.0, 255.0
    for transform in feature.transforms:
        if isinstance(transform, ChannelsFirst):
            image = np.moveaxis(image, 0, -1)
        elif isinstance(transform, Rescale):
            low, high = RANGES.get(transform.range, (low, high))
        elif isinstance(transform, ReadFrame) and transform.depth:
            low, high = float(image.min()), float(image.max())
    pixels = np.atleast_3d((image - low) * (255 / (high - low or 1))).round().astype(np.uint8)
    return np.broadcast_to(pixels, (*pixels.shape[:2], 3))


def compose(
    panels: Mapping[str, Array], instruction: str, outcome: str, status: str
) -> PIL.Image.Image:
    """The first panel is the scene, which is smoothed. The others keep their pixels."""
    from PIL import ImageDraw, ImageFont, ImageOps

    columns, rows = min(len(panels), COLUMNS), -(-len(panels) // COLUMNS)
    width = max(columns, 2) * PANEL  # room for the instruction
    canvas = PIL.Image.new("RGB", (width, HEADER + rows * (PANEL + FOOTER)))
    draw, font = ImageDraw.Draw(canvas), ImageFont.load_default(13)
    draw.text((MARGIN, MARGIN), _wrap(instruction, font, width - 2 * MARGIN), "white", font)
    draw.text((MARGIN, MARGIN + 2 * LINE), outcome, COLOURS.get(outcome), font)
    draw.text((MARGIN + 4 * LINE, MARGIN + 2 * LINE), status, "silver", font)
    for number, (label, pixels) in enumerate(panels.items()):
        left = (width - columns * PANEL) // 2 + number % COLUMNS * PANEL
        top = HEADER + number // COLUMNS * (PANEL + FOOTER)
        method = PIL.Image.Resampling.NEAREST if number else PIL.Image.Resampling.BICUBIC
        image = PIL.Image.fromarray(np.ascontiguousarray(pixels))
        canvas.paste(ImageOps.pad(image, (PANEL, PANEL), method), (left, top))
        draw.text((left + MARGIN, top + PANEL), label, "silver", font)
    return canvas


def _wrap(text: str, font: "FreeTypeFont | ImageFont", width: int) -> str:
    """At most two lines."""
    lines = [""]
    for word in text.split():
        if lines[-1] and font.getlength(lines[-1] + word) > width:
            lines.append("")
        lines[-1] += f"{word} "
    return "\n".join(lines[:2])
