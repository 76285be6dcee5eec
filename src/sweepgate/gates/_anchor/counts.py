"""Our side of the comparison with an anchor: episodes played for it, or the sweep's."""

from collections import Counter
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from sweepgate.benchmarks.base import Sequence
from sweepgate.gates._anchor.shortfall import (
    FALSE_ALARM,
    LOOKS,
    MAX_ATTEMPTS,
    Compared,
    can_tell,
    compare_in_looks,
    compare_once,
    settled,
)
from sweepgate.gates._anchor.tasks import Anchor, Count, TaskKey
from sweepgate.gates.spread import spread
from sweepgate.rollout.record import Rollout

MAX_ERRORS = 5  # each may load the model again; the sweep retries errors, and the gate need not


def budget(sequences: list[Sequence], tasks: int) -> int:
    """Episodes in all. A chain attempts several tasks, so fewer are played."""
    return max(MAX_ATTEMPTS, MAX_ATTEMPTS * tasks // max(len(s.subtasks) for s in sequences))


def before_sweep(
    sequences: list[Sequence], anchor: Anchor, play: Callable[[Sequence], list[Rollout]]
) -> tuple[dict[TaskKey, Compared], list[str]]:
    """Play in rounds, each for the tasks that are still open. The errors are returned too."""
    counts, alpha = anchor.counts, FALSE_ALARM / len(anchor.counts)
    attempts: dict[TaskKey, dict[str | None, bool]] = {task: {} for task in counts}  # by start
    errors: list[str] = []
    left, allowed = spread(sequences), budget(sequences, len(counts))
    unsettled = set(counts)
    for look in (*LOOKS, MAX_ATTEMPTS):
        passed_over = []
        for sequence in left:
            tasks = unsettled & {(sequence.suite, subtask.task) for subtask in sequence.subtasks}
            wanted = any(len(attempts[task]) < look for task in tasks)
            if not (wanted and allowed and len(errors) < MAX_ERRORS):
                passed_over.append(sequence)
                continue
            allowed -= 1
            for rollout in play(sequence):
                if rollout.error:
                    errors.append(rollout.error)
                elif (task := (sequence.suite, rollout.subtask.task)) in counts:
                    attempts[task].setdefault(rollout.start_digest, rollout.outcome == "success")
        left = passed_over
        early = {t: settled(list(attempts[t].values()), counts[t], alpha) for t in unsettled}
        if any(verdict and verdict[1] == "lower" for verdict in early.values()):
            break
        unsettled = {t for t in unsettled if not early[t] and can_tell(counts[t], alpha)}
    # A task further down a chain may never be reached, so only first subtasks are sure attempts.
    spare = Counter((sequence.suite, sequence.subtasks[0].task) for sequence in left)
    compared = {
        task: compare_in_looks(list(won.values()), min(spare[task], allowed), counts[task], alpha)
        for task, won in attempts.items()
        if won
    }
    return compared, errors


def after_sweep(rollouts: pa.Table, anchor: Anchor) -> dict[TaskKey, Compared]:
    """Seeds share a sequence's start, so a task's trials are its sequences, at its mean rate."""
    scored = rollouts.filter((pc.field("variant") == "nominal") & (pc.field("outcome") != "error"))
    if pc.all(pc.equal(scored["outcome"], "completed")).as_py():  # no success is reported
        return {}
    scored = scored.append_column("won", pc.equal(scored["outcome"], "success"))
    grouped = scored.group_by(["suite", "task"], use_threads=False)
    rows = grouped.aggregate([("won", "mean"), ("sequence", "count_distinct")]).to_pylist()
    alpha = sweep_alpha(len(anchor.counts))
    compared = {}
    for row in rows:
        task, n = (row["suite"], row["task"]), row["sequence_count_distinct"]
        if task in anchor.counts:
            ours = Count(round(n * row["won_mean"]), n)
            compared[task] = compare_once(ours, anchor.counts[task], alpha)
    return compared


def sweep_alpha(tasks: int) -> float:
    """Several tasks are also tested together, which counts as one more test."""
    return FALSE_ALARM / (tasks + (tasks > 1))
