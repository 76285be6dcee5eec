"""HDF5 as robosuite, robomimic and LIBERO write it: `data/<episode>/{actions,states,obs/...}`."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import h5py

from sweepgate.contracts.native import Array
from sweepgate.teachers.exports.episode import (
    Episode,
    Observations,
    StoredFrames,
    as_actions,
    as_frame,
    is_frame,
    is_observed,
    is_reading,
    reading,
)

SUFFIXES = (".hdf5", ".h5")
EXPECTED = "HDF5 with data/<episode>/actions"


def find(path: Path) -> list[Path]:
    if path.is_file():
        return [path] if path.suffix.lower() in SUFFIXES or h5py.is_hdf5(path) else []
    files = (file for file in path.rglob("*") if file.suffix.lower() in SUFFIXES)
    return sorted(file for file in files if not file.name.startswith("."))


def read(path: Path) -> Iterator[Episode]:
    with _opened(path, "data") as data:
        settings = _json(data.attrs, "env_info") | _json(data.attrs, "env_args")
        rate = (settings | settings.get("env_kwargs", {})).get("control_freq")
        labels = (
            _text(settings.get("env_name", data.attrs.get("env", ""))),
            _text(_json(data.attrs, "problem_info").get("language_instruction", "")),
            PurePosixPath(_text(data.attrs.get("bddl_file_name", ""))).stem,
            path.stem.removesuffix("_demo"),
        )
        for name in sorted(data, key=lambda name: ([*map(int, re.findall(r"\d+", name))], name)):
            if isinstance(group := data[name], h5py.Group):
                steps = group.attrs.get("num_samples")
                yield Episode(
                    f"{name} of {path.name}",
                    tuple(filter(None, labels)),
                    partial(_actions, path, group.name),
                    partial(_observations, path, group.name),
                    None if steps is None else int(steps),
                    None if rate is None else float(rate),
                )


@contextmanager
def _opened(path: Path, name: str) -> Iterator[Any]:
    # Cluster file systems often cannot lock.
    with reading(path, EXPECTED), h5py.File(path, "r", locking=False) as file:
        yield file[name]


def _actions(path: Path, name: str, steps: slice) -> Array:
    with _opened(path, name) as group:
        return as_actions(group["actions"][steps])


def _observations(path: Path, name: str) -> Observations:
    with _opened(path, name) as group:
        columns = {
            f"obs/{key}": column
            for key, column in group.get("obs", {}).items()
            if isinstance(column, h5py.Dataset) and column.dtype.kind in "fiu" and is_observed(key)
        }
        states = group.get("states")  # robomimic stores an empty one where it has none
        return Observations(
            {key: column[()] for key, column in columns.items() if is_reading(column.shape[1:])},
            {
                key: StoredFrames(len(column), partial(_frame, path, column.name))
                for key, column in columns.items()
                if is_frame(column.shape[1:])
            },
            states[()] if getattr(states, "ndim", 0) == 2 and states.size else None,
        )


def _frame(path: Path, name: str, step: int) -> Array:
    with _opened(path, name) as column:
        return as_frame(column[step])


def _json(attributes: Mapping[str, Any], key: str) -> dict[str, Any]:
    return dict(json.loads(attributes.get(key, "{}")))


def _text(attribute: object) -> str:
    return attribute.decode() if isinstance(attribute, bytes) else str(attribute)
