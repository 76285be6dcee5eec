"""Meta-World as its own documentation uses it."""

import os
import warnings
from functools import cache
from typing import Any

import numpy as np

from sweepgate.benchmarks.base import Demonstration, Replay, State
from sweepgate.benchmarks.egl import working_device
from sweepgate.contracts.native import Array

# MuJoCo reads these when it is imported. Left alone, every job would draw on the node's first GPU.
if (device := working_device()) is not None:
    os.environ.update(MUJOCO_GL="egl", MUJOCO_EGL_DEVICE_ID=str(device))

import metaworld
import mujoco
from metaworld.policies import ENV_POLICY_MAP

__all__ = ["make", "mujoco", "replay", "scripted_action", "start", "state_of"]

ROBOT_JOINTS = 9  # seven of the arm and two fingers


@cache
def _tasks(task: str, seed: int) -> list[Any]:
    return metaworld.MT1(task, seed=seed).train_tasks


def make(task: str) -> Any:
    env = metaworld.ALL_V3_ENVIRONMENTS[task]()
    env.max_path_length = np.inf  # it raises at its limit, and a campaign may set another
    return env


def start(env: Any, task: str, seed: int, goal: int) -> Array:
    env.set_task(_tasks(task, seed)[goal])
    return env.reset()[0]


def state_of(env: Any) -> State:
    """The goal and the furniture are no joints, but they are what tells most starts apart."""
    qpos = env.data.qpos.copy()
    return State(qpos[:ROBOT_JOINTS], np.concatenate([qpos[ROBOT_JOINTS:], env._last_rand_vec]))


def replay(demonstration: Demonstration) -> Replay:
    began = demonstration.start
    with make(str(began["task"])) as env:
        start(env, str(began["task"]), int(began["seed"]), int(began["goal"]))
        for action in began["actions"]:
            env.step(action)
        states, completion = [state_of(env).flat], None
        for step, action in enumerate(demonstration.actions, 1):
            if env.step(action)[-1]["success"] and completion is None:
                completion = step
            states.append(state_of(env).flat)
    return Replay(np.array(states), completion)


def scripted_action(task: str, state: Array) -> Array:
    with warnings.catch_warnings(action="ignore"):  # that the action will be clipped
        return ENV_POLICY_MAP[task]().get_action(state).clip(-1, 1).astype(float)
