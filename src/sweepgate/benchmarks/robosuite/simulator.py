"""robosuite's tasks as a `Simulator`."""

from typing import Any

import numpy as np

from sweepgate.benchmarks._mujoco.simulator import MujocoSimulator
from sweepgate.benchmarks.base import Sequence, Subtask
from sweepgate.benchmarks.robosuite.tasks import TASKS, make_task
from sweepgate.contracts.native import Array


class RobosuiteSimulator(MujocoSimulator):
    def make_env(self, scene: str, **settings: Any) -> Any:
        return make_task(scene, **settings)

    def scene_of(self, sequence: Sequence) -> str:
        return sequence.suite

    def seed_of(self, sequence: Sequence) -> int:
        return int(sequence.condition["seed"])

    def fixtures(self) -> list[str]:
        return list(TASKS[self.scene].fixtures)

    def tracked(self, subtask: Subtask) -> Array:
        task, data = TASKS[self.scene], self.env.sim.data
        return np.array(
            [*map(data.get_body_xpos, task.bodies), *map(data.get_site_xpos, task.sites)]
        )
