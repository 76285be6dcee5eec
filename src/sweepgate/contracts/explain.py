"""Which single transform of the vocabulary turns one array into another."""

from collections.abc import Iterator
from itertools import permutations
from typing import get_args

import numpy as np
import scipy

from sweepgate.contracts import images, rotations
from sweepgate.contracts.native import Array
from sweepgate.contracts.neighbours import USUAL_CROP
from sweepgate.contracts.transform import Transform
from sweepgate.contracts.vocabulary import Filter, Format

# Harnesses compute in float32 and by other formulas. This is above their rounding, and far below
# one grey level (1/255) or any convention.
TOLERANCE = 1e-5
MAX_STATE_WIDTH = 256  # a longer vector is no robot's state, and the search is over its slices
QUARTER_TURNS = {
    "frame hand to grip_site (-90° about z)": -90,
    "frame grip_site to hand (+90° about z)": 90,
}


def explain(ours: Array, theirs: Array) -> str | None:
    """The transform in words, only if applying it to `ours` does give `theirs`."""
    if not {ours.dtype.kind, theirs.dtype.kind} <= set("iuf") or not ours.size or not theirs.size:
        return None
    if _close(ours, theirs):
        return "rounding" if ours.dtype == theirs.dtype else f"cast to {theirs.dtype}"
    if ours.shape != theirs.shape and _close(ours.squeeze(), theirs.squeeze()):
        return "axes of length 1, as of a batch or a history"
    if ours.ndim > 1:
        return next(_frame_causes(ours, theirs), None)
    if ours.shape == theirs.shape and ours.ndim == 1 and ours.size <= MAX_STATE_WIDTH:
        return next(_state_causes(ours.astype(float), theirs.astype(float)), None)
    return None


def _close(ours: Array, theirs: Array) -> bool:
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=0, atol=TOLERANCE)


def _frame_causes(ours: Array, theirs: Array) -> Iterator[str]:
    if ours.ndim > 2:
        for layout, axis, place in ("chw", -1, -3), ("hwc", -3, -1):
            if _close(np.moveaxis(ours, axis, place), theirs):
                yield f"layout {layout}"
    if ours.ndim != theirs.ndim:
        return
    if ours.ndim > 2 and ours.shape[-3] == theirs.shape[-3] == 3 != ours.shape[-1]:
        ours, theirs = np.moveaxis(ours, -3, -1), np.moveaxis(theirs, -3, -1)
    if ours.ndim > 3:  # a history or a batch: its last frame stands for it
        ours, theirs = (frames.reshape(-1, *frames.shape[-3:])[-1] for frames in (ours, theirs))
        if _close(ours, theirs):
            return
    candidates: list[Transform] = [images.Turn(name) for name in images.STRIDES]
    colour = ours.ndim == 3 and ours.shape[2] == theirs.shape[2] == 3
    if colour:
        candidates.append(images.Bgr())
    if colour and ours.dtype == theirs.dtype == np.uint8:
        candidates.append(images.Crop(USUAL_CROP))
        height, width, _ = theirs.shape
        candidates += [images.Resize(height, width, name) for name in get_args(Filter)]
    yield from (str(each) for each in candidates if _close(each(ours), theirs))
    spans = {"uint8": (0, 255), "0..1": (0, 1), "-1..1": (-1, 1)}
    for source, target in permutations(spans, 2):
        (low, high), (their_low, their_high) = spans[source], spans[target]
        if _close(
            (ours.astype(float) - low) / (high - low),
            (theirs.astype(float) - their_low) / (their_high - their_low),
        ):
            yield f"range {source} to {target}"


def _state_causes(ours: Array, theirs: Array) -> Iterator[str]:
    if not np.isfinite([ours, theirs]).all():
        return
    differing = np.flatnonzero(np.abs(ours - theirs) > TOLERANCE)
    # Wide formats first: three elements of a negated quaternion could pass for a vector.
    for width in sorted(set(rotations.WIDTHS.values()), reverse=True):
        for start in range(max(0, differing[-1] + 1 - width), differing[0] + 1):
            if start + width <= len(ours):
                where = slice(start, start + width)
                for cause in _rotation_causes(ours[where], theirs[where]):
                    yield f"{cause}, in elements {start} to {start + width - 1}"


def _rotation_causes(ours: Array, theirs: Array) -> Iterator[str]:
    formats = [name for name, width in rotations.WIDTHS.items() if width == len(ours)]
    left, right = (_readings(values, formats) for values in (ours, theirs))
    for our_format, our in left.items():
        for their_format, their in right.items():
            same = our.approx_equal(their, atol=TOLERANCE)
            if our_format != their_format:
                if same:
                    yield f"rotation from {our_format} to {their_format}"
            elif same and our_format in ("xyzw", "axis_angle"):
                branch = " (the other axis-angle branch)" if our_format == "axis_angle" else ""
                yield f"the other quaternion sign{branch}"
            else:
                for name, angle in QUARTER_TURNS.items():
                    turn = scipy.spatial.transform.Rotation.from_euler("z", angle, degrees=True)
                    if (our * turn).approx_equal(their, atol=TOLERANCE):
                        yield f"{name} as {our_format}"


def _readings(
    values: Array, formats: list[Format]
) -> dict[str, "scipy.spatial.transform.Rotation"]:
    """The rotation under each format in which these numbers are one exactly."""
    found: dict[str, scipy.spatial.transform.Rotation] = {}
    for format in formats:
        for order in ("xyzw", "wxyz") if format == "quaternion" else ("xyzw",):
            try:
                rotation = rotations.decode(values, format, order)
            except ValueError:
                continue
            if len(values) == 3 or _close(
                rotations.encode(rotation.as_quat(), format, order), values
            ):
                found[order if format == "quaternion" else format] = rotation
    return found
