"""Replay by robosuite's own reset and step: the yardstick for replay through the `Simulator`."""

from functools import partial
from typing import Any

from sweepgate.benchmarks._mujoco import scenes
from sweepgate.benchmarks._mujoco.bare import play
from sweepgate.benchmarks._mujoco.stack import seeded
from sweepgate.benchmarks.base import Demonstration, Replay
from sweepgate.benchmarks.skills.judge import Judge
from sweepgate.benchmarks.skills.tasks import Scene, Task


class Bare:
    """It keeps the latest scene, since building one takes longer than a replay."""

    def __init__(self) -> None:
        self._env: Any = None

    def replay(self, task: Task, demonstration: Demonstration) -> Replay:
        env, start = self._stock(task.scene), demonstration.start
        with seeded(int(start["seed"])):  # the seed also fixes the shapes and the fixtures
            env.reset()
        env.sim.set_state_from_flattened(start["state"])
        env.sim.forward()
        judge, fixtures = Judge(env, task), list(map(env.sim.model.body_name2id, env.fixtures))

        def solved(done: bool) -> bool:
            judge.update()
            return judge.succeeded

        return play(env, fixtures, demonstration.actions, solved)

    def _stock(self, scene: Scene) -> Any:
        from sweepgate.benchmarks.skills.environment import SkillsEnv

        if self._env is None or self._env.scene.name != scene.name:
            make = partial(SkillsEnv, scene)
            self._env = scenes.build(make, has_offscreen_renderer=False, use_camera_obs=False)
        return self._env
