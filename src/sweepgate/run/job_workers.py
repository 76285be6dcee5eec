"""A job's worker processes: a simulator for each core, and their models."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from sweepgate.campaign.model import Checkpoint
from sweepgate.policies.hosting import instance_limit
from sweepgate.rollout.batching import PolicyOpener, share
from sweepgate.rollout.workers import Workers
from sweepgate.run.guard import ModelGuard
from sweepgate.run.run import Run

WorkerOpener = Callable[[PolicyOpener], AbstractContextManager[Callable[[Any], Any]]]


def simulators_of(checkpoint: Checkpoint, cores: int) -> int:
    return min(cores, instance_limit(checkpoint) or cores)


@contextmanager
def open_job_workers(
    run: Run,
    name: str,
    log: Path,
    cores: int,
    batch: bool,
    opener: WorkerOpener,
) -> Iterator[Workers[Any, Any]]:
    """With `batch` they share one model. `opener` is given the way to a worker's policy."""
    count, patience = (
        simulators_of(run.campaign.checkpoints[name], cores),
        run.campaign.sweep.watchdog,
    )
    with ExitStack() as stack:
        policy: PolicyOpener = ModelGuard(run, name, log).open
        if count > 1 and batch:
            policy = stack.enter_context(share(policy, count, patience))
        yield stack.enter_context(closing(Workers(partial(opener, policy), count, patience)))
