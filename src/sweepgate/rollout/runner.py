"""Stepping the simulator."""

import hashlib
import logging
import math
import time
from collections.abc import Callable
from dataclasses import replace
from types import TracebackType

from sweepgate.base.digests import KEY_LENGTH, digest_arrays, digest_of
from sweepgate.base.errors import Killed, describe
from sweepgate.benchmarks.base import Benchmark, Progress, Sequence, Simulator, Snapshot, Subtask
from sweepgate.benchmarks.stand_in import advance, with_snapshots
from sweepgate.contracts.model import limit_in
from sweepgate.contracts.native import Array, Chunk, View
from sweepgate.contracts.resolve import Resolution
from sweepgate.policies.base import Policy
from sweepgate.rollout.actors import Actor, PolicyActor
from sweepgate.rollout.behaviour import completed, smoothness
from sweepgate.rollout.record import Outcome, Rollout
from sweepgate.rollout.workers import LOAD_GRACE, RESET_GRACE, heartbeat, playing

logger = logging.getLogger(__name__)

# Called at the start of a rollout and after each of its steps.
Watcher = Callable[[Simulator], object]


class Runner:
    """Owns the process's simulator, which it opens when needed, and counts the rollouts."""

    def __init__(
        self,
        benchmark: Benchmark,
        view: View | None = None,
        fast: bool = True,
        isolate: bool = False,
    ) -> None:
        """With `isolate`, each start gets a new simulator."""
        self.benchmark, self.view, self.fast, self.isolate = (
            benchmark,
            view or View(),
            fast,
            isolate,
        )
        self.rollouts = 0
        self.before_rollout: Callable[[], None] = lambda: None
        self.on_rollout: Callable[[Rollout], None] = lambda rollout: None
        self.frames_froze = False  # in a policy's last episode, one stayed while the hand moved
        self._simulator: Simulator | None = None
        self._opened_as = self.view, fast
        self._start: Sequence | Snapshot | None = None  # the last that the simulator went to
        self._ended = False  # the simulator has ended that episode

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self.close()

    @property
    def simulator(self) -> Simulator:
        """One that has the present `view` and `fast`."""
        if self._opened_as != (self.view, self.fast):
            self.close()
        if self._simulator is None:
            self._simulator = with_snapshots(self.benchmark.simulator(self.view, self.fast))
            self._opened_as = self.view, self.fast
        return self._simulator

    def close(self) -> None:
        simulator, self._simulator, self._start = self._simulator, None, None
        if simulator is not None:
            simulator.close()

    def go_to(self, start: Sequence | Snapshot) -> None:
        """Go to an official start or an exact one."""
        if isinstance(start, Sequence):
            self._prepare(start)
        heartbeat(RESET_GRACE)
        if self.isolate and self._start is not None:
            self.close()
        simulator = self.simulator
        self._start, self._ended = start, False
        if isinstance(start, Sequence):
            simulator.reset(start)
        else:
            simulator.restore(start)
        heartbeat()

    def _prepare(self, sequence: Sequence) -> None:
        heartbeat(RESET_GRACE)
        more = self.simulator.can("prepare")
        while more:
            heartbeat(LOAD_GRACE)
            more = self.simulator.prepare(sequence)

    def hold(self) -> Array:
        """The action that keeps the robot where it is now."""
        return self.benchmark.conventions.actions.hold(self.simulator.posture())

    def probe(self, steps: int, seed: int = 0) -> Array:
        """Gentle actions from where the robot is now."""
        return self.benchmark.conventions.actions.probe(self.hold(), steps, seed)

    def step_limit(self, sequence: Sequence, resolution: Resolution) -> int:
        """A policy's limit: its contract's, else the campaign's, else the official one."""
        asked = limit_in(resolution.max_steps, sequence.suite) or self.benchmark.settings.max_steps
        return asked or self.benchmark.step_limit(sequence)

    def evaluate(
        self,
        policy: Policy,
        resolution: Resolution,
        sequence: Sequence,
        seed: int = 0,
        watch: Watcher | None = None,
    ) -> list[Rollout]:
        """One episode of a policy."""
        self.view = resolution.view
        actor = PolicyActor(policy, self.benchmark, resolution, sequence, seed)
        rollouts = self.episode(sequence, actor, self.step_limit(sequence, resolution), watch)
        self.frames_froze = actor.frames.suspicious
        return rollouts

    def episode(
        self, sequence: Sequence, actor: Actor, limit: int, watch: Watcher | None = None
    ) -> list[Rollout]:
        """Reset, then attempt the subtasks in turn, up to the first that does not succeed."""
        began = time.perf_counter()
        self.go_to(sequence)
        reset_seconds = time.perf_counter() - began
        rollouts = []
        for index, subtask in enumerate(sequence.subtasks):
            rollouts.append(self.attempt(subtask, actor, limit, index, watch))
            if rollouts[-1].outcome != "success":
                break
        rollouts[0] = replace(rollouts[0], seconds=rollouts[0].seconds + reset_seconds)
        return rollouts

    def attempt(
        self,
        subtask: Subtask,
        actor: Actor,
        limit: int,
        index: int = 0,
        watch: Watcher | None = None,
        past_success: bool = False,
    ) -> Rollout:
        """One rollout from the present state. Whatever goes wrong in it makes it an `error`."""
        self.before_rollout()
        began = time.perf_counter()
        self.rollouts += 1
        playing()
        simulator = self.simulator
        start = simulator.state().flat
        trace = hashlib.sha256(start.tobytes())
        executed: list[Chunk] = []
        steps, completion, error = 0, None, None
        progress, killed, reward = Progress(), False, None
        verdict: bool | None = None  # None: the simulator has given none
        by_last = self.benchmark.success_at == "last"
        goes_on = past_success or by_last or not self.benchmark.ends_at_success

        def over() -> bool:
            return steps >= limit or self._ended or (completion is not None and not goes_on)

        try:
            simulator.begin(subtask)
            subtask = replace(subtask, instruction=simulator.instruction() or subtask.instruction)
            actor.begin(index, subtask)
            if watch:
                watch(simulator)
            while not over() and (chunk := actor.chunk(simulator)) is not None:
                self.benchmark.check(chunk)
                first = steps
                for action in chunk.actions:
                    if steps > first:
                        actor.glance(simulator)
                    if step := advance(simulator, action, chunk.absolute):
                        self._ended, reward = bool(step.ended), _plus(reward, step.reward)
                    steps += 1
                    heartbeat()
                    trace.update(action.tobytes() + simulator.state().flat.tobytes())
                    if completion is None or by_last:
                        now = simulator.succeeded()
                        verdict = None if now is None and verdict is None else bool(now)
                        completion = completion or (steps if verdict else None)
                    progress = simulator.progress()
                    if watch:
                        watch(simulator)
                    if over():
                        break
                executed.append(Chunk(chunk.actions[: steps - first].copy(), chunk.absolute))
        except (Exception, SystemExit) as raised:
            logger.exception("%s, step %d", subtask.task, steps)
            error, killed = f"step {steps}: {describe(raised)}", isinstance(raised, Killed)
        outcome: Outcome = "error" if error else "success" if verdict else "failure"
        if not error and verdict is None and steps:
            outcome = "completed"
        smooth, jerk = smoothness(executed, self.benchmark.conventions.actions)
        rollout = Rollout(
            subtask,
            outcome,
            steps,
            tuple(executed),
            completion,
            start_digest=digest_arrays(start) if start.size else self._digest_of_condition(),
            trace_digest=trace.hexdigest()[:KEY_LENGTH],
            error=error,
            killed=killed,
            seconds=time.perf_counter() - began,
            progress=completed(progress) if outcome == "success" else progress,
            smoothness=smooth,
            jerk=jerk,
            reward=None if error else reward,
        )
        self.on_rollout(rollout)
        return rollout

    def _digest_of_condition(self) -> str:
        """All that tells starts apart, where the simulator shows nothing but frames."""
        return digest_of(self._start.condition if isinstance(self._start, Sequence) else None)


def _plus(total: float | None, reward: float | None) -> float | None:
    if reward is None:
        return total
    if not math.isfinite(reward):
        raise ValueError(f"the simulator gave a reward of {reward}")
    return (total or 0.0) + float(reward)
