"""The workers of a job: each a simulator and a policy, playing episodes."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sweepgate.base import stopwatch
from sweepgate.gates.clearance import Clearance
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding
from sweepgate.gates.lead import Lead
from sweepgate.gates.running import further_findings
from sweepgate.rollout.batching import NamedOpener
from sweepgate.rollout.evaluator import Evaluator
from sweepgate.rollout.fingerprint import compare, frozen_cameras, take_fingerprint
from sweepgate.rollout.record import Rollout
from sweepgate.rollout.runner import Runner
from sweepgate.rollout.workers import Workers
from sweepgate.run.guard import BenchmarkGuard
from sweepgate.run.job_workers import open_job_workers, simulators_of
from sweepgate.run.run import Run
from sweepgate.sweep.episodes import Episode, Sequences


@dataclass(frozen=True)
class Task:
    checkpoint: str
    # A clearance has the node checked against it, and a lead has the checkpoint's own gates run.
    what: Episode | Clearance | Lead


@dataclass(frozen=True)
class Done:
    result: Any  # rollouts, the node's facts, or findings
    seconds: dict[str, float]


class JobWorkers:
    """They go on to the job's next checkpoint if its model has a process of its own.

    Otherwise they start anew, so that nothing of one model can reach the next.
    """

    def __init__(self, run: Run, cores: int, log: Path, several: bool) -> None:
        """`several`: the job has more than one checkpoint."""
        self._run, self._cores, self._several, self.log = run, cores, several, log
        self._stack = ExitStack()
        self._kind: object = None
        self._workers: Workers[Task, Done] | None = None

    def count(self, name: str) -> int:
        return simulators_of(self._run.campaign.checkpoints[name], self._cores)

    def of(self, name: str, clearance: Clearance) -> Workers[Task, Done]:
        count = self.count(name)
        shared = clearance.batch if count > 1 else clearance.stateless and self._several
        kind = None if shared else name, count, bool(clearance.fast), clearance.isolate
        if self._workers is None or kind != self._kind:
            self.close()
            opener = partial(_open, self._run, self.log, *kind[2:])
            opened = open_job_workers(self._run, self.log, count, shared, opener)
            self._workers, self._kind = self._stack.enter_context(opened), kind
        return self._workers

    def close(self) -> None:
        self._workers = None
        self._stack.close()


@contextmanager
def _open(
    run: Run, log: Path, fast: bool, isolate: bool, policy: NamedOpener
) -> Iterator[Callable[[Task], Done]]:
    stopwatch.take()  # the parent's
    with stopwatch.spending(stopwatch.LOADING):
        worker = _Worker(run, log, Runner(run.adapter, fast=fast, isolate=isolate), policy)
    with worker.runner, closing(worker):
        yield worker.handle


class _Worker:
    def __init__(self, run: Run, log: Path, runner: Runner, policy: NamedOpener) -> None:
        self._run, self._log, self.runner, self._policy = run, log, runner, policy
        self._sequences, self._guard = Sequences(run.adapter), BenchmarkGuard(run)
        self._evaluators: dict[str, Evaluator] = {}  # of one checkpoint at most

    def close(self) -> None:
        while self._evaluators:
            self._evaluators.popitem()[1].close()

    def handle(self, task: Task) -> Done:
        if (name := task.checkpoint) not in self._evaluators:
            self.close()
            checkpoint, opener = self._run.campaign.checkpoints[name], partial(self._policy, name)
            self._evaluators[name] = Evaluator(self.runner, checkpoint, self._log, opener)
        evaluator = self._evaluators[name]
        result: object
        if isinstance(task.what, Clearance):
            with stopwatch.spending(stopwatch.LOADING):
                result = self._check_node(evaluator, task.what)
        elif isinstance(task.what, Lead):
            result = self._gate(evaluator, name, task.what)
        else:
            with stopwatch.spending(stopwatch.SIMULATING):
                result = self._play(evaluator, task.what)
        self._guard.check()
        seconds = stopwatch.take()
        if isinstance(task.what, Lead):  # the rest is the gates' time
            seconds = {stopwatch.LOADING: seconds[stopwatch.LOADING]}
        return Done(result, seconds)

    def _check_node(self, evaluator: Evaluator, clearance: Clearance) -> dict[str, Any]:
        found = take_fingerprint(self.runner, evaluator.resolution.view)
        node: dict[str, Any] = {**found.hardware, "renderer": found.renderer}
        if reference := clearance.fingerprint:
            node["difference"] = asdict(compare(found, reference))
            node["like"] = all(found.hardware[p] == reference.hardware[p] for p in ("cpu", "gpu"))
        return node | {"fast": self.runner.fast}

    def _gate(self, evaluator: Evaluator, name: str, lead: Lead) -> list[Finding]:
        settings = self.runner.fast, self.runner.isolate
        try:
            return further_findings(Context(self._run, name, evaluator=evaluator), lead)
        finally:
            self.runner.fast, self.runner.isolate = settings

    def _play(self, evaluator: Evaluator, episode: Episode) -> list[Rollout]:
        sequence, runner = self._sequences.of(episode), self.runner
        rollouts = evaluator.play(sequence, episode.seed)
        # A camera may only have lost sight of the arm, so a probe decides.
        if runner.frames_froze and (frozen := frozen_cameras(runner, evaluator.resolution.view)):
            runner.close()
            cause = f"the frames of {', '.join(frozen)} froze"
            return [Rollout(sequence.subtasks[0], "error", error=cause)]
        return rollouts
