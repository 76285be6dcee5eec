"""The same bits as `StockSimulator`, without the work whose result nobody reads."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

from sweepgate.base.lazy import Later, LazyDict
from sweepgate.benchmarks.calvin.simulator import StockSimulator
from sweepgate.contracts.native import Array

SCENE_GROUPS = ("fixed_objects", "movable_objects", "doors", "buttons", "switches", "lights")


@contextmanager
def _with_flags(bullet: Any, function: str, flags: int) -> Iterator[None]:
    """Have calvin_env's own calls of a pybullet function pass `flags`."""
    plain = getattr(bullet, function)
    setattr(bullet, function, partial(plain, flags=flags))
    try:
        yield
    finally:
        setattr(bullet, function, plain)


def _infos(things: list[Any]) -> LazyDict:
    return LazyDict({thing.name: Later(thing.get_info) for thing in things})


class FastSimulator(StockSimulator):
    def _reload(self) -> None:
        unseen = 0 if self._cameras else self._bullet.URDF_IGNORE_VISUAL_SHAPES
        with _with_flags(self._bullet, "loadURDF", unseen):
            super()._reload()

    def _open(self, suite: str) -> None:
        super()._open(suite)
        env, robot = self._env, self._env.robot
        self._bullet: Any = importlib.import_module("pybullet")
        env.cameras = []
        env.scene.p = self._bullet  # its client object wraps the function anew at each call
        # Reading these from OmegaConf's lists takes a third of a stock step without cameras.
        for name in ("arm_joint_ids", "gripper_joint_ids", "gripper_joint_limits"):
            setattr(robot, name, list(getattr(robot, name)))

    def _look(self) -> None:
        robot_obs, robot_info = self._env.robot.get_observation()
        scene = self._env.scene
        self._obs = {"robot_obs": robot_obs, "scene_obs": scene.get_obs()}
        groups = {name: Later(partial(_infos, getattr(scene, name))) for name in SCENE_GROUPS}
        self._info = {"robot_info": robot_info, "scene_info": LazyDict(groups)}
        self._drawn = lru_cache(None)(self._draw)

    def _advance(self, action: Any) -> None:
        self._env.robot.apply_action(action)
        for _ in range(self._env.action_repeat):
            self._bullet.stepSimulation()
        self._env.scene.step()
        self._look()

    def _frames(self, name: str) -> tuple[Later, Later]:
        drawn = partial(self._drawn, name)
        return Later(lambda: drawn()[0].copy()), Later(lambda: drawn()[1].copy())

    def _draw(self, name: str) -> tuple[Array, Array]:
        with _with_flags(self._bullet, "getCameraImage", self._bullet.ER_NO_SEGMENTATION_MASK):
            rgb, depth = self._cameras[name].render()
        return rgb, depth
