"""Rollouts of one checkpoint, as declared and otherwise, from the same starts."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from sweepgate.benchmarks.base import Sequence
from sweepgate.contracts.edit import Editor, Repair, key_of
from sweepgate.contracts.native import Chunk
from sweepgate.gates.context import GATE_SEED, Context
from sweepgate.gates.sign_test import PairedSignTest, RolloutError, run_paired_test
from sweepgate.gates.spread import spread
from sweepgate.rollout.actors import Playback
from sweepgate.rollout.behaviour import FINISH, stopped_at
from sweepgate.rollout.probe import NoAnswer
from sweepgate.rollout.record import Rollout

TRIES = 8  # rollouts that tell roughly how the checkpoint does
LEAST_TRIES = 3  # of a task, before it counts as failing: one loss is common in a good checkpoint
RETRIED_TASKS = 2  # that are played so often, where there are many
STARTS_IN_A_ROW = 4  # of one task, since a change of scene costs more than a short rollout
IDLE_TRIES = 2
# Without a verdict on success, a return is good if it beats all the others by this many ranges.
RETURN_MARGIN = 2.0
REWARD_TOLERANCE = 0.05  # of a return, within which two rollouts came equally far


class Level(NamedTuple):
    """How far a rollout came."""

    success: bool
    stages: int
    reward: float


def level_of(rollout: Rollout) -> Level:
    if rollout.error:
        return Level(False, -1, 0.0)
    stages = sum(rollout.progress.stages.values())
    return Level(rollout.outcome == "success", stages, rollout.reward or 0.0)


def further(one: Level, other: Level) -> bool:
    return one > other._replace(reward=other.reward + REWARD_TOLERANCE * abs(other.reward))


class Trials:
    """Each start is cut to its first subtask. Other gates share the rollouts as declared."""

    def __init__(self, context: Context) -> None:
        self._context, self._before = context, context.rollouts
        self._played: dict[tuple[str, int, str], Rollout] = {}
        self._used: set[tuple[str, int]] = set()  # starts that have steered a choice
        self._repaired: set[tuple[str, int]] = set()

    @property
    def spent(self) -> int:
        return self._context.rollouts - self._before

    @cached_property
    def starts(self) -> dict[str, list[Sequence]]:
        """By task. A short campaign gets the whole official set too."""
        benchmark = self._context.benchmark
        sequences = benchmark.sequences()
        tasks = {subtask.task for sequence in sequences for subtask in sequence.subtasks}
        starts: dict[str, list[Sequence]] = {task_of(s): [] for s in spread(sequences)}
        if isinstance(benchmark.settings.sequences, int):
            sequences = max(sequences, benchmark.official_sequences(), key=len)
        for sequence in sequences:
            if (task := sequence.subtasks[0].task) in tasks:
                opening = replace(sequence, subtasks=sequence.subtasks[:1])
                starts.setdefault(task, []).append(opening)
        return starts

    def declared(self, start: Sequence) -> Rollout:
        (rollout,) = self._context.play(start)
        if rollout.error:
            raise NoAnswer(rollout.error)
        self._used.add(_id(start))
        return rollout

    def play(self, start: Sequence, editor: Editor, repair: Repair) -> Rollout:
        if not repair:
            return self.declared(start)
        if (key := (*_id(start), key_of(repair))) not in self._played:
            resolution = editor.resolve(repair)
            assert resolution is not None
            self._played[key] = self._context.evaluator.play(start, GATE_SEED, resolution)[0]
            self._repaired.add(_id(start))
        return self._played[key]

    def pairs(
        self, starts: list[Sequence], other: Callable[[Sequence], Rollout], by_stages: bool = False
    ) -> PairedSignTest:
        """With `by_stages`, a pair that both sides lose is won by the one that comes further."""

        def pair(start: Sequence) -> tuple[bool, bool]:
            try:
                ours = self.declared(start)
            except NoAnswer as error:
                raise RolloutError(f"as declared, {error}") from error
            if (theirs := other(start)).error:
                raise RolloutError(f"with the change, {theirs.error}")
            if by_stages and not (self.won(ours) or self.won(theirs)):
                levels = [level_of(each)._replace(reward=0.0) for each in (ours, theirs)]
                return further(*levels), further(*reversed(levels))
            return self.won(ours), self.won(theirs)

        return run_paired_test(map(pair, starts), rivals=1)

    @cached_property
    def tally(self) -> list[Sequence]:
        """The starts that tell how it does: the tasks in turn, and more of some that it lost."""
        turns = zip_longest(*self.starts.values())
        chosen = [start for turn in turns for start in turn if start][:TRIES]
        for start in sorted(chosen, key=task_of):
            self.declared(start)
        lost = [task_of(s) for s in chosen if self.declared(s).outcome == "failure"]
        for task in list(dict.fromkeys(lost))[:RETRIED_TASKS]:
            for start in self.starts[task][:LEAST_TRIES]:
                if start not in chosen:
                    chosen.append(start)
                    if self.declared(start).outcome == "success":
                        break
        return chosen

    def play_more(self, tasks: Collection[str], budget: int) -> None:
        """As declared, up to the first loss or until so many rollouts are spent."""
        for start in self.fresh(tasks):
            if self.spent >= budget or start in self.tally:
                return
            self.tally.append(start)
            if not self.won(self.declared(start)):
                return

    @cached_property
    def has_verdict(self) -> bool:
        return any(self.declared(start).outcome != "completed" for start in self.tally)

    @cached_property
    def _good_return(self) -> float:
        """For a checkpoint that earns no more than by holding still; any, if it earns more."""
        runner, resolution, idle = self._context.runner, self._context.evaluator.resolution, []
        own = [self.declared(start).reward or 0.0 for start in self.tally]
        for start in self.tally[:IDLE_TRIES]:
            runner.go_to(start)
            limit = runner.step_limit(start, resolution)
            still = Playback([[Chunk(np.tile(runner.hold(), (limit, 1)))]])
            idle.append(runner.attempt(start.subtasks[0], still, limit).reward or 0.0)
        if np.mean(own[: len(idle)]) > np.mean(idle) or not any(own):
            return -np.inf
        return float(max(own + idle) + RETURN_MARGIN * np.ptp(own + idle))

    def won(self, rollout: Rollout) -> bool:
        if self.has_verdict or rollout.error:
            return rollout.outcome == "success"
        return (rollout.reward or 0.0) > self._good_return

    @property
    def lost(self) -> list[Sequence]:
        return [start for start in self.tally if not self.won(self.declared(start))]

    def lost_of(self, tasks: Collection[str]) -> list[Sequence]:
        return [start for start in self.lost if task_of(start) in tasks]

    @property
    def rate(self) -> float:
        return 1 - len(self.lost) / len(self.tally)

    @property
    def failing(self) -> list[str]:
        """The tasks on which it mostly loses."""
        played, lost = (Counter(task_of(s) for s in own) for own in (self.tally, self.lost))
        few = {task: min(LEAST_TRIES, len(self.starts[task])) for task in lost}
        return [task for task in lost if 2 * lost[task] > played[task] >= few[task]]

    def fresh(self, tasks: Collection[str]) -> list[Sequence]:
        """Starts that nothing has played, the tasks in turn; then those played only as declared."""
        chosen = [self.starts[task] for task in tasks if task in self.starts]
        numbered = [pair for own in chosen or self.starts.values() for pair in enumerate(own)]
        numbered.sort(key=lambda p: (_id(p[1]) in self._used, p[0] // STARTS_IN_A_ROW))
        return [start for _, start in numbered if _id(start) not in self._repaired]

    def confirm(
        self, tasks: Collection[str], other: Callable[[Sequence], Rollout]
    ) -> PairedSignTest:
        """Pairs on fresh starts, if the change wins one of the first two starts that were lost."""
        lost = self.lost_of(tasks)[:2]
        self._repaired |= set(map(_id, lost))
        if not any(self.won(other(start)) for start in lost):
            return PairedSignTest(1)
        return self.pairs(self.fresh(tasks), other)

    def where_it_stops(self) -> str:
        """A sentence, or nothing if the benchmark has no stages."""
        stops = Counter(filter(None, (stopped_at(self.declared(s).progress) for s in self.lost)))
        if not stops:
            return ""
        [(stage, count)] = stops.most_common(1)
        what = "pass every stage and then lose one" if stage == FINISH else f"stop before `{stage}`"
        return f" {count} of its {len(self.lost)} failures {what}."


def task_of(start: Sequence) -> str:
    return start.subtasks[0].task


def _id(start: Sequence) -> tuple[str, int]:
    return start.suite, start.index
