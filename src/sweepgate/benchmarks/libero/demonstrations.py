"""Demonstrations as LIBERO's create_dataset.py saves them: one HDF5 file for each task.

That script drops the first five steps of a recording, so `states[0]` is already under way. It
stores `states[t]` from before `actions[t]`, but `obs[t]` from after it.
"""

import hashlib
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path, PurePosixPath

import h5py
import numpy as np

from sweepgate.base.digests import digest_of
from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks._mujoco import hdf5
from sweepgate.benchmarks.base import Demonstration
from sweepgate.benchmarks.libero.tasks import Task, by_name

CAMERAS = {"agentview_rgb": "agentview", "eye_in_hand_rgb": "robot0_eye_in_hand"}
SETTINGS = ("env_args", "env_info", "macros_image_convention")  # the attributes that are read


def read(path: Path, tasks: list[Task]) -> Iterator[Demonstration]:
    """The demonstrations of these tasks in a file, or in a folder of files."""
    sources = [
        chain.from_iterable([_of_file(file, task, path) for file in files])
        for task, files in _files(path, tasks).items()
    ]
    yield from hdf5.in_turn(sources)


def digest(path: Path, tasks: list[Task]) -> str:
    """Of all that `read` gives. That leaves out the frames after the first: nearly every byte."""
    digests = []
    for task, files in _files(path, tasks).items():
        for file in files:
            content = hashlib.sha256()
            with hdf5.open_data(file) as data:
                content.update(repr([data.attrs.get(key) for key in SETTINGS]).encode())
                for name, group in data.items():
                    if isinstance(group, h5py.Group):
                        content.update(f"{name}\0{group.attrs.get('model_file')}".encode())
                        for array in _arrays(group):
                            content.update(array.tobytes())
            digests.append((task.name, content.hexdigest()))
    return digest_of(digests)


def _arrays(group: h5py.Group) -> Iterator[np.ndarray]:
    rows = {"states": None, "actions": None} | {f"obs/{key}": 1 for key in CAMERAS}
    for key, count in rows.items():
        if isinstance(stored := group.get(key), h5py.Dataset) and stored.ndim:
            yield stored[:count]


def _files(path: Path, tasks: list[Task]) -> dict[Task, list[Path]]:
    found: dict[Task | None, list[Path]] = {}
    for file in hdf5.files_at(path):
        found.setdefault(_task_of(file), []).append(file)
    if wanted := {task: found[task] for task in tasks if task in found}:
        return wanted
    if others := sorted({task.suite for task in found if task is not None}):
        raise SweepgateError(
            f"teacher.source: {path} holds demonstrations of {', '.join(others)}, which the "
            "campaign does not run: add to benchmark.suites, or give other demonstrations"
        )
    raise SweepgateError(
        f"teacher.source: neither the name of {found[None][0]} nor its attribute 'bddl_file_name' "
        "is a task of LIBERO; name each file as upstream does, <task>_demo.hdf5"
    )


def _task_of(file: Path) -> Task | None:
    """The task file that the recorder names may have been renamed since, so try the file's too."""
    with hdf5.open_data(file) as data:
        recorded = PurePosixPath(_text(data.attrs.get("bddl_file_name", ""))).stem
    known = {name.lower(): task for name, task in by_name().items()}
    return known.get(recorded.lower()) or known.get(re.sub("_demo$", "", file.stem.lower()))


def _of_file(file: Path, task: Task, source: Path) -> Iterator[Demonstration]:
    hdf5.environment_of(file)
    with hdf5.open_data(file) as data:
        rows = -1 if _text(data.attrs.get("macros_image_convention", "")) == "opencv" else 1
    prefix = f"{file.relative_to(source)}:" if source.is_dir() else ""
    for recording in hdf5.recordings(file):
        yield Demonstration(
            name=prefix + recording.name,
            suite=task.suite,
            subtask=task.subtask,
            start=recording.start(task.name),
            actions=recording.actions,
            states=recording.positions(task.fixtures()),
            frames={
                camera: recording.frames[key][::rows]
                for key, camera in CAMERAS.items()
                if key in recording.frames
            },
        )


def _text(attribute: object) -> str:
    return attribute.decode() if isinstance(attribute, bytes) else str(attribute)
