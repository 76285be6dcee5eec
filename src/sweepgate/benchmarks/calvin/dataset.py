"""The CALVIN data set. It has a file for each of millions of frames, so it is never listed."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np

from sweepgate.base.digests import digest_of, digest_path
from sweepgate.base.documents import read_yaml
from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.pickles import load_pickled_npy
from sweepgate.benchmarks.base import Demonstration, Subtask
from sweepgate.benchmarks.calvin import scenes
from sweepgate.benchmarks.calvin.stock import CAMERAS
from sweepgate.benchmarks.calvin.symbols import TASKS
from sweepgate.contracts.native import Array

ANNOTATIONS = "lang_annotations/auto_lang_ann.npy"
SCENE_INFO = "scene_info.npy"
CONFIG = ".hydra/merged_config.yaml"
RECORDINGS = "ep_start_end_ids.npy"
SIZES = {
    "rel_actions": 7,
    "actions": 7,
    "robot_obs": scenes.ROBOT_OBS_SIZE,
    "scene_obs": scenes.SCENE_OBS_SIZE,
}


@dataclass(frozen=True)
class Annotation:
    subtask: Subtask
    frames: range


def read_demonstrations(path: Path) -> Iterator[Demonstration]:
    """One for each language annotation, the tasks in turn."""
    folder = _split_folder(path)
    by_task = defaultdict(list)
    for annotation in read_annotations(folder):
        by_task[annotation.subtask.task].append(annotation)
    ranges = _scene_ranges(folder)
    for annotation in filter(None, chain.from_iterable(zip_longest(*by_task.values()))):
        first = annotation.frames[0]
        suite = next((name for name, frames in ranges.items() if first in frames), None)
        if suite is None:
            raise SweepgateError(
                f"{folder / SCENE_INFO} gives no scene for frame {first}: early downloads have a "
                "wrong file, and CALVIN's README links the right one"
            )
        yield _demonstration(folder, annotation, suite)


def digest_dataset(path: Path) -> str:
    """Of the index files, and of the file sizes of a hundred or so annotated frames."""
    folder = _split_folder(path)
    files = [folder / name for name in (ANNOTATIONS, SCENE_INFO, CONFIG, RECORDINGS)]
    listed = read_annotations(folder)
    frames = [frame_file(folder, a.frames[0]) for a in listed[:: len(listed) // 100 + 1]]
    return digest_of(
        [digest_path(file) for file in files if file.is_file()],
        [frame.stat().st_size for frame in frames if frame.is_file()],
    )


def splits(path: Path) -> list[Path]:
    """The folders of frames at `path`, the one for training first."""
    folders = path, path / "training", path / "validation"
    return [folder for folder in folders if (folder / ANNOTATIONS).is_file()]


def _split_folder(path: Path) -> Path:
    if found := splits(path):
        return found[0]
    raise SweepgateError(
        f"{path} has no {ANNOTATIONS}, in itself or in training/ or validation/, so it is not a "
        "CALVIN data set: name a folder such as task_D_D or task_D_D/validation"
    )


def read_annotations(folder: Path) -> list[Annotation]:
    path = folder / ANNOTATIONS
    stored = load_pickled_npy(path)
    try:
        columns = stored["language"]["task"], stored["language"]["ann"], stored["info"]["indx"]
        listed = [
            Annotation(Subtask(str(task), str(text)), range(int(first), int(last) + 1))
            for task, text, (first, last) in zip(*columns)
        ]
    except (LookupError, TypeError, ValueError) as error:
        raise SweepgateError(
            f"{path} should hold language.task, language.ann and info.indx, of one length "
            f"({error!r})"
        ) from error
    for annotation in listed:
        if (task := annotation.subtask.task) not in TASKS:
            raise SweepgateError(f"{path}: the task '{task}' is unknown; {nearest(task, TASKS)}")
        if not annotation.frames:
            raise SweepgateError(f"{path}: an annotation of {task} ends before it starts")
    return listed


def _scene_ranges(folder: Path) -> dict[str, range]:
    """Suite: its frames. For a single scene the recording's config decides, since a validation
    folder may have no scene_info.npy and early downloads have a wrong one."""
    ranges = {}
    if (path := folder / SCENE_INFO).is_file():
        try:
            for name, (first, last) in load_pickled_npy(path).items():
                ranges[_suite(name, path)] = range(int(first), int(last) + 1)
        except (AttributeError, TypeError, ValueError) as error:
            raise SweepgateError(f"{path} should map scenes to [first, last] frames") from error
    if len(ranges) <= 1 and (path := folder / CONFIG).is_file():
        config = read_yaml(path)
        return {_suite(config.get("scene") if isinstance(config, dict) else "", path): range(2**62)}
    if not ranges:
        raise SweepgateError(f"{folder} has neither {SCENE_INFO} nor {CONFIG} to name its scene")
    return ranges


def _suite(description: object, path: Path) -> str:
    if match := re.search(r"calvin_(?:scene|table)_([A-D])", str(description)):
        return match[1]
    raise SweepgateError(f"{path} names none of CALVIN's scenes A to D")


def frame_file(folder: Path, number: int) -> Path:
    return folder / f"episode_{number:07d}.npz"


def _frame(folder: Path, number: int, pictures: bool) -> dict[str, Array]:
    path = frame_file(folder, number)
    try:
        with np.load(path) as stored:
            frame = {key: stored[key].astype(float).reshape(size) for key, size in SIZES.items()}
            cameras = [name for name in CAMERAS if pictures and f"rgb_{name}" in stored]
            return {**frame, **{name: stored[f"rgb_{name}"] for name in cameras}}
    except (OSError, EOFError, KeyError, TypeError, ValueError, BadZipFile, ZlibError) as error:
        raise SweepgateError(
            f"{path} is annotated but is not a CALVIN frame ({error}): unpack the data set again"
        ) from error


def _demonstration(folder: Path, annotation: Annotation, suite: str) -> Demonstration:
    numbers = annotation.frames
    frames = [_frame(folder, number, pictures=number == numbers[0]) for number in numbers]
    first = frames[0]
    return Demonstration(
        name=f"frames {numbers[0]}-{numbers[-1]}",
        suite=suite,
        subtask=annotation.subtask,
        start={
            "scene": np.array(suite),
            "robot_obs": first["robot_obs"],
            "scene_obs": first["scene_obs"],
            "button_on": np.array(bool(first["scene_obs"][scenes.LED])),
        },
        actions=np.array([frame["rel_actions"] for frame in frames]),
        states=np.array([scenes.state_of(f["robot_obs"], f["scene_obs"]).flat for f in frames]),
        absolute_actions=np.array([frame["actions"] for frame in frames]),
        frames={name: first[name] for name in CAMERAS if name in first},
    )
