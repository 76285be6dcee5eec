"""How far a run has come, from its files alone."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from sweepgate.base import tables
from sweepgate.gates import verdicts
from sweepgate.run.run import Run
from sweepgate.sweep import store
from sweepgate.sweep.cache import collect_planned
from sweepgate.sweep.episodes import episode_of, errored
from sweepgate.sweep.jobs import job_state
from sweepgate.sweep.journal import Journal, journals
from sweepgate.sweep.order import Planned, Plans


@dataclass(frozen=True)
class Attempt:
    """A shard that has begun and has not finished."""

    checkpoint: str
    shard: str
    node: str
    failure: str | None  # None while it runs
    log: Path
    pace: float  # episodes a second


@dataclass(frozen=True)
class CheckpointProgress:
    planned: int
    collected: store.Collected  # its rollouts are a fair sample of those so far, journals' too
    done: int
    errors: dict[str, int] = field(default_factory=dict)  # episodes, by cause
    attempts: list[Attempt] = field(default_factory=list)


def progress(run: Run) -> dict[str, CheckpointProgress]:
    planned = Plans(run)
    return {name: _progress(run, name, planned[name]) for name in run.on_disk}


def _progress(run: Run, name: str, planned: Planned) -> CheckpointProgress:
    label = store.label_of(verdicts.clearance(run, name))
    filed = collect_planned(run, name, planned)
    journaled = {
        episode: rows
        for journal in journals(run, name)
        if journal.attempt().get("label") == label
        for rows in journal.episodes()
        if (episode := episode_of(rows)) in planned.place_of
        and (episode not in filed.episodes or filed.episodes[episode].error)
    }
    have, error = filed.episodes.file >= 0, filed.episodes.error.copy()
    places = [planned.place_of[episode] for episode in journaled]
    have[places], error[places] = True, [errored(rows) for rows in journaled.values()]
    rows = pa.Table.from_pylist(
        [row for rows in journaled.values() for row in rows], tables.ROLLOUTS
    )
    kept = filed.rollouts.filter(~np.isin(planned.places(filed.rollouts), places))
    rollouts = pa.concat_tables([kept, store.renamed(rows, name)])
    # Later starts may be mostly of some tasks, and those that end first are the successes.
    fair = have.all() | planned.first(planned.prefix(have))
    return CheckpointProgress(
        len(planned),
        replace(filed, rollouts=rollouts.filter(fair[planned.places(rollouts)])),
        int((have & ~error).sum()),
        error_counts(rollouts),
        attempts(run, name),
    )


def error_counts(rollouts: pa.Table) -> dict[str, int]:
    counts = rollouts["error"].drop_null().value_counts().to_pylist()
    return {c["values"]: c["counts"] for c in sorted(counts, key=lambda c: -c["counts"])}


def attempts(run: Run, checkpoint: str) -> list[Attempt]:
    """The latest attempt of this run at each unfinished shard."""
    notes = [(j, j.attempt()) for j in journals(run, checkpoint) if j.run == run.id]
    latest = {j.shard: (j, note) for j, note in sorted(notes, key=lambda n: n[1].get("started", 0))}
    return [_attempt(run, checkpoint, journal, note) for journal, note in latest.values() if note]


def seconds_left(run: Run, checkpoints: dict[str, CheckpointProgress]) -> float | None:
    """At the pace of the shards that are running now. How long `best` takes is not known."""
    pace = sum(a.pace for c in checkpoints.values() for a in c.attempts if a.failure is None)
    if not pace or run.campaign.sweep.goal == "best":
        return None
    return sum(c.planned - c.done for c in checkpoints.values()) / pace


def _attempt(run: Run, checkpoint: str, journal: Journal, note: dict) -> Attempt:
    failure = note.get("failure") or job_state(note)
    pace = len(journal.episodes()) / max(time.time() - note["started"], 1)
    log = run.logs / f"shard-{checkpoint}-{journal.shard}.log"
    return Attempt(checkpoint, journal.shard, note["node"], failure, log, pace)
