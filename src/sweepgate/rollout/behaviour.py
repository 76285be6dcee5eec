"""How far a rollout came, and how smoothly."""

from collections.abc import Iterable
from itertools import groupby, pairwise

import numpy as np

from sweepgate.benchmarks.base import Progress
from sweepgate.contracts.native import Actions, Chunk
from sweepgate.contracts.poses import as_steps

FINISH = "finish"  # where a failure stopped that had reached every stage, and then lost one
JERK_ORDER = 3


def completed(progress: Progress) -> Progress:
    """The official verdict has the last word: a stage that a success did without is passed."""
    coarse = None if progress.coarse is None else True
    return Progress(dict.fromkeys(progress.stages, True), coarse, progress.old_task, progress.after)


def due_stages(progress: Progress) -> list[bool]:
    """For each stage, whether those before it were reached."""
    after = _after(progress)
    return [all(progress.stages[n] for n in after.get(name, ())) for name in progress.stages]


def stopped_at(progress: Progress) -> str | None:
    """The stage that a failure did not reach; of several branches, one that it had started on."""
    if not progress.stages:
        return None
    after, due = _after(progress), zip(progress.stages, due_stages(progress), strict=True)
    waiting = [name for name, is_due in due if is_due and not progress.stages[name]]
    return max(waiting, key=lambda name: bool(after.get(name)), default=FINISH)


def _after(progress: Progress) -> dict[str, tuple[str, ...]]:
    return dict(progress.after) or {name: (before,) for before, name in pairwise(progress.stages)}


def smoothness(chunks: Iterable[Chunk], space: Actions) -> tuple[float | None, float | None]:
    """exp(-mean |Δa|) and the RMS of Δ³a, without the grippers; None for too few steps."""
    parts = [
        as_steps(Chunk(np.concatenate([chunk.actions for chunk in run]), absolute), space)
        for absolute, run in groupby(chunks, lambda chunk: chunk.absolute)
    ]
    if sum(map(len, parts)) < 2 or not len(space.motion):
        return None, None
    actions = np.concatenate(parts)
    smooth = float(np.exp(-np.linalg.norm(np.diff(actions, axis=0), axis=1).mean()))
    jerks = np.diff(actions, JERK_ORDER, axis=0)
    return smooth, float(np.sqrt(np.mean(jerks**2))) if len(jerks) else None
