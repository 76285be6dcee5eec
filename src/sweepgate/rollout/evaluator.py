"""A checkpoint, ready to play episodes."""

import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from sweepgate.base.errors import Killed, describe
from sweepgate.base.stopwatch import LOADING, spending
from sweepgate.benchmarks.base import Sequence
from sweepgate.campaign.model import Checkpoint
from sweepgate.contracts.resolve import Resolution, resolve
from sweepgate.policies.base import Policy
from sweepgate.policies.hosting import open_policy
from sweepgate.rollout.batching import PolicyOpener
from sweepgate.rollout.record import Rollout
from sweepgate.rollout.runner import Runner, Watcher, logger
from sweepgate.rollout.workers import LOAD_GRACE, heartbeat


class Evaluator:
    """Loads the policy when it is first needed, and again after an error, which may poison it."""

    def __init__(
        self, runner: Runner, checkpoint: Checkpoint, log: Path, opener: PolicyOpener | None = None
    ) -> None:
        """`opener` takes the place of a plain load: a job checks its model, and may share it."""
        benchmark = runner.benchmark
        self.resolution = resolve(
            checkpoint.contract, benchmark.conventions, benchmark.settings.cameras
        )
        self.runner = runner
        self._open = opener or partial(open_policy, checkpoint, benchmark, log)
        self._stack = ExitStack()
        self._policy: Policy | None = None
        self.killed = False  # a process of the policy has been
        self.load_seconds = 0.0  # of the longest load

    @property
    def policy(self) -> Policy:
        if self._policy is None:
            heartbeat(LOAD_GRACE)
            began = time.perf_counter()
            with spending(LOADING):
                self._policy = self._stack.enter_context(self._open())
            self.load_seconds = max(self.load_seconds, time.perf_counter() - began)
            heartbeat()
        return self._policy

    def play(
        self,
        sequence: Sequence,
        seed: int = 0,
        resolution: Resolution | None = None,
        watch: Watcher | None = None,
    ) -> list[Rollout]:
        """One episode, under the checkpoint's own contract unless another is given."""
        try:
            policy = self.policy
        except (Exception, SystemExit) as error:
            logger.exception("the policy did not load")
            cause = f"the policy did not load: {describe(error)}"
            killed = isinstance(error, Killed)
            rollouts = [
                Rollout(sequence.subtasks[0], "error", error=cause, killed=killed, began=False)
            ]
        else:
            resolution = resolution or self.resolution
            rollouts = self.runner.evaluate(policy, resolution, sequence, seed, watch)
        self.killed |= rollouts[-1].killed
        if rollouts[-1].outcome == "error":
            self.close()
        return rollouts

    def close(self) -> None:
        self._policy = None
        self._stack.close()
