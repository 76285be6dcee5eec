"""How far a run has come, from its files alone."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa

from sweepgate.base import tables
from sweepgate.gates import verdicts
from sweepgate.run.run import Run
from sweepgate.sweep import store
from sweepgate.sweep.episodes import episode_of, errored, planned_episodes
from sweepgate.sweep.jobs import job_state
from sweepgate.sweep.journal import Journal, journals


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
    collected: store.Collected  # its rollouts are those of journals too
    done: int
    errors: dict[str, int] = field(default_factory=dict)  # episodes, by cause
    attempts: list[Attempt] = field(default_factory=list)


def progress(run: Run) -> dict[str, CheckpointProgress]:
    planned = planned_episodes(run.campaign, run.benchmark)
    wanted = set(planned)
    result = {}
    for name in run.on_disk:
        label = store.label_of(verdicts.clearance(run, name))
        open_journals = [j for j in journals(run, name) if j.attempt().get("label") == label]
        filed = store.collect(store.shard_files(run, name), planned, name)
        journaled = {
            episode: rows
            for journal in open_journals
            for rows in journal.episodes()
            if (episode := episode_of(rows)) in wanted
            and (episode not in filed.episodes or filed.episodes[episode].error)
        }
        kept = store.collect(filed.origins, (e for e in planned if e not in journaled), name)
        rows = [row for rows in journaled.values() for row in rows]
        rollouts = pa.concat_tables(
            [kept.rollouts, store.renamed(pa.Table.from_pylist(rows, tables.ROLLOUTS), name)]
        )
        done = sum(not stored.error for stored in kept.episodes.values())
        done += sum(not errored(rows) for rows in journaled.values())
        result[name] = CheckpointProgress(
            len(planned),
            replace(kept, rollouts=rollouts),
            done,
            error_counts(rollouts),
            attempts(run, name),
        )
    return result


def error_counts(rollouts: pa.Table) -> dict[str, int]:
    counts = rollouts["error"].drop_null().value_counts().to_pylist()
    return {c["values"]: c["counts"] for c in sorted(counts, key=lambda c: -c["counts"])}


def attempts(run: Run, checkpoint: str) -> list[Attempt]:
    """The latest attempt of this run at each unfinished shard."""
    notes = [(j, j.attempt()) for j in journals(run, checkpoint) if j.run == run.id]
    latest = {j.shard: (j, note) for j, note in sorted(notes, key=lambda n: n[1].get("started", 0))}
    return [_attempt(run, checkpoint, journal, note) for journal, note in latest.values() if note]


def seconds_left(checkpoints: dict[str, CheckpointProgress]) -> float | None:
    """At the pace of the shards that are running now."""
    pace = sum(a.pace for c in checkpoints.values() for a in c.attempts if a.failure is None)
    return sum(c.planned - c.done for c in checkpoints.values()) / pace if pace else None


def _attempt(run: Run, checkpoint: str, journal: Journal, note: dict) -> Attempt:
    failure = note.get("failure") or job_state(note)
    pace = len(journal.episodes()) / max(time.time() - note["started"], 1)
    log = run.logs / f"shard-{checkpoint}-{journal.shard}.log"
    return Attempt(checkpoint, journal.shard, note["node"], failure, log, pace)
