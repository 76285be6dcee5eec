"""What a policy answers at a few moments of an episode, under each of several contracts."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from sweepgate.base.errors import SweepgateError, describe
from sweepgate.base.lazy import Later, LazyDict
from sweepgate.benchmarks import base
from sweepgate.contracts.native import Array, Chunk, Observation, RobotState
from sweepgate.contracts.neighbours import Neighbour
from sweepgate.contracts.resolve import Resolution
from sweepgate.gates._contract.motions import as_motion
from sweepgate.gates.context import Context
from sweepgate.rollout.actors import Playback
from sweepgate.rollout.asking import NoAnswer, ask

MOMENTS = 12  # in all; each costs a frame of each camera, and a query for each neighbour
MOMENTS_WITHOUT_FRAMES = 36
MOMENTS_PER_EPISODE = 3  # at least, and so for each task: approach, contact and what follows
WINDOW = 4  # rows of a chunk that count; later ones drift from the episode whatever the contract


@dataclass(frozen=True)
class Candidate:
    neighbour: Neighbour
    resolution: Resolution


@dataclass(frozen=True)
class Course:
    """An episode to replay."""

    start: base.Sequence | base.Snapshot
    subtask: base.Subtask
    chunks: tuple[Chunk, ...]

    @property
    def actions(self) -> Array:
        return np.concatenate([chunk.actions for chunk in self.chunks])


@dataclass(frozen=True)
class Moment:
    """Motions, as `as_motion` gives them, from one state."""

    task: str
    taken: Array  # by the episode
    declared: Array
    again: Array  # the same query once more: it differs if the policy ignores its seed
    neighbours: tuple[Array | None, ...]  # None from the first query that raised


def schedule(courses: Sequence[Course], moments: int) -> list[tuple[Course, list[int]]]:
    """Steps of a few episodes of each task, which together cover the task from start to end."""
    by_task: dict[str, list[Course]] = {}
    for course in courses:
        by_task.setdefault(course.subtask.task, []).append(course)
    share = max(moments // len(by_task), MOMENTS_PER_EPISODE)
    planned = []
    for own in by_task.values():
        used = own[: share // MOMENTS_PER_EPISODE]
        for number, course in enumerate(used):
            places = (np.arange(number, share, len(used)) + 0.5) / share
            planned.append((course, sorted({int(p * len(course.actions)) for p in places})))
    return planned


@dataclass
class Interview:
    """Each query follows a reset with the moment's own seed, so only the contract differs."""

    context: Context
    candidates: Sequence[Candidate]
    _raised: set[int] = field(default_factory=set)

    def along(self, courses: Sequence[Course]) -> list[Moment]:
        view = self.context.evaluator.resolution.view
        self.context.runner.use(view)
        moments: list[Moment] = []
        for course, steps in schedule(courses, MOMENTS if view.cameras else MOMENTS_WITHOUT_FRAMES):
            moments += self._replay(course, steps, len(moments))
        return moments

    def _replay(self, course: Course, steps: list[int], first_seed: int) -> list[Moment]:
        runner, conventions = self.context.runner, self.context.benchmark.conventions
        poses: list[RobotState] = []
        answers: list[list[Chunk | None]] = []
        refusals: list[NoAnswer] = []

        def watch(simulator: base.Simulator) -> None:
            native = simulator.observe()
            native["instruction"] = course.subtask.instruction
            if len(poses) in steps and not refusals:
                try:
                    answers.append(self._ask_all(native, first_seed + len(answers)))
                except NoAnswer as refusal:
                    refusals.append(refusal)
            poses.append(conventions.robot(native))

        runner.go_to(course.start)
        actor, limit = Playback([course.chunks]), steps[-1] + WINDOW
        rollout = runner.attempt(course.subtask, actor, limit, watch=watch, past_success=True)
        if refusals:
            raise refusals[0]
        if rollout.error:
            raise SweepgateError(f"the replay of {course.subtask.task} stopped at {rollout.error}")
        moments = []
        for step, chunks in zip(steps, answers, strict=True):
            motion = partial(as_motion, poses=poses[step : step + WINDOW], conventions=conventions)
            taken = motion(Chunk(course.actions[step:], course.chunks[0].absolute))
            declared, again, *others = (motion(chunk) if chunk else None for chunk in chunks)
            assert declared is not None and again is not None
            moments.append(Moment(course.subtask.task, taken, declared, again, tuple(others)))
        return moments

    def _ask_all(self, native: Observation, seed: int) -> list[Chunk | None]:
        declared = self.context.evaluator.resolution
        try:
            output = self._ask(declared, native, seed)
            repeat = self._ask(declared, native, seed)
            chunks: list[Chunk | None] = [self._read(declared, each) for each in (output, repeat)]
        except (Exception, SystemExit) as error:
            self.context.evaluator.close()
            raise NoAnswer(describe(error)) from error
        for number, candidate in enumerate(self.candidates):
            chunk, resolution = None, candidate.resolution
            if number not in self._raised:
                try:
                    same = candidate.neighbour.side == "action"
                    answer = output if same else self._ask(resolution, native, seed)
                    chunk = self._read(resolution, answer)
                except (Exception, SystemExit):
                    self._raised.add(number)
                    self._recover(native, seed)
            chunks.append(chunk)
        return chunks

    def _recover(self, native: Observation, seed: int) -> None:
        """Loading a model may take minutes, so it is kept unless the error has broken it."""
        try:
            self._ask(self.context.evaluator.resolution, native, seed)
        except (Exception, SystemExit):
            self.context.evaluator.close()

    def _ask(self, resolution: Resolution, native: Observation, seed: int) -> Any:
        served = resolution.adapter().observation(_private(native))  # a policy may write to it
        return ask(self.context.evaluator.policy, served, seed)

    def _read(self, resolution: Resolution, output: Any) -> Chunk:
        chunk = resolution.adapter().chunk(output, self.context.benchmark.chunk)
        self.context.benchmark.check(chunk)
        return chunk


def _private(native: Observation) -> LazyDict:
    """A copy. A frame is drawn at most once for all copies, and only if one of them is read."""

    def read(key: str) -> Any:
        value = native[key]
        return _private(value) if isinstance(value, Mapping) else copy.copy(value)

    return LazyDict({key: Later(partial(read, key)) for key in native})
