"""The workers of a shard: each a simulator and a policy, playing episodes."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from sweepgate.gates.clearance import Clearance
from sweepgate.rollout.batching import PolicyOpener
from sweepgate.rollout.evaluator import Evaluator
from sweepgate.rollout.fingerprint import compare, frozen_cameras, take_fingerprint
from sweepgate.rollout.record import Rollout
from sweepgate.rollout.runner import Runner
from sweepgate.rollout.workers import Workers
from sweepgate.run.guard import BenchmarkGuard
from sweepgate.run.job_workers import open_job_workers
from sweepgate.run.run import Run
from sweepgate.sweep.episodes import Episode, Sequences

CHECK_NODE = "check-node"  # the job that comes before any episode
Job = Episode | str


def open_workers(
    run: Run, name: str, clearance: Clearance, log: Path, cores: int
) -> AbstractContextManager[Workers[Job, Any]]:
    opener = partial(_open, run, name, clearance, log)
    return open_job_workers(run, name, log, cores, clearance.batch, opener)


@contextmanager
def _open(
    run: Run, name: str, clearance: Clearance, log: Path, opener: PolicyOpener
) -> Iterator[Callable[[Job], Any]]:
    fast, sequences, guard = bool(clearance.fast), Sequences(run.adapter), BenchmarkGuard(run)
    with (
        Runner(run.adapter, fast=fast, isolate=clearance.isolate) as runner,
        closing(Evaluator(runner, run.campaign.checkpoints[name], log, opener)) as evaluator,
    ):
        view = evaluator.resolution.view

        def check_node() -> dict[str, Any]:
            found = take_fingerprint(runner, view)
            node: dict[str, Any] = {**found.hardware, "renderer": found.renderer, "fast": fast}
            if reference := clearance.fingerprint:
                node["difference"] = asdict(compare(found, reference))
                node["like"] = all(
                    found.hardware[p] == reference.hardware[p] for p in ("cpu", "gpu")
                )
            return node

        def handle(job: Job) -> Any:
            if isinstance(job, str):
                return check_node()
            sequence = sequences.of(job)
            rollouts = evaluator.play(sequence, job.seed)
            # A camera may only have lost sight of the arm, so a probe decides.
            if runner.frames_froze and (frozen := frozen_cameras(runner, view)):
                runner.close()
                cause = f"the frames of {', '.join(frozen)} froze"
                rollouts = [Rollout(sequence.subtasks[0], "error", error=cause)]
            guard.check()
            return rollouts

        yield handle
