"""A checkpoint's episodes, and their rows."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from sweepgate.base.errors import SweepgateError
from sweepgate.base.secrets import redact
from sweepgate.benchmarks.base import Benchmark, Sequence
from sweepgate.campaign.model import Campaign
from sweepgate.rollout import variants
from sweepgate.rollout.behaviour import due_stages, stopped_at
from sweepgate.rollout.record import Rollout, pack_chunks

NOMINAL = variants.NOMINAL
Row = dict[str, Any]


class Episode(NamedTuple):
    """Of one checkpoint. The fields are the columns that identify it."""

    seed: int
    suite: str
    sequence: int
    variant: str = NOMINAL


def planned_episodes(campaign: Campaign, benchmark: Benchmark) -> list[Episode]:
    """In the order of the tables."""
    sequences = benchmark.sequences()
    starts = dict.fromkeys([NOMINAL, *variants.added_variants(campaign)], sequences)
    if variants.INSTRUCTION in starts:
        starts[variants.INSTRUCTION] = list(filter(benchmark.change_instruction, sequences))
    return [
        Episode(seed, sequence.suite, sequence.index, variant)
        for variant, own in starts.items()
        for seed in campaign.seeds
        for sequence in own
    ]


class Sequences(dict[tuple[str, int], Sequence]):
    """A benchmark's sequences, by suite and index."""

    def __init__(self, benchmark: Benchmark) -> None:
        super().__init__({(each.suite, each.index): each for each in benchmark.sequences()})
        self._benchmark = benchmark

    def of(self, episode: Episode) -> Sequence:
        """What the `Runner` is given to play this episode, or to play it again."""
        nominal = self[episode.suite, episode.sequence]
        sequence = variants.vary(self._benchmark, nominal, episode.variant)
        if sequence is None:
            raise SweepgateError(
                f"sequence {episode.sequence} of {episode.suite} has no other instruction"
            )
        return sequence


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
            "error": rollout.error and redact(rollout.error),
            "seconds": rollout.seconds,
            "stages": list(rollout.progress.stages),
            "reached": [bool(reached) for reached in rollout.progress.stages.values()],
            "due": due_stages(rollout.progress),
            "stopped_at": stopped_at(rollout.progress) if rollout.outcome == "failure" else None,
            "coarse": _flag(rollout.progress.coarse),
            "replaces": rollout.subtask.replaces,
            "old_task": _flag(rollout.progress.old_task),
            "smoothness": rollout.smoothness,
            "jerk": rollout.jerk,
            "earlier_errors": 0,
            "uncertain": rollout.outcome == "error" and rollout.began,
            "return": rollout.reward,
            "actions": pack_chunks(rollout.chunks),
        }
        for index, rollout in enumerate(rollouts)
    ]


def _flag(value: bool | None) -> bool | None:
    """A predicate may answer with NumPy's bool, which the journal cannot hold."""
    return None if value is None else bool(value)


def episode_of(rows: list[Row]) -> Episode:
    return Episode(*(rows[0][field] for field in Episode._fields))


def errored(rows: list[Row]) -> bool:
    return bool(rows[-1]["outcome"] == "error")
