"""What a gate works with."""

import pickle
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from sweepgate.base.files import atomic, locate
from sweepgate.base.pickles import unpickle
from sweepgate.benchmarks import load_benchmark
from sweepgate.benchmarks.base import Demonstration, Replay, Sequence, Subtask
from sweepgate.campaign.model import Checkpoint
from sweepgate.contracts.native import Observation, RobotState, View
from sweepgate.policies.base import Policy
from sweepgate.rollout.evaluator import Evaluator
from sweepgate.rollout.record import Rollout
from sweepgate.rollout.recording import record_teacher
from sweepgate.rollout.replay import Trace, replay
from sweepgate.rollout.runner import Runner
from sweepgate.rollout.workers import RESET_GRACE, heartbeat
from sweepgate.run.guard import ModelGuard
from sweepgate.run.run import Run
from sweepgate.teachers.exports import find_export
from sweepgate.teachers.sample import Quota, sample_demonstrations

Item = TypeVar("Item")

SHARED_TYPES = (Demonstration, Subtask, Replay, Trace, RobotState)
GATE_SEED = 0  # not one of the campaign's, so that changing those reruns no gate


class TimedEvaluator(Evaluator):
    """Remembers how long the policy took to load, whichever gate first needed it."""

    load_seconds = 0.0

    @property
    def policy(self) -> Policy:
        began = time.perf_counter()
        policy = super().policy
        self.load_seconds = max(self.load_seconds, time.perf_counter() - began)
        return policy


class Context:
    """The campaign, its simulator, and measurements that several gates share."""

    def __init__(self, run: Run, name: str | None = None) -> None:
        self.run, self.campaign = run, run.campaign
        self.name = name  # the checkpoint's, for its gates
        self.benchmark = load_benchmark(run.campaign.benchmark)
        self.runner = Runner(self.benchmark, fast=run.campaign.sweep.fast)
        self._played: dict[tuple[object, ...], list[Rollout]] = {}
        self.blocked = False  # an earlier gate has rejected the checkpoint's score
        self.moments: list[Observation] | None = None  # kept for `Questions`
        self._posed: tuple[str, str] | None = None

    def close(self) -> None:
        if "evaluator" in vars(self):
            self.evaluator.close()
        self.runner.close()

    @property
    def checkpoint(self) -> Checkpoint:
        assert self.name is not None, "only the gates of a checkpoint have one"
        return self.campaign.checkpoints[self.name]

    @cached_property
    def evaluator(self) -> TimedEvaluator:
        return TimedEvaluator(self.runner, self.checkpoint, self.policy_log, self.guard.open)

    @cached_property
    def guard(self) -> ModelGuard:
        assert self.name is not None
        return ModelGuard(self.run, self.name, self.benchmark, self.policy_log)

    @property
    def policy_log(self) -> Path:
        return self.run.logs / f"gates-{self.name}.policy.log"

    def play(self, sequence: Sequence) -> list[Rollout]:
        """The checkpoint's episode on this sequence. It is played once, for all the gates."""
        key = sequence.suite, sequence.index, sequence.subtasks
        pose = sequence.suite, sequence.subtasks[0].task
        if key not in self._played:
            if pose != self._posed:  # a scene may have to be built, which is not the episode's time
                self.runner.use(self.evaluator.resolution.view)
                self.runner.go_to(sequence)
                self._posed = pose
            self._played[key] = self.evaluator.play(sequence, GATE_SEED)
        return self._played[key]

    @property
    def played(self) -> list[Rollout]:
        return [rollout for episode in self._played.values() for rollout in episode]

    @cached_property
    def episodes(self) -> list[Demonstration]:
        """A sample of the teacher's episodes; none without a teacher."""
        teacher = self.campaign.teacher
        if teacher is None:
            return []
        quota = Quota(teacher, self.benchmark)
        if teacher.source != "scripted":
            heartbeat(RESET_GRACE)
            return sample_demonstrations(teacher.source, self.benchmark, quota)
        return self._shared("episodes", lambda: record_teacher(self.runner, quota))

    @cached_property
    def replays(self) -> list[Trace]:
        """Each episode, whole, from its exact start, through the sweep's path."""
        episodes = self.episodes
        return self._shared(
            "replays",
            lambda: [replay(self.runner, e.start, e.subtask, e.actions) for e in episodes],
        )

    @cached_property
    def bare_replays(self) -> list[Replay]:
        """The same on the stock simulator."""

        def one(episode: Demonstration) -> Replay:
            self.runner.close()
            self.runner.rollouts += 1
            heartbeat(RESET_GRACE)
            return self.benchmark.replay_bare(episode)

        episodes = self.episodes
        return self._shared("bare", lambda: [one(episode) for episode in episodes])

    @property
    def by_task(self) -> dict[str, list[int]]:
        """The positions in `episodes` of each task's episodes."""
        tasks: dict[str, list[int]] = {}
        for number, episode in enumerate(self.episodes):
            tasks.setdefault(episode.subtask.task, []).append(number)
        return tasks

    @property
    def why_no_teacher(self) -> str:
        if self.campaign.teacher is None:
            return "the campaign has no teacher; add `teacher: {source: scripted}`, or a path"
        source = self.campaign.teacher.source
        if source != "scripted":
            data = find_export(locate(source, "teacher.source"), self.benchmark)
            if data.is_stateless:
                return (
                    f"{data.format} keeps no simulator states, so {source} cannot be replayed: "
                    "give it as teacher.export.path, and the data it was made from as the source"
                )
        return f"{source} holds no episode of this campaign's tasks"

    def _shared(self, name: str, measure: Callable[[], list[Item]]) -> list[Item]:
        """Measured by the first gate of this run that needs it; each gate is its own process."""
        path = self.run.folder / f"teacher-{name}.pickle"
        if not path.exists():
            self.runner.use(View())
            measured = measure()
            with atomic(path) as scratch:
                scratch.write_bytes(pickle.dumps(measured))
            return measured
        with path.open("rb") as stream:
            items: list[Item] = unpickle(stream, path, SHARED_TYPES)
        return items
