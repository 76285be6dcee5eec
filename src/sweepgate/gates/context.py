"""What a gate works with."""

import pickle
from collections.abc import Callable, Hashable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from sweepgate.base.digests import digest_of
from sweepgate.base.files import atomic
from sweepgate.base.pickles import unpickle
from sweepgate.benchmarks.base import Benchmark, Demonstration, Replay, Sequence, Subtask
from sweepgate.campaign.model import Checkpoint
from sweepgate.contracts.native import RobotState, View
from sweepgate.contracts.resolve import Resolution
from sweepgate.gates._reset.histories import History, measure_histories
from sweepgate.gates.clearance import NOTHING
from sweepgate.gates.lead import Lead
from sweepgate.policies.base import Policy
from sweepgate.rollout.evaluator import Evaluator
from sweepgate.rollout.history import Leak
from sweepgate.rollout.probe import PolicyProbe
from sweepgate.rollout.record import Rollout
from sweepgate.rollout.recording import record_teacher
from sweepgate.rollout.replay import Trace, replay
from sweepgate.rollout.runner import Runner
from sweepgate.rollout.workers import RESET_GRACE, heartbeat
from sweepgate.run.guard import ModelGuard
from sweepgate.run.run import Run
from sweepgate.teachers.sample import Quota, sample_demonstrations

Item = TypeVar("Item")

SHARED_TYPES = (Demonstration, Subtask, Replay, Trace, RobotState, History, Leak)
GATE_SEED = 0  # not one of the campaign's, so that changing those reruns no gate


class Context:
    """The campaign, its simulator, and measurements that several gates share."""

    def __init__(
        self,
        run: Run,
        name: str | None = None,
        cores: int | None = None,
        evaluator: Evaluator | None = None,
    ) -> None:
        """`evaluator` is that of a job of the sweep, which lends its model and its simulator."""
        if evaluator:
            self.evaluator, self.runner = evaluator, evaluator.runner
        self.run = run = run.of(name) if name else run
        self.campaign = run.campaign
        self.name = name  # the checkpoint's, for its gates
        self.cores = cores or run.campaign.sweep.cores  # the job's
        self.clearance = NOTHING  # what the gates before this one have established
        self.lead: Lead | None = None  # if that checkpoint has passed the series' gates for it
        self._measured: dict[Hashable, Any] = {}
        self._posed: tuple[str, str] | None = None

    def close(self) -> None:
        for name in "evaluator", "runner":
            if name in vars(self):
                vars(self)[name].close()

    @property
    def benchmark(self) -> Benchmark:
        return self.run.adapter

    @cached_property
    def runner(self) -> Runner:
        return Runner(self.benchmark, fast=self.campaign.sweep.fast)

    @property
    def rollouts(self) -> int:
        return self.runner.rollouts if "runner" in vars(self) else 0

    def set_up_runner(self) -> None:
        """As each gate finds it, whatever the one before has done."""
        self.runner.view = self.evaluator.resolution.view if self.name else View()
        self.runner.fast = self.campaign.sweep.fast and self.clearance.fast is not False
        self.runner.isolate = self.clearance.isolate

    def once(self, name: Hashable, measure: Callable[[], Item]) -> Item:
        """A measurement that several gates need. It is the same whichever asks first."""
        key = name, self.runner.fast, self.runner.isolate
        if key not in self._measured:
            self._measured[key] = measure()
        return self._measured[key]

    @property
    def checkpoint(self) -> Checkpoint:
        assert self.name is not None, "only the gates of a checkpoint have one"
        return self.campaign.checkpoints[self.name]

    @property
    def series(self) -> list[str]:
        """The other checkpoints that differ from this one in their weights alone."""
        assert self.name
        keys = self.run.keys.checkpoints
        return [
            name
            for name in self.run.series_of(self.name).checkpoints
            if name not in self.run.gone and keys[name].weights != keys[self.name].weights
        ]

    @property
    def may_have_series(self) -> bool:
        """A glob of one checkpoint will match more."""
        return bool(self.series or self.run.series_of(str(self.name)).pattern)

    @property
    def is_early(self) -> bool:
        """Its training went on, or is going on, so it may only have been too slow or too timid."""
        series = self.run.series_of(name := str(self.name))
        later = series.ordered and any(series.steps[n] > series.steps[name] for n in self.series)
        return later or (self.run.watching and series.pattern is not None)

    @cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.runner, self.checkpoint, self.policy_log, self.guard.open)

    @cached_property
    def guard(self) -> ModelGuard:
        assert self.name is not None
        return ModelGuard(self.run, self.name, self.policy_log)

    @property
    def policy_log(self) -> Path:
        return self.run.logs / f"gates-{self.name}.policy.log"

    def probe(
        self, policy: Policy | None = None, resolution: Resolution | None = None
    ) -> PolicyProbe:
        """By default, of the checkpoint under its own contract."""
        resolution = resolution or self.evaluator.resolution
        return PolicyProbe(policy or self.evaluator.policy, resolution, self.benchmark)

    def play(self, sequence: Sequence) -> list[Rollout]:
        """The checkpoint's episode on this sequence."""

        def measure() -> list[Rollout]:
            pose = sequence.suite, sequence.subtasks[0].task
            if pose != self._posed:  # a scene may have to be built, which is not the episode's time
                self.runner.view = self.evaluator.resolution.view
                self.runner.go_to(sequence)
                self._posed = pose
            return self.evaluator.play(sequence, GATE_SEED)

        return self.once((sequence.suite, sequence.index, sequence.subtasks), measure)

    @cached_property
    def histories(self) -> list[History]:
        """For each suite, whether an episode depends on those before it."""
        teacher = self.campaign.teacher
        recorded = self.episodes if teacher and teacher.source != "scripted" else []
        return self._shared("histories", lambda: measure_histories(self.runner, recorded))

    @property
    def replayer(self) -> Runner:
        """The runner for a teacher's episodes: as the sweep's will be, so that they repeat."""
        self.runner.isolate = self.clearance.isolate or any(h.cured for h in self.histories)
        return self.runner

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
        return self._shared("episodes", lambda: record_teacher(self.replayer, quota))

    @cached_property
    def replays(self) -> list[Trace]:
        """Each episode, whole, from its exact start, through the sweep's path."""
        episodes = self.episodes
        return self._shared(
            "replays",
            lambda: [replay(self.replayer, e.start, e.subtask, e.actions) for e in episodes],
        )

    @cached_property
    def bare_replays(self) -> list[Replay]:
        """The same on the stock simulator, for a benchmark that can."""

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

    def _shared(self, name: str, measure: Callable[[], list[Item]]) -> list[Item]:
        """Measured by the first gate of this run that needs it; each gate is its own process."""
        suites = self.run.suites_of(self.name) if self.name else ()
        path = self.run.folder / f"teacher-{name}{digest_of(suites) if suites else ''}.pickle"
        if not path.exists():
            view, self.runner.view = self.runner.view, View()
            measured = measure()
            self.runner.view = view
            with atomic(path) as scratch:
                scratch.write_bytes(pickle.dumps(measured))
            return measured
        with path.open("rb") as stream:
            items: list[Item] = unpickle(stream, path, SHARED_TYPES)
        return items
