"""Open-loop actions through the same path as a policy's."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.base import Replay, Sequence, Simulator, Snapshot, Subtask
from sweepgate.contracts.native import Array, Chunk, Conventions, RobotState
from sweepgate.rollout.actors import Playback
from sweepgate.rollout.record import Rollout
from sweepgate.rollout.runner import Runner, Watcher

EFFECT_THRESHOLD = 0.005  # metres or radians: above what an object moves while it settles

Start = Sequence | Snapshot | None  # None: from where the simulator is


@dataclass(frozen=True)
class Trace(Replay):
    effects: Array = field(kw_only=True)  # (steps + 1,): how far the task's object has moved
    robot_size: int = field(default=0, kw_only=True)  # the columns of `states` before the scene's

    @property
    def onset(self) -> int | None:
        """The first step at which the task's object responds."""
        moved = np.flatnonzero(self.effects > EFFECT_THRESHOLD)
        return int(moved[0]) if len(moved) else None


class Tracer:
    """A watcher that keeps every state."""

    def __init__(self, conventions: Conventions) -> None:
        self._first_arm = next(iter(conventions.arms.values()), None)
        self._reported: RobotState | None = None
        self._states: list[Array] = []
        self._effects: list[float] = []

    def __call__(self, simulator: Simulator) -> None:
        if len(self._states) == 1 and self._first_arm:
            self._reported = self._first_arm(simulator.observe())
        state = simulator.state()
        self._robot_size = len(state.robot)
        self._states.append(state.flat)
        self._effects.append(simulator.effect())

    def trace(self, completion: int | None) -> Trace:
        states, effects = np.array(self._states), np.array(self._effects)
        return Trace(
            states, completion, self._reported, effects=effects, robot_size=self._robot_size
        )


def play_back(
    runner: Runner,
    start: Start,
    subtask: Subtask,
    chunks: Iterable[Chunk],
    watch: Watcher,
    steps: int | None = None,
) -> Rollout:
    """Replay under `watch`, past a success: to the last action, or for so many `steps`.

    It stops sooner only where the simulator ends the episode. An error is a `SweepgateError`.
    """
    if start is not None:
        runner.go_to(start)
    chunks = [chunk for chunk in chunks if len(chunk.actions)]
    limit = sum(len(chunk.actions) for chunk in chunks) if steps is None else steps
    rollout = runner.attempt(subtask, Playback([chunks]), limit, watch=watch, past_success=True)
    if rollout.error:
        raise SweepgateError(f"the replay of {subtask.task} stopped at {rollout.error}")
    return rollout


def replay(
    runner: Runner, start: Start, subtask: Subtask, actions: Array, absolute: bool = False
) -> Trace:
    """Play all the actions, and keep the states."""
    chunks = [replace(runner.benchmark.chunk(actions), absolute=absolute)] if len(actions) else []
    tracer = Tracer(runner.benchmark.conventions)
    return tracer.trace(play_back(runner, start, subtask, chunks, tracer).completion)


def divergence(first: Array, second: Array) -> Array:
    """For each step that both have, the largest difference in any joint or pose coordinate."""
    steps = min(len(first), len(second))
    gaps: Array = np.abs(first[:steps] - second[:steps]).max(axis=1, initial=0)
    return gaps
