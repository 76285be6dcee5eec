"""Is the training data consistent with itself and with the simulator?

The data is `teacher.export.path` or, without one, the demonstrations of `teacher.source`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import locate
from sweepgate.benchmarks.base import Demonstration
from sweepgate.campaign.model import TeacherSettings
from sweepgate.gates import inputs, needs
from sweepgate.gates._dataset import endings, lengths, motion, pictures, tasks, timing
from sweepgate.gates._dataset.survey import Sampled, Survey, survey
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding, fault
from sweepgate.gates.gate import Gate
from sweepgate.rollout.replay import replay
from sweepgate.run.run import Run
from sweepgate.teachers.exports import Export, find_export
from sweepgate.teachers.sample import teacher_tasks

OWN_EPISODES = 4  # replayed from the export's own states, where no source has them


def check(context: Context) -> Iterator[Finding]:
    teacher, benchmark = context.campaign.teacher, context.benchmark
    data = teacher and _data(context, teacher)
    assert teacher and isinstance(data, Export)
    found, own = _survey(context, teacher, data)
    wanted, is_export = (
        teacher_tasks(teacher, benchmark),
        bool(teacher.export and teacher.export.path),
    )
    if not found.episodes:
        yield fault(
            "The training data is empty.",
            f"{data.path} holds no episode",
            "export the data again",
        )
        return
    taught = [episode.subtask.task for episode in (*own, *context.episodes)]
    yield from tasks.judge(found, wanted, taught, is_export)
    yield lengths.judge(found.sample)
    yield from _endings(context, teacher, data, own)
    yield from _timing(context, found.sample)
    if _cameras(context, found.sample):
        message = "the frames are checked with the sweep's resources"
        yield Finding("skipped", message, waits="renderer")
    elif any(each.observations.films for each in found.sample):
        yield Finding("skipped", "the frames were not checked, since the campaign renders nothing")


def check_drawing(context: Context) -> Iterator[Finding]:
    teacher = context.campaign.teacher
    data = teacher and _data(context, teacher)
    assert teacher and isinstance(data, Export), "`check` has found frames"
    sample = _survey(context, teacher, data)[0].sample
    compared = pictures.measure(context.runner, sample, _cameras(context, sample))
    yield pictures.judge_colours(compared, context.campaign.channel_orders)
    yield from pictures.judge_lag(compared, context.benchmark.data_habits)


def _survey(
    context: Context, teacher: TeacherSettings, data: Export
) -> tuple[Survey, list[Demonstration]]:
    """And the episodes that can be replayed from the export's own states."""
    benchmark = context.benchmark
    own = (
        _restorable(context, data, teacher_tasks(teacher, benchmark))
        if teacher.source == "scripted"
        else []
    )
    subtasks = {subtask for sequence in benchmark.sequences() for subtask in sequence.subtasks}
    space = benchmark.conventions.actions
    try:
        return survey(data.episodes(), subtasks, own or context.episodes, space), own
    except SweepgateError:
        if (
            (teacher.export and teacher.export.path)
            or data.format != "HDF5"
            or not context.episodes
        ):
            raise
        # The benchmark has read these files, so they are HDF5 in a layout of its own.
        return survey(replace(data, format=None).episodes(), subtasks, context.episodes, space), own


def _declared_data(context: Context) -> str | None:
    if (teacher := context.campaign.teacher) and _data(context, teacher):
        return None
    return "there is no data to check; give it as `teacher.export.path` or `teacher.source`"


def _channel_orders(run: Run, checkpoint: str) -> object:
    return sorted(run.campaign.channel_orders or {"rgb"})


def _data(context: Context, teacher: TeacherSettings) -> Export | None:
    if teacher.export and teacher.export.path:
        return find_export(locate(teacher.export.path, "teacher.export.path"), context.benchmark)
    if teacher.source != "scripted":
        return find_export(locate(teacher.source, "teacher.source"), context.benchmark)
    return None


def _restorable(context: Context, data: Export, wanted: Sequence[str]) -> list[Demonstration]:
    if data.is_stateless:
        return []
    try:
        first = list(islice(context.benchmark.demonstrations(data.path), OWN_EPISODES))
    except SweepgateError:  # an export need not keep what a replay needs
        return []
    return [episode for episode in first if episode.subtask.task in wanted]


def _endings(
    context: Context, teacher: TeacherSettings, data: Export, own: Sequence[Demonstration]
) -> Iterator[Finding]:
    """What an export cuts from the teacher's episodes is for `export_horizon` to measure."""
    if own:
        replays = [replay(context.replayer, e.start, e.subtask, e.actions) for e in own]
        yield from endings.judge(endings.measure(context.runner, own, replays), True)
    elif teacher.source != "scripted" and context.episodes:
        # An episode that succeeds on the stock simulator is whole, whatever our path makes of it.
        bare = context.replays if needs.bare_replay(context) else context.bare_replays
        replays = [
            replace(ours, completion=ours.completion or other.completion)
            for ours, other in zip(context.replays, bare, strict=True)
        ]
        yield from endings.judge(
            endings.measure(context.replayer, context.episodes, replays), False
        )
    else:
        message = (
            f"{data.path.name} keeps no simulator states that can be restored, so whether its "
            "episodes reach their goal shows only in `export_horizon`, and only if teacher.source "
            "is the data that it was made from"
        )
        yield Finding("skipped", message)


def _timing(context: Context, sample: Sequence[Sampled]) -> Iterator[Finding]:
    benchmark = context.benchmark
    moved = motion.measure(context.runner, sample)
    stated = sorted({each.episode.stated_hz for each in sample if each.episode.stated_hz})
    yield from timing.judge_rate(
        benchmark.conventions.control_hz,
        stated,
        timing.clock_rate(sample),
        moved,
        benchmark.data_habits,
    )
    yield timing.judge_lag(moved, benchmark.data_habits)


def _cameras(context: Context, sample: Sequence[Sampled]) -> list[str]:
    """Those of ours that the stored frames may be from."""
    keys = {key for each in sample for key in each.observations.films}
    conventions, asked = context.benchmark.conventions, context.campaign.benchmark.cameras
    if not keys or asked == []:
        return []
    return [
        name
        for name, camera in conventions.cameras.items()
        if name in (asked or conventions.default_cameras)
        or any(name in key for key in keys)
        or (camera.on_wrist and len(keys) > 1)
    ]


DATA = (inputs.teacher, inputs.export, inputs.cameras)
GATE = Gate(
    "dataset", "campaign", check, inputs=DATA, needs=(needs.declared_teacher, _declared_data)
)
DRAWING = Gate("dataset", "campaign", check_drawing, inputs=(*DATA, _channel_orders), draws=True)
