"""What a policy answers at a few moments of an episode, under each of several contracts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sweepgate.base.errors import describe
from sweepgate.benchmarks.base import Simulator
from sweepgate.contracts.native import Array, Chunk, Observation
from sweepgate.contracts.neighbours import Neighbour
from sweepgate.contracts.poses import Pose, as_motion
from sweepgate.contracts.resolve import Resolution
from sweepgate.gates.context import Context
from sweepgate.rollout.actors import observe
from sweepgate.rollout.history import Course
from sweepgate.rollout.probe import NoAnswer
from sweepgate.rollout.replay import play_back

MOMENTS = 12  # in all; each costs a frame of each camera, and a query for each neighbour
MOMENTS_WITHOUT_FRAMES = 36
MOMENTS_PER_EPISODE = 3  # at least, and so for each task: approach, contact and what follows
WINDOW = 4  # rows of a chunk that count; later ones drift from the episode whatever the contract


@dataclass(frozen=True)
class Candidate:
    neighbour: Neighbour
    resolution: Resolution


@dataclass(frozen=True)
class Moment:
    """Motions, as `as_motion` gives them, from one state."""

    task: str
    taken: Array  # by the episode
    declared: Array
    again: Array  # the same query once more: it differs if the policy ignores its seed
    neighbours: tuple[Array | None, ...]  # None from the first query that raised
    grippers: tuple[int, ...] = ()  # their columns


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


def answers_along(
    context: Context, candidates: Sequence[Candidate], courses: Sequence[Course]
) -> list[Moment]:
    """Each query follows a reset with the moment's own seed, so only the contract differs."""
    context.runner.view = view = context.evaluator.resolution.view
    raised: set[int] = set()  # the candidates under which the policy has
    moments: list[Moment] = []
    for course, steps in schedule(courses, MOMENTS if view.cameras else MOMENTS_WITHOUT_FRAMES):
        ask = partial(_ask_all, context, candidates, raised)
        moments += _replay(context, course, steps, ask, len(moments))
    return moments


def _replay(
    context: Context,
    course: Course,
    steps: list[int],
    ask: Callable[[Observation, int], list[Chunk | None]],
    first_seed: int,
) -> list[Moment]:
    runner, conventions = context.runner, context.benchmark.conventions
    space = conventions.actions
    poses: list[Pose] = []
    answers: list[list[Chunk | None]] = []
    refusals: list[NoAnswer] = []

    def watch(simulator: Simulator) -> None:
        native = observe(simulator, course.subtask.instruction)
        if len(poses) in steps and not refusals:
            try:
                answers.append(ask(native, first_seed + len(answers)))
            except NoAnswer as refusal:
                refusals.append(refusal)
        poses.append(Pose(conventions.read_arms(native), runner.hold()))

    play_back(runner, course.start, course.subtask, course.chunks, watch, steps[-1] + WINDOW)
    if refusals:
        raise refusals[0]
    moments, grippers = [], tuple(space.columns(*space.of("gripper")).tolist())
    for step, chunks in zip(steps, answers, strict=False):  # the simulator may have ended it
        motion = partial(as_motion, poses=poses[step : step + WINDOW], conventions=conventions)
        taken = motion(Chunk(course.actions[step:], course.chunks[0].absolute))
        declared, again, *others = (motion(chunk) if chunk else None for chunk in chunks)
        assert declared is not None and again is not None
        moments.append(Moment(course.subtask.task, taken, declared, again, tuple(others), grippers))
    return moments


def _ask_all(
    context: Context,
    candidates: Sequence[Candidate],
    raised: set[int],
    native: Observation,
    seed: int,
) -> list[Chunk | None]:
    try:
        declared = context.probe()
        output, repeat = (declared.output(native, seed) for _ in range(2))
        chunks: list[Chunk | None] = [declared.chunk(output), declared.chunk(repeat)]
    except (Exception, SystemExit) as error:
        context.evaluator.close()
        raise NoAnswer(describe(error)) from error
    for number, candidate in enumerate(candidates):
        chunk = None
        if number not in raised:
            try:
                probe = context.probe(None, candidate.resolution)
                same = candidate.neighbour.side == "action"
                chunk = probe.chunk(output if same else probe.output(native, seed))
            except (Exception, SystemExit):
                raised.add(number)
                _recover(context, native, seed)
        chunks.append(chunk)
    return chunks


def _recover(context: Context, native: Observation, seed: int) -> None:
    """Loading a model may take minutes, so it is kept unless the error has broken it."""
    try:
        context.probe().output(native, seed)
    except (Exception, SystemExit):
        context.evaluator.close()
