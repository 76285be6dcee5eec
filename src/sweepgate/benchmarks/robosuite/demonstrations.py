"""Demonstrations as robosuite's recorder and robomimic save them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.benchmarks._mujoco import hdf5
from sweepgate.benchmarks.base import Demonstration, Subtask
from sweepgate.benchmarks.robosuite.tasks import TASKS


def read(path: Path, suites: list[str]) -> Iterator[Demonstration]:
    """The demonstrations of these suites in a file, or in a folder of files."""
    files: dict[str, list[Iterator[Demonstration]]] = {}
    for file in hdf5.files_at(path):
        suite = str(hdf5.environment_of(file)["env_name"])
        prefix = f"{file.relative_to(path)}:" if path.is_dir() else ""
        files.setdefault(suite, []).append(_of_file(file, suite, prefix))
    wanted = [chain(*files[suite]) for suite in suites if suite in files]
    if not wanted:
        unknown = next((suite for suite in files if suite not in TASKS), None)
        advice = (
            "add it to benchmark.suites"
            if unknown is None
            else f"'{unknown}' is no suite; {nearest(unknown, TASKS)}"
        )
        raise SweepgateError(
            f"teacher.source: {path} holds demonstrations of {', '.join(files)}, and the "
            f"campaign runs {', '.join(suites)}: {advice}"
        )
    yield from hdf5.in_turn(wanted)


def _of_file(file: Path, suite: str, prefix: str) -> Iterator[Demonstration]:
    task = TASKS[suite]
    for recording in hdf5.recordings(file):
        yield Demonstration(
            name=prefix + recording.name,
            suite=suite,
            subtask=Subtask(suite, task.instruction),
            start=recording.start(suite),
            actions=recording.actions,
            states=recording.positions(task.fixtures),
            frames={
                key[: -len("_image")]: frame
                for key, frame in recording.frames.items()
                if key.endswith("_image")
            },
        )
