"""CALVIN's data set, with a file for each frame. An episode is a language annotation's frames."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np

from sweepgate.base.documents import read_yaml
from sweepgate.benchmarks.calvin import dataset
from sweepgate.benchmarks.calvin.stock import CAMERAS
from sweepgate.contracts.native import Array
from sweepgate.teachers.exports.episode import (
    Episode,
    Observations,
    StoredFrames,
    as_actions,
    reading,
)

EXPECTED = "a CALVIN frame"


def find(path: Path) -> list[Path]:
    return dataset.splits(path)[:1]


def read(folder: Path) -> Iterator[Episode]:
    rate = _stated_rate(folder / dataset.CONFIG)
    for annotation in dataset.read_annotations(folder):
        frames = annotation.frames
        yield Episode(
            f"frames {frames[0]}-{frames[-1]}",
            (annotation.subtask.task,),
            partial(_actions, folder, frames),
            partial(_observations, folder, frames),
            len(frames),
            rate,
        )


def _stated_rate(path: Path) -> float | None:
    if not path.is_file():
        return None
    with reading(path, "the config of a CALVIN recording"):
        rate = read_yaml(path).get("env", {}).get("control_freq")
    return float(rate) if isinstance(rate, int | float) else None  # it may be a ${reference}


def _actions(folder: Path, frames: range, steps: slice) -> Array:
    with reading(folder, "a CALVIN data set"):
        return as_actions(
            [_value(folder, frames, "rel_actions", n) for n in range(len(frames))[steps]]
        )


def _observations(folder: Path, frames: range) -> Observations:
    robot = np.array([_value(folder, frames, "robot_obs", step) for step in range(len(frames))])
    with np.load(dataset.frame_file(folder, frames[0])) as first:
        keys = [key for name in CAMERAS if (key := f"rgb_{name}") in first]
    films = {key: StoredFrames(len(frames), partial(_value, folder, frames, key)) for key in keys}
    return Observations({"robot_obs": robot}, films)


def _value(folder: Path, frames: range, key: str, step: int) -> Array:
    """One member of a frame's archive; the others stay compressed."""
    with reading(path := dataset.frame_file(folder, frames[step]), EXPECTED):
        try:
            with np.load(path) as stored:
                return np.asarray(stored[key])
        except (BadZipFile, ZlibError) as error:
            raise ValueError(error) from error
