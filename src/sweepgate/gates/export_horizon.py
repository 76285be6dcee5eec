"""Does the export keep the part of each teacher episode in which the task gets done?"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from statistics import mean

import numpy as np

from sweepgate.base.files import locate
from sweepgate.campaign.model import Export
from sweepgate.contracts.native import Array
from sweepgate.gates import inputs, needs
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding, fault, untested, warning
from sweepgate.gates.gate import Gate
from sweepgate.rollout.replay import replay
from sweepgate.rollout.workers import heartbeat
from sweepgate.teachers.coverage import Originals, coverage
from sweepgate.teachers.exports import find_export
from sweepgate.teachers.exports.episode import Episode


@dataclass(frozen=True)
class Measured:
    """One episode. Steps count from 1."""

    episode: str
    length: int
    onset: int | None
    completion: int | None  # None: it fails even at full length
    kept: int
    last_kept: int
    succeeds_as_exported: bool

    @property
    def lost(self) -> bool:
        return self.completion is not None and not self.succeeds_as_exported


def check(context: Context) -> Iterator[Finding]:
    teacher = context.campaign.teacher
    assert teacher and teacher.export
    masks = _kept_steps(context, teacher.export)
    for task, numbers in context.by_task.items():
        yield judge(task, [measure(context, n, masks[n]) for n in numbers if masks[n].any()])


def _export(context: Context) -> str | None:
    if context.campaign.teacher and context.campaign.teacher.export:
        return None
    return "no export is declared; add `teacher.export` with a `horizon` or a `path`"


def _kept_steps(context: Context, export: Export) -> list[Array]:
    if export.path is not None:
        path = locate(export.path, "teacher.export.path")
        whole = [episode.actions for episode in context.episodes]
        space = context.benchmark.conventions.actions
        exported = find_export(path, context.benchmark).episodes()
        return coverage(whole, _windows(exported, Originals(whole, space)), space)
    horizon = export.horizon if isinstance(export.horizon, int) else np.inf
    return [np.arange(len(episode.actions)) < horizon for episode in context.episodes]


def _windows(exported: Iterator[Episode], originals: Originals) -> Iterator[Array]:
    for episode in exported:
        heartbeat()
        if originals.may_hold(episode.actions(slice(1))):
            yield episode.actions(slice(None))


def measure(context: Context, number: int, kept: Array) -> Measured:
    """The paired intervention: the same episode from the same start, with only the kept steps."""
    episode, full = context.episodes[number], context.replays[number]
    exported = full
    if not kept.all():
        exported = replay(context.replayer, episode.start, episode.subtask, episode.actions[kept])
    return Measured(
        episode.name,
        len(kept),
        full.onset,
        full.completion,
        int(kept.sum()),
        int(np.flatnonzero(kept)[-1]) + 1,
        exported.success,
    )


def judge(task: str, episodes: Sequence[Measured]) -> Finding:
    if not episodes:
        return warning(
            "The exported data could not be matched to the teacher's episodes.",
            "no exported actions match the teacher's episodes of this task, so nothing could be "
            "measured",
            "export them unnormalised, or point teacher.source at the data that they were made "
            "from",
            task=task,
            kind=None,
        )
    n = len(episodes)
    full = sum(episode.completion is not None for episode in episodes)
    exported = sum(episode.succeeds_as_exported for episode in episodes)
    lost = [episode for episode in episodes if episode.lost]
    share = sum(e.kept for e in episodes) / sum(e.length for e in episodes)
    evidence = {
        "episodes": [asdict(episode) for episode in episodes],
        "n": n,
        "successes_exported": exported,
        "successes_full": full,
        "kept_fraction": share,
        "plot": {
            "kind": "bars",
            "x": "episode",
            "y": "step",
            "categories": [episode.episode for episode in episodes],
            "series": {
                "kept by the export": [episode.kept for episode in episodes],
                "effect onset": [episode.onset for episode in episodes],
                "completion": [episode.completion for episode in episodes],
            },
        },
    }
    seen = (
        f"{_describe(episodes, share)}; replay succeeds {exported}/{n} as exported and "
        f"{full}/{n} at full length"
    )
    cut_short = any(e.completion is not None and e.last_kept < e.completion for e in lost)
    # Dropping idle steps inside an episode can spoil an open-loop replay and still train well.
    if cut_short or 2 * len(lost) > max(full, 1):
        fix = "export whole episodes, or windows that together cover them"
        return fault(
            "The training data stops before the task is done.",
            seen,
            fix,
            task,
            evidence,
        )
    if lost:
        advice = "the steps that it drops inside episodes matter to some of them; check its filter"
        return warning(
            "The export drops steps that some episodes need.",
            seen,
            advice,
            task,
            evidence,
        )
    if not full and share < 1:
        advice = "with no episode that replays, the effect of the cut cannot be shown"
        return untested(
            "The export drops steps, and it is not known whether that matters.",
            f"{seen}: {advice}",
            "give a teacher whose episodes replay, or export whole episodes",
            task,
            evidence,
        )
    return Finding("pass", seen, None, task, evidence)


def _describe(episodes: Sequence[Measured], share: float) -> str:
    """With the means over the episodes."""
    kept, length = mean(e.kept for e in episodes), mean(e.length for e in episodes)
    words = f"the export keeps {kept:.0f} of {length:.0f} steps ({share:.0%})"
    if onsets := [e.onset for e in episodes if e.onset is not None]:
        words += f", the object first moves at step {mean(onsets):.0f}"
    if completions := [e.completion for e in episodes if e.completion is not None]:
        words += f" and the task is done at step {mean(completions):.0f}"
    return words


GATE = Gate(
    "export_horizon",
    "campaign",
    check,
    question="whether the export keeps what solves each task",
    inputs=(inputs.teacher, inputs.export),
    needs=(needs.declared_teacher, _export, needs.teacher),
)
