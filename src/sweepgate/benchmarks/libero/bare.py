"""Replay on the stock environment: the yardstick for replay through the `Simulator`."""

from __future__ import annotations

from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from sweepgate.benchmarks._mujoco import scenes
from sweepgate.benchmarks._mujoco.bare import play
from sweepgate.benchmarks.base import Demonstration, Replay
from sweepgate.benchmarks.libero import assets, package
from sweepgate.benchmarks.libero.tasks import Task, by_name


def replay(demonstration: Demonstration, root: Path) -> Replay:
    start, task = demonstration.start, by_name()[demonstration.subtask.task]
    env = _stock(task, str(start.get("xml", "")), root)
    fixtures = [env.sim.model.body_name2id(name) for name in task.fixtures()]
    scenes.go_to_recorded(env, start["state"])
    if "gripper" in start:  # a snapshot: no stored model places its fixtures, and it is under way
        env.sim.model.body_pos[fixtures] = start["model.body_pos"][fixtures]
        env.sim.model.body_quat[fixtures] = start["model.body_quat"][fixtures]
        env.sim.forward()
        env.sim.data.qacc_warmstart[:] = start["data.qacc_warmstart"]
        env.robots[0].gripper.current_action = np.array(start["gripper"])
        env.robots[0].controller.new_update = bool(start["controller.new_update"])
    return play(env, fixtures, demonstration.actions, solved=bool)


@lru_cache(maxsize=1)
def _stock(task: Task, xml: str, root: Path) -> Any:
    make = partial(package.stock_env, task.bddl, root)
    env = scenes.build(make, has_offscreen_renderer=False, use_camera_obs=False)
    if xml:
        scenes.load_stored_model(env, xml, lambda env, xml: assets.relocate(xml, root))
    return env
