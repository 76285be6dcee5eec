"""Open-loop actions through the same path as a policy's."""

from dataclasses import dataclass, replace

import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.base import Replay, Sequence, Simulator, Snapshot, Subtask
from sweepgate.contracts.native import ActionSpace, Array, Conventions, RobotState
from sweepgate.rollout.actors import Playback
from sweepgate.rollout.runner import Runner

EFFECT_THRESHOLD = 0.005  # metres or radians: above what an object moves while it settles


@dataclass(frozen=True)
class Trace(Replay):
    effects: Array  # (steps + 1,): how far the task's object has moved
    robot_size: int = 0  # the columns of `states` before the scene's

    @property
    def onset(self) -> int | None:
        """The first step at which the task's object responds."""
        moved = np.flatnonzero(self.effects > EFFECT_THRESHOLD)
        return int(moved[0]) if len(moved) else None


class Tracer:
    """A watcher that keeps every state."""

    def __init__(self, conventions: Conventions) -> None:
        self._conventions = conventions
        self._reported: RobotState | None = None
        self._states: list[Array] = []
        self._effects: list[float] = []

    def __call__(self, simulator: Simulator) -> None:
        if len(self._states) == 1:
            self._reported = self._conventions.robot(simulator.observe())
        state = simulator.state()
        self._robot_size = len(state.robot)
        self._states.append(state.flat)
        self._effects.append(simulator.effect())

    def trace(self, completion: int | None) -> Trace:
        states, effects = np.array(self._states), np.array(self._effects)
        return Trace(states, completion, effects, self._robot_size, reported=self._reported)


def replay(
    runner: Runner,
    start: Sequence | Snapshot | None,
    subtask: Subtask,
    actions: Array,
    absolute: bool = False,
) -> Trace:
    """Play all the actions from `start`, or from where the simulator is if that is None."""
    if start is not None:
        runner.go_to(start)
    chunks = [replace(runner.benchmark.chunk(actions), absolute=absolute)] if len(actions) else []
    tracer = Tracer(runner.benchmark.conventions)
    rollout = runner.attempt(
        subtask, Playback([chunks]), len(actions), watch=tracer, past_success=True
    )
    if rollout.error:
        raise SweepgateError(f"the replay of {subtask.task} stopped at {rollout.error}")
    return tracer.trace(rollout.completion)


def probe_actions(space: ActionSpace, steps: int, seed: int = 0) -> Array:
    """A gentle wander that ends with the gripper closed, so that it leaves state behind."""
    actions = np.random.default_rng(seed).uniform(-0.3, 0.3, (steps, space.dim))
    actions[:, -1] = space.gripper_close
    actions[: steps // 2, -1] = space.gripper_open
    return actions


def divergence(first: Array, second: Array) -> Array:
    """For each step that both have, the largest difference in any joint or pose coordinate."""
    steps = min(len(first), len(second))
    gaps: Array = np.abs(first[:steps] - second[:steps]).max(axis=1)
    return gaps
