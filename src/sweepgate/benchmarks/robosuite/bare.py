"""Replay on the stock environment: the yardstick for replay through the `Simulator`."""

from copy import deepcopy
from functools import lru_cache, partial
from typing import Any

import numpy as np

from sweepgate.benchmarks._mujoco import scenes
from sweepgate.benchmarks._mujoco.conventions import robot_state
from sweepgate.benchmarks._mujoco.stack import seeded
from sweepgate.benchmarks.base import Demonstration, Replay
from sweepgate.benchmarks.robosuite.tasks import TASKS, make_task


def replay(demonstration: Demonstration) -> Replay:
    start = demonstration.start
    env = _stock(demonstration.suite, str(start.get("xml", "")))
    if "seed" in start:  # an official start: the seeded reset also places fixtures
        with seeded(int(start["seed"]), env):
            env.reset()
        env.sim.set_state_from_flattened(start["state"])
        env.sim.forward()
    else:
        scenes.go_to_recorded(env, start["state"])
    fixtures = [env.sim.model.body_name2id(name) for name in TASKS[demonstration.suite].fixtures]
    states, completion, reported = [scenes.read_state(env, fixtures).flat], None, None
    for steps, action in enumerate(demonstration.actions, start=1):
        observation, *_ = env.step(action.copy())
        reported = reported or robot_state(deepcopy(observation))
        states.append(scenes.read_state(env, fixtures).flat)
        if completion is None and env._check_success():
            completion = steps
    return Replay(np.array(states), completion, reported=reported)


@lru_cache(maxsize=1)
def _stock(suite: str, xml: str) -> Any:
    make = partial(make_task, suite)
    env = scenes.build(make, has_offscreen_renderer=False, use_camera_obs=False)
    if xml:
        scenes.load_stored_model(env, xml, scenes.repair_model)
    return env
