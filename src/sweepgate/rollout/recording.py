"""Recording the scripted teacher's episodes."""

from collections import Counter

import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.base import Demonstration, Sequence
from sweepgate.contracts.resolve import resolve
from sweepgate.rollout.actors import PolicyActor
from sweepgate.rollout.replay import Tracer
from sweepgate.rollout.runner import Runner
from sweepgate.teachers.sample import Quota

SPARE_ATTEMPTS = 2  # failures after which a task is given up


def record_teacher(runner: Runner, quota: Quota) -> list[Demonstration]:
    """Play official sequences until the quota is met.

    Each episode starts from a restored snapshot, as its replay will. A task that the teacher never
    solves keeps its failed attempts: on the stock simulator they show whether the fault is ours.
    """
    benchmark = runner.benchmark
    teacher = benchmark.teacher()
    assert teacher is not None, "checked with the campaign's keys"
    blind = resolve(None, benchmark.conventions, cameras=[])
    solved: list[Demonstration] = []
    failed: list[Demonstration] = []
    failures: Counter[str] = Counter()

    def wanted(task: str) -> bool:
        return quota.wants(task) and failures[task] <= SPARE_ATTEMPTS

    for sequence in _official_sequences(runner):
        needed = [i for i, subtask in enumerate(sequence.subtasks) if wanted(subtask.task)]
        if not needed:
            continue
        runner.go_to(sequence)
        actor = PolicyActor(teacher, benchmark, blind, sequence)
        for index, subtask in enumerate(sequence.subtasks[: needed[-1] + 1]):
            start = runner.simulator.snapshot() if wanted(subtask.task) else None
            if start is not None:
                runner.go_to(start)
            tracer = Tracer(benchmark.conventions)
            limit = max(benchmark.step_limit(sequence), benchmark.teacher_steps)
            rollout = runner.attempt(subtask, actor, limit, index, tracer)
            if rollout.error:
                raise SweepgateError(f"the scripted teacher stopped at {rollout.error}")
            success = rollout.outcome == "success"
            if start is not None:
                name = f"{sequence.suite}-{sequence.index}-{index}"
                actions = np.concatenate([chunk.actions for chunk in rollout.chunks])
                states = tracer.trace(rollout.completion).states
                episode = Demonstration(name, sequence.suite, subtask, start, actions, states)
                (solved if success else failed).append(episode)
            if not success:
                failures.update(sequence.subtasks[i].task for i in needed if i >= index)
                break
            if start is not None:
                quota.take(subtask.task)
    tasks = {episode.subtask.task for episode in solved}
    return solved + [episode for episode in failed if episode.subtask.task not in tasks]


def _official_sequences(runner: Runner) -> list[Sequence]:
    """Suites in turn, and the whole official set: a short campaign gets as many episodes."""
    benchmark = runner.benchmark
    if isinstance(benchmark.settings.sequences, int):
        return sorted(benchmark.official_sequences(), key=lambda sequence: sequence.index)
    return sorted(benchmark.sequences(), key=lambda sequence: sequence.index)
