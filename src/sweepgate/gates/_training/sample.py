"""A sample of the data that the campaign names."""

from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import locate
from sweepgate.contracts.native import Array
from sweepgate.gates._training.shipped import Statistics
from sweepgate.gates._training.starts import recorded
from sweepgate.gates.context import Context
from sweepgate.rollout.workers import heartbeat
from sweepgate.teachers.exports import find_export

LABELLED, READ = 300, 12  # episodes whose labels are read, and whose observations


@dataclass
class Sample:
    statistics: list[Statistics] = field(default_factory=list)  # of the task's episodes
    frames: dict[str, list[Array]] = field(default_factory=dict)  # their first, by key or camera
    instructions: list[str] = field(default_factory=list)


def data_path(context: Context) -> str | None:
    teacher = context.campaign.teacher
    if teacher and teacher.export and teacher.export.path:
        return teacher.export.path
    return teacher.source if teacher and teacher.source != "scripted" else None


def sample_of(context: Context, task: str, instruction: str) -> Sample:
    """Observations count only where they are known to be of this task."""
    sample, readings = Sample(), dict[str, list[Array]]()
    for demonstration in (each for each in recorded(context) if each.subtask.task == task):
        for camera, frame in demonstration.frames.items():
            sample.frames.setdefault(camera, []).extend([frame] * (frame.shape[2:] == (3,)))
    if (path := data_path(context)) is None:
        return sample
    alone = len({t.task for s in context.benchmark.sequences() for t in s.subtasks}) == 1
    films, read = dict[str, list[Array]](), 0
    try:
        for episode in islice(
            find_export(locate(path, "teacher"), context.benchmark).episodes(), LABELLED
        ):
            heartbeat()
            sample.instructions += [label for label in episode.labels if " " in label.strip()]
            labels = {label.casefold() for label in episode.labels}
            if read < READ and (alone or labels & {task.casefold(), instruction.casefold()}):
                observations, read = episode.observations(), read + 1
                for key, values in observations.readings.items():
                    readings.setdefault(key, []).append(values)
                for key, film in observations.films.items():
                    films.setdefault(key, []).extend([film.frame(0)] if film.steps else [])
    except SweepgateError:  # in a layout of the benchmark's own; damage is for `dataset` to tell
        return sample
    sample.frames = {key: own for key, own in (films | sample.frames).items() if own}
    sample.statistics = [
        Statistics.of(key, np.concatenate(own), "the training data")
        for key, own in readings.items()
        if len({values.shape[1:] for values in own}) == 1
    ]
    return sample
