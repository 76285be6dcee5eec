"""Actions on a stock environment, by robosuite's own `step`."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np

from sweepgate.benchmarks._mujoco.conventions import robot_state
from sweepgate.benchmarks._mujoco.scenes import read_state
from sweepgate.benchmarks.base import Replay
from sweepgate.contracts.native import Array


def play(env: Any, fixtures: list[int], actions: Array, solved: Callable[[bool], bool]) -> Replay:
    """From where `env` is. `solved` is asked after every step, and is given that step's `done`."""
    states, completion, reported = [read_state(env, fixtures).flat], None, None
    for steps, action in enumerate(actions, start=1):
        observation, _, done, _ = env.step(action.copy())
        reported = reported or robot_state(deepcopy(observation))
        states.append(read_state(env, fixtures).flat)
        if solved(done) and completion is None:
            completion = steps
    return Replay(np.array(states), completion, reported=reported)
