"""Replay on the stock environment: the yardstick for replay through the `Simulator`."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

from sweepgate.benchmarks._mujoco import scenes
from sweepgate.benchmarks._mujoco.bare import play
from sweepgate.benchmarks._mujoco.stack import seeded
from sweepgate.benchmarks.base import Demonstration, Replay
from sweepgate.benchmarks.robosuite.tasks import TASKS, make_task


def replay(demonstration: Demonstration) -> Replay:
    start = demonstration.start
    env = _stock(demonstration.suite, str(start.get("xml", "")))
    if "seed" in start:  # an official start: the seeded reset also places fixtures
        with seeded(int(start["seed"]), env):
            scenes.reset(env)
        env.sim.set_state_from_flattened(start["state"])
        env.sim.forward()
    else:
        scenes.go_to_recorded(env, start["state"])
    fixtures = [env.sim.model.body_name2id(name) for name in TASKS[demonstration.suite].fixtures]
    return play(env, fixtures, demonstration.actions, lambda _: env._check_success())


@lru_cache(maxsize=1)
def _stock(suite: str, xml: str) -> Any:
    make = partial(make_task, suite)
    env = scenes.build(make, has_offscreen_renderer=False, use_camera_obs=False)
    if xml:
        scenes.load_stored_model(env, xml, scenes.repair_model)
    return env
