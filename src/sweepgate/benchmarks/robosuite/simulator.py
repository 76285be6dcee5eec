"""robosuite's tasks as a `Simulator`."""

from __future__ import annotations

from typing import Any

import numpy as np

from sweepgate.base.lazy import LazyDict
from sweepgate.benchmarks._graphs import Stage
from sweepgate.benchmarks._mujoco.stages import StagedSimulator
from sweepgate.benchmarks.base import Progress, Sequence, Simulator, State, Step, Subtask
from sweepgate.benchmarks.robosuite.options import Options
from sweepgate.benchmarks.robosuite.rig import Rig
from sweepgate.benchmarks.robosuite.stages import restacked, stages_of
from sweepgate.benchmarks.robosuite.tasks import CHANGED_TASKS, TASKS, Task, make_task
from sweepgate.contracts.native import Array, View


class RobosuiteSimulator(StagedSimulator):
    """With the usual Panda."""

    def __init__(self, options: Options, view: View, fast: bool, renderer: str) -> None:
        super().__init__(view, fast, renderer)
        self._options = options

    def make_env(self, scene: str, **settings: Any) -> Any:
        options = self._options
        reward = {"reward_shaping": options.reward_shaping, "reward_scale": options.reward_scale}
        return make_task(scene, **{**settings, **reward, **Rig.of(scene, options).settings()})

    def scene_of(self, sequence: Sequence) -> str:
        return sequence.suite

    def seed_of(self, sequence: Sequence) -> int:
        return int(sequence.condition["seed"])

    def fixtures(self) -> list[str]:
        return list(TASKS[self.scene].fixtures)

    def step(self, action: Array, absolute: bool = False) -> Step | None:
        stock = self.advance(action, absolute)
        if not self._options.keeps_reward:
            return stock and Step(ended=stock.ended)
        return stock or Step(self.env.reward(action))

    def stages(self, subtask: Subtask) -> list[Stage[Any]]:
        name = subtask.task if subtask.replaces else self.scene
        return stages_of(self.env, name, self._task(subtask), lambda _: self.succeeded())

    def changed_task_done(self) -> bool:
        return restacked(self.env)

    def _task(self, subtask: Subtask) -> Task:
        return CHANGED_TASKS[subtask.task] if subtask.replaces else TASKS[self.scene]

    def tracked(self, subtask: Subtask) -> Array:
        task, data = self._task(subtask), self.env.sim.data
        return np.array(
            [*map(data.get_body_xpos, task.bodies), *map(data.get_site_xpos, task.sites)]
        )


class AnyRigSimulator(RobosuiteSimulator):
    """With other robots or controllers, each of which keeps a state that no snapshot here knows."""

    snapshot, restore = Simulator.snapshot, Simulator.restore

    def observe(self) -> LazyDict:
        """robosuite reports only sines and cosines, and some joints turn further than ±π."""
        observation = super().observe()
        for number, robot in enumerate(self.env.robots):
            observation[f"robot{number}_joint_pos"] = robot._joint_positions.copy()
        return observation

    def state(self) -> State:
        """The robots' bodies come first in a model."""
        model, flat = self.env.sim.model, super().state().flat
        own = sum(name.startswith(("robot", "gripper")) for name in model.joint_names)
        return State(flat[:own], flat[own:])

    def stages(self, subtask: Subtask) -> list[Stage[Any]]:
        task = TASKS[self.scene]
        return super().stages(subtask) if task.arms == 1 and task.grips else []

    def progress(self) -> Progress:
        return super().progress() if TASKS[self.scene].grips else Progress()
