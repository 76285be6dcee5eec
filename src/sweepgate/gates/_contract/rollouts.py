"""Rollouts of one checkpoint under several contracts, from the same starts."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

from sweepgate.benchmarks.base import Sequence
from sweepgate.gates._contract.answers import Candidate
from sweepgate.gates._contract.sign_test import RolloutError
from sweepgate.gates.context import GATE_SEED, Context
from sweepgate.rollout.probe import NoAnswer
from sweepgate.rollout.record import Rollout

STARTS_IN_A_ROW = 4  # of one task, since a change of scene costs more than a short rollout


class ContractRollouts:
    def __init__(self, context: Context) -> None:
        self._context = context

    @cached_property
    def starts(self) -> dict[str, list[Sequence]]:
        """By task, cut to the first subtask. A short campaign gets the whole official set too."""
        benchmark = self._context.benchmark
        sequences = benchmark.sequences()
        tasks = {subtask.task for sequence in sequences for subtask in sequence.subtasks}
        if isinstance(benchmark.settings.sequences, int):
            sequences = max(sequences, benchmark.official_sequences(), key=len)
        starts: dict[str, list[Sequence]] = {}
        for sequence in sequences:
            if (task := sequence.subtasks[0].task) in tasks:
                starts.setdefault(task, []).append(
                    replace(sequence, subtasks=sequence.subtasks[:1])
                )
        return starts

    def starts_of(self, tasks: Collection[str], skip: int = 0) -> list[Sequence]:
        """The tasks in turn; all tasks, if none of these ever opens a sequence."""
        chosen = [self.starts[task] for task in tasks if task in self.starts]
        numbered = [
            pair for own in chosen or self.starts.values() for pair in enumerate(own[skip:])
        ]
        return [start for _, start in sorted(numbered, key=lambda p: p[0] // STARTS_IN_A_ROW)]

    def declared(self, start: Sequence) -> Rollout:
        (rollout,) = self._context.play(start)
        if rollout.error:
            raise NoAnswer(rollout.error)
        return rollout

    def neighbour(self, candidate: Candidate, start: Sequence) -> Rollout:
        return self._context.evaluator.play(start, GATE_SEED, candidate.resolution)[0]

    def mostly_lost(self, task: str, tries: int) -> list[Sequence]:
        """The starts that the declared contract loses, once they are most of the first `tries`."""
        starts, lost = self.starts[task][:tries], []
        for played, start in enumerate(starts, 1):
            if self.declared(start).outcome != "success":
                lost.append(start)
            if 2 * len(lost) > len(starts) or 2 * (played - len(lost)) >= len(starts):
                break
        return lost if 2 * len(lost) > len(starts) else []

    def pairs(self, candidate: Candidate, starts: list[Sequence]) -> Iterator[tuple[bool, bool]]:
        for start in starts:
            try:
                ours = self.declared(start)
            except NoAnswer as error:
                raise RolloutError(f"under the declared contract, {error}") from error
            theirs = self.neighbour(candidate, start)
            if theirs.error:
                raise RolloutError(f"under the neighbour, {theirs.error}")
            yield ours.outcome == "success", theirs.outcome == "success"
