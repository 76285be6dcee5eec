"""LIBERO's tasks as a `Simulator`. A scene is a task's name."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sweepgate.base.lazy import Later, LazyDict
from sweepgate.benchmarks._graphs import Stage
from sweepgate.benchmarks._mujoco.scenes import MODEL_SEED
from sweepgate.benchmarks._mujoco.stack import seeded
from sweepgate.benchmarks._mujoco.stages import StagedSimulator
from sweepgate.benchmarks.base import Sequence, Subtask
from sweepgate.benchmarks.libero import assets, package, resets, textures
from sweepgate.benchmarks.libero.options import Options
from sweepgate.benchmarks.libero.stages import stages_of
from sweepgate.benchmarks.libero.tasks import Goal, Task
from sweepgate.contracts.native import Array, View

DUMMY_ACTION = np.array([0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -1.0])
DUMMY_STEPS = 10  # the stored starts hold objects in the air


class LiberoSimulator(StagedSimulator):
    def __init__(
        self,
        tasks: Mapping[str, Task],
        root: Path,
        options: Options,
        view: View,
        fast: bool,
        renderer: str,
    ) -> None:
        super().__init__(view, fast, renderer)
        self._tasks, self._root, self._options = tasks, root, options
        self._draws: dict[tuple[str, int], list[resets.Draws]] = defaultdict(list)  # task, seed

    def make_env(self, scene: str, **settings: Any) -> Any:
        return package.stock_env(self._tasks[scene].env_file, self._root, **settings)

    def scene_of(self, sequence: Sequence) -> str:
        return str(sequence.condition["task"])

    def seed_of(self, sequence: Sequence) -> int:
        return int(sequence.condition["seed"])

    def fixtures(self) -> list[str]:
        return self._tasks[self.scene].fixtures()

    def repair_model(self, env: Any, xml: str) -> str:
        return assets.relocate(xml, self._root)

    def post_process(self) -> None:
        self.env._post_process()

    def observe(self) -> LazyDict:
        observation, task = super().observe(), self._tasks[self.scene]
        drawn, step = LazyDict(dict.items(observation)), self.env.timestep
        for key in self._frame_keys:
            observation[key] = Later(partial(lambda k: task.as_served(k, drawn[k], step), key))
        return observation

    def begin(self, subtask: Subtask) -> None:
        self._task = self._tasks[subtask.task if subtask.replaces else self.scene]
        self._goals: list[Goal] = self._task.goals()
        super().begin(subtask)

    def stages(self, subtask: Subtask) -> list[Stage[Any]]:
        return stages_of(self.env, self._goals, self._task.subtask.instruction.startswith("push"))

    def changed_task_done(self) -> bool:
        return all(map(self.env._eval_predicate, self._goals))

    def tracked(self, subtask: Subtask) -> Array:
        """What the goal speaks of: an object's position, or a drawer's, door's or knob's joint."""
        env, data = self.env, self.env.sim.data
        points = []
        for _, name, *_ in self._goals:
            if name in env.objects_dict:
                points.append(data.body_xpos[env.obj_body_id[name]])
            else:
                points += [[data.get_joint_qpos(j), 0, 0] for j in env.get_object(name).joints]
        return np.array(points)

    def start(self, sequence: Sequence) -> None:
        number = sequence.condition["start"]
        if self._options.seeding == "each":
            resets.run_seeded(self.env, self.seed_of(sequence) + number, number)
        else:
            resets.run(self.env, self._draws[self.scene, self.seed_of(sequence)], number)
        if self._options.starts == "reset":
            return
        self.env.sim.set_state_from_flattened(self._tasks[self.scene].init_states()[number])
        self.refresh()
        for _ in range(DUMMY_STEPS):
            self.step(DUMMY_ACTION)

    def _load(self, scene: str, xml: str) -> None:
        if self.fast and self.env is not None and scene != self.scene and not (xml or self._xml):
            self._change_task(scene)
        super()._load(scene, xml)
        if self._options.textures == "linear":
            textures.make_linear(self.env)

    def _change_task(self, scene: str) -> None:
        """Keep the compiled model and the renderer if the new task has the same model.

        All tasks of Spatial share one, as do those of Goal and of each scene of LIBERO-90.
        """
        env, task = self.env, self._tasks[scene]
        if task.setting != self._tasks[self.scene].setting:
            return
        model = env.model.get_xml()
        self.scene = ""  # from here on, the environment is no longer the old task's
        env.bddl_file_name = str(task.bddl)
        env.parsed_problem = package.import_module("envs.bddl_utils").robosuite_parse_problem(
            env.bddl_file_name
        )
        env.obj_of_interest = env.parsed_problem["obj_of_interest"]
        env.objects_dict, env.fixtures_dict = {}, {}
        env.object_property_initializers, env.visualization_sites_list = [], []
        with seeded(MODEL_SEED):
            env._load_model()
            if env.model.get_xml() == model:
                resets.run(env, [], 0)  # the new robot gets its controller in a reset
                self.scene = scene
