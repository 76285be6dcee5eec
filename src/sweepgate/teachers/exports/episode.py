"""An exported episode, whatever its format. Nothing but its labels is read until it is asked."""

import io
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import PIL.Image

from sweepgate.base.errors import SweepgateError, describe
from sweepgate.contracts.native import Array

ACTION_KEYS = ("rel_actions", "action", "actions")  # beside `rel_actions`, `actions` are poses
MAX_READING_WIDTH = 512  # a wider column is an embedding or a point cloud, not the robot's state
# A column so named is not of the step that it is stored in, or is no observation.
_NOT_OBSERVED = re.compile(r"(^|[._/])(next|prev|previous|last|target|goal|actions?)($|[._/])")


@dataclass(frozen=True)
class StoredFrames:
    """One camera's frames."""

    steps: int
    frame: Callable[[int], Array]  # (height, width, 3), uint8


@dataclass(frozen=True)
class Observations:
    readings: Mapping[str, Array] = field(default_factory=dict)  # by key: (steps, n)
    films: Mapping[str, StoredFrames] = field(default_factory=dict)
    states: Array | None = None  # MuJoCo's, as (steps, n): time, then `qpos` and `qvel`


@dataclass(frozen=True)
class Episode:
    name: str
    labels: tuple[str, ...]  # whatever may name its task: an instruction, a task, a file
    actions: Callable[[slice], Array]  # of these steps, as (steps, dim)
    observations: Callable[[], Observations]
    stated_steps: int | None = None  # by the format's index
    stated_hz: float | None = None


def is_observed(key: str) -> bool:
    return not _NOT_OBSERVED.search(key.lower())


def is_reading(shape: tuple[int, ...]) -> bool:
    """Of one step's value."""
    return len(shape) == 1 and 0 < shape[0] <= MAX_READING_WIDTH


def is_frame(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and 3 in (shape[0], shape[2])


def action_key(keys: Mapping[str, object], where: object) -> str:
    for key in ACTION_KEYS:
        if key in keys:
            return key
    raise SweepgateError(
        f"{where} has no column named {' or '.join(ACTION_KEYS)}, only {', '.join(keys)}: "
        "export each step's whole action under one of those names"
    )


def as_actions(values: object) -> Array:
    actions = np.asarray(values, float)
    if actions.ndim != 2:
        raise ValueError(f"the actions have shape {actions.shape}, not (steps, dim)")
    return actions


def as_frame(values: Array) -> Array:
    """Pipelines also keep channels first, and fractions of 1."""
    frame = values if values.shape[2] == 3 else np.moveaxis(values, 0, 2)
    if frame.dtype.kind == "f" and frame.max() <= 1:
        frame = frame * 255
    return np.clip(frame, 0, 255).astype(np.uint8)


def decode_image(encoded: bytes) -> Array:
    return np.asarray(PIL.Image.open(io.BytesIO(encoded)).convert("RGB"))


@contextmanager
def reading(path: object, expected: str) -> Iterator[None]:
    """Turns what a damaged file raises into a message that names it."""
    try:
        yield
    except (OSError, EOFError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise SweepgateError(
            f"{path} should be {expected} ({describe(error)}): export or copy it again"
        ) from error
