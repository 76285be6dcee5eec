"""What a gate works with."""

import pickle
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from sweepgate.base.files import atomic
from sweepgate.base.pickles import unpickle
from sweepgate.benchmarks import load_benchmark
from sweepgate.benchmarks.base import Demonstration, Replay, Subtask
from sweepgate.campaign.model import Checkpoint
from sweepgate.contracts.native import View
from sweepgate.rollout.evaluator import Evaluator
from sweepgate.rollout.recording import record_teacher
from sweepgate.rollout.replay import Trace, replay
from sweepgate.rollout.runner import Runner
from sweepgate.rollout.workers import RESET_GRACE, heartbeat
from sweepgate.run.run import Run
from sweepgate.teachers.sample import Quota, sample_demonstrations

Item = TypeVar("Item")


class Context:
    """The campaign, its simulator, and measurements that several gates share."""

    def __init__(self, run: Run, name: str | None = None) -> None:
        self.run, self.campaign = run, run.campaign
        self.name = name  # the checkpoint's, for its gates
        self.benchmark = load_benchmark(run.campaign.benchmark)
        self.runner = Runner(self.benchmark, fast=run.campaign.sweep.fast)

    def close(self) -> None:
        if "evaluator" in vars(self):
            self.evaluator.close()
        self.runner.close()

    @property
    def checkpoint(self) -> Checkpoint:
        assert self.name is not None, "only the gates of a checkpoint have one"
        return self.campaign.checkpoints[self.name]

    @cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(
            self.runner, self.checkpoint, self.run.logs / f"gates-{self.name}.policy.log"
        )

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
        return f"{self.campaign.teacher.source} holds no episode of this campaign's tasks"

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
            items: list[Item] = unpickle(stream, path, (Demonstration, Subtask, Replay, Trace))
        return items
