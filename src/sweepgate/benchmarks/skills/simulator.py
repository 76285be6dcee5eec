"""The tasks as a `Simulator`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sweepgate.benchmarks._mujoco.simulator import MujocoSimulator
from sweepgate.benchmarks.base import Progress, Sequence, Subtask
from sweepgate.benchmarks.skills.judge import Judge
from sweepgate.benchmarks.skills.tasks import Task
from sweepgate.contracts.native import Array, View


class SkillsSimulator(MujocoSimulator):
    def __init__(self, tasks: Mapping[str, Task], view: View, fast: bool, renderer: str) -> None:
        super().__init__(view, fast, renderer)
        self._tasks = tasks
        self._scenes = {task.scene.name: task.scene for task in tasks.values()}
        self._judge: Judge | None = None

    def make_env(self, scene: str, **settings: Any) -> Any:
        from sweepgate.benchmarks.skills.environment import SkillsEnv

        self._judge = None
        return SkillsEnv(self._scenes[scene], **settings)

    def scene_of(self, sequence: Sequence) -> str:
        return self._tasks[sequence.suite].scene.name

    def seed_of(self, sequence: Sequence) -> int:
        return int(sequence.condition["seed"])

    def fixtures(self) -> list[str]:
        return list(self.env.fixtures)

    def tracked(self, subtask: Subtask) -> Array:
        return np.array([self.env.sim.data.get_body_xpos(part) for part in self.judge.parts])

    @property
    def judge(self) -> Judge:
        assert self._judge is not None, "`begin` comes first"
        return self._judge

    def begin(self, subtask: Subtask) -> None:
        old_task = None if subtask.replaces is None else self._tasks[subtask.replaces]
        self._judge = Judge(self.env, self._tasks[subtask.task], old_task)
        super().begin(subtask)

    def step(self, action: Array, absolute: bool = False) -> None:
        super().step(action, absolute)
        if self._judge is not None:
            self._judge.update()

    def succeeded(self) -> bool:
        return self.judge.succeeded

    def effect(self) -> float:
        return self.judge.effect()

    def progress(self) -> Progress:
        return self.judge.progress()
