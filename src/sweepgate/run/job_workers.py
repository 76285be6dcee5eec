"""A job's worker processes: a simulator for each core, and their models."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from sweepgate.campaign.model import Checkpoint
from sweepgate.policies.hosting import instance_limit
from sweepgate.rollout.batching import NamedOpener, share
from sweepgate.rollout.workers import Workers
from sweepgate.run.guard import ModelGuard
from sweepgate.run.run import Run

WorkerOpener = Callable[[NamedOpener], AbstractContextManager[Callable[[Any], Any]]]


def simulators_of(checkpoint: Checkpoint, cores: int) -> int:
    return min(cores, instance_limit(checkpoint) or cores)


@contextmanager
def open_job_workers(
    run: Run, log: Path, count: int, shared: bool, opener: WorkerOpener
) -> Iterator[Workers[Any, Any]]:
    """If `shared`, the model has a process of its own. `opener` is given the way to a policy."""
    guard = cache(partial(ModelGuard, run, log=log))
    patience = run.campaign.sweep.watchdog
    with ExitStack() as stack:
        policy: NamedOpener = lambda name: guard(name).open()  # noqa: E731
        if shared:
            policy = stack.enter_context(share(policy, count, patience))
        yield stack.enter_context(closing(Workers(partial(opener, policy), count, patience)))
