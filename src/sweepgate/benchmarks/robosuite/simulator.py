"""robosuite's tasks as a `Simulator`."""

from typing import Any

import numpy as np

from sweepgate.benchmarks._graphs import Stage
from sweepgate.benchmarks._mujoco.stages import StagedSimulator
from sweepgate.benchmarks.base import Sequence, Subtask
from sweepgate.benchmarks.robosuite.stages import restacked, stages_of
from sweepgate.benchmarks.robosuite.tasks import CHANGED_TASKS, TASKS, Task, make_task
from sweepgate.contracts.native import Array


class RobosuiteSimulator(StagedSimulator):
    def make_env(self, scene: str, **settings: Any) -> Any:
        return make_task(scene, **settings)

    def scene_of(self, sequence: Sequence) -> str:
        return sequence.suite

    def seed_of(self, sequence: Sequence) -> int:
        return int(sequence.condition["seed"])

    def fixtures(self) -> list[str]:
        return list(TASKS[self.scene].fixtures)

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
