"""A checkpoint's episodes, and their rows."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from sweepgate.benchmarks.base import Benchmark, Sequence
from sweepgate.campaign.model import Campaign
from sweepgate.rollout.record import Rollout, pack_chunks

NOMINAL = "nominal"
Row = dict[str, Any]


class Episode(NamedTuple):
    """Of one checkpoint. The fields are the columns that identify it."""

    seed: int
    suite: str
    sequence: int
    variant: str = NOMINAL


def planned_episodes(campaign: Campaign, benchmark: Benchmark) -> list[Episode]:
    """The same for every checkpoint."""
    return [
        Episode(seed, sequence.suite, sequence.index)
        for seed in campaign.seeds
        for sequence in benchmark.sequences()
    ]


def sequences_by_key(benchmark: Benchmark) -> dict[tuple[str, int], Sequence]:
    return {(sequence.suite, sequence.index): sequence for sequence in benchmark.sequences()}


def to_rows(
    checkpoint: str, episode: Episode, sequence: Sequence, rollouts: Iterable[Rollout]
) -> list[Row]:
    return [
        {
            "checkpoint": checkpoint,
            **episode._asdict(),
            "subtask": index,
            "subtasks": len(sequence.subtasks),
            "task": rollout.subtask.task,
            "instruction": rollout.subtask.instruction,
            "outcome": rollout.outcome,
            "steps": rollout.steps,
            "queries": len(rollout.chunks),
            "start_digest": rollout.start_digest,
            "trace_digest": rollout.trace_digest,
            "error": rollout.error,
            "seconds": rollout.seconds,
            "actions": pack_chunks(rollout.chunks),
        }
        for index, rollout in enumerate(rollouts)
    ]


def episode_of(rows: list[Row]) -> Episode:
    return Episode(*(rows[0][field] for field in Episode._fields))


def errored(rows: list[Row]) -> bool:
    return bool(rows[-1]["outcome"] == "error")
