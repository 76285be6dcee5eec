"""Demonstrations as LIBERO's create_dataset.py saves them: one HDF5 file for each task.

That script drops the first five steps of a recording, so `states[0]` is already under way. It
stores `states[t]` from before `actions[t]`, but `obs[t]` from after it.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

import h5py
import numpy as np

from sweepgate.base.digests import digest_of
from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks._mujoco import hdf5
from sweepgate.benchmarks.base import Demonstration
from sweepgate.benchmarks.libero.tasks import Task, by_name

CAMERAS = {"agentview_rgb": "agentview", "eye_in_hand_rgb": "robot0_eye_in_hand"}
SETTINGS = ("env_args", "env_info", "macros_image_convention")  # the attributes that are read
# The present name of an object, and the one in demonstrations from before it was renamed.
RENAMED = {"new_salad_dressing_1": "salad_dressing_1"}  # five tasks of LIBERO-90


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
    rows = {"states": None, "actions": None, **{f"obs/{key}": 1 for key in CAMERAS}}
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
    for stored in hdf5.recordings(file):
        recording = replace(stored, xml=_with_present_names(stored, task))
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


def _with_present_names(recording: hdf5.Recording, task: Task) -> str:
    """The stored model, whose objects the task will look up by name. Only names are changed."""
    model = ElementTree.fromstring(recording.xml)
    bodies = {body.get("name") for body in model.iter("body")}
    absent = [name for name in task.things() if f"{name}_main" not in bodies]
    for name in absent:
        if (old := RENAMED.get(name)) is None or f"{old}_main" not in bodies:
            raise SweepgateError(
                f"teacher.source: the model of {recording.name} has no '{name}', which the task "
                f"{task.name} has in the installed hf-libero; it is of another task than its file "
                "says, or was recorded with other task files"
            )
        for element in model.iter():
            for key, value in element.items():
                if key != "file" and value.startswith(f"{old}_"):
                    element.set(key, name + value[len(old) :])
    return ElementTree.tostring(model, encoding="unicode") if absent else recording.xml


def _text(attribute: object) -> str:
    return attribute.decode() if isinstance(attribute, bytes) else str(attribute)
