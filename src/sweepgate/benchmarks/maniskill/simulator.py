"""One ManiSkill environment at a time, as a `Simulator`."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from sweepgate.base.lazy import Later, LazyDict, as_lazy
from sweepgate.benchmarks.base import Perturbation, Sequence, Simulator, State, Step
from sweepgate.benchmarks.calls import Calls
from sweepgate.benchmarks.maniskill import robots
from sweepgate.benchmarks.maniskill.making import make
from sweepgate.contracts.native import Array, View, shape_of

if TYPE_CHECKING:
    from sweepgate.benchmarks.maniskill.benchmark import ManiSkill

FRAMES, MATRICES, FLAT = "sensor_data", "sensor_param", "state"  # keys of an observation
SAME_START = 1e-5  # of a recorded one, to that of its seed
# A camera's frame in SAPIEN has x forwards, y to the left and z up.
TO_SAPIEN = np.array([[0, 0, -1, 0], [-1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1.0]])


def observation_of(seen: Any) -> dict[str, Any]:
    return dict(robots.plain(seen if isinstance(seen, Mapping) else {FLAT: seen}))


def start(env: Any, condition: Mapping[str, Any], reconfigure: bool) -> tuple[Any, Any]:
    """A trajectory from parallel environments has a start that its seed alone does not give."""
    import torch

    seen, info = env.reset(seed=condition["seed"], options={"reconfigure": reconfigure})
    now, then = robots.plain(env.get_state_dict()), condition.get("bodies", {})
    if not all(
        np.allclose(now[kind][name], values, 0, SAME_START)
        for kind in then
        for name, values in then[kind].items()
    ):
        states = {k: {n: torch.tensor([v]) for n, v in own.items()} for k, own in then.items()}
        env.set_state_dict(states)
        for agent in robots.agents_of(env).values():
            agent.controller.reset()
        seen = env.get_obs(info := env.get_info())
    return seen, info


class ManiSkillSimulator(Simulator):
    def __init__(self, benchmark: ManiSkill, view: View, fast: bool) -> None:
        self._benchmark, self._view = benchmark, view
        self._draws = not fast and bool(view.cameras.keys() & benchmark.conventions.default_cameras)
        self._calls = Calls(benchmark.plugin.notes if benchmark.plugin else None)
        self._env: Any = None
        self._suite: str | None = None
        self.renderer = benchmark.renderer if view.cameras else None

    def reset(self, sequence: Sequence) -> None:
        benchmark = self._benchmark
        self._calls.seed(sequence.condition["seed"])
        with self._calls():
            if fresh := sequence.suite != self._suite:
                self.close()
                arguments = self._arguments(sequence.suite)
                self._env = make(benchmark.spec_of(sequence.suite), arguments, self._draws)
                self._suite = sequence.suite
        self._calls.seed(sequence.condition["seed"])
        with self._calls():
            anew = benchmark.options.reconfigure
            self._seen, self._info = start(self._env, sequence.condition, anew)
            if fresh or self._info.get("reconfigure", anew):
                self._appearance = _Appearance(self._env, benchmark.conventions.cameras)
            if self._appearance.apply(sequence.perturbation):
                self._seen = self._env.get_obs(self._info)
        benchmark.starts[:] = [sequence]

    def _arguments(self, suite: str) -> dict[str, Any]:
        arguments = self._benchmark.arguments_of(suite)
        configs = dict(arguments.get("sensor_configs", {}))
        for name, size in self._view.cameras.items():
            configs[name] = {
                **configs.get(name, {}),
                **dict(zip(("height", "width"), shape_of(size))),
            }
        return {**arguments, "sensor_configs": configs}

    def step(self, action: Array, absolute: bool = False) -> Step:
        with self._calls():
            self._seen, reward, *_, self._info = self._env.step(
                robots.native_action(self._env, action)
            )
        return Step(None if "success" in self._info else float(reward))

    def observe(self) -> LazyDict:
        observation = observation_of(self._seen)
        observation.get(MATRICES, {}).update(deepcopy(self._appearance.calibrated))
        drawn, frames = observation.pop(FRAMES, {}), LazyDict()
        for name in self._view.cameras:
            depth = (
                self._benchmark.has_depth if self._view.depth is None else name in self._view.depth
            )
            textures = Later(partial(self._draw, name, depth))
            frames[name] = LazyDict(
                (kind, Later(lambda own=textures, kind=kind: own.value[kind]))  # type: ignore[misc]
                for kind in ["rgb", "depth"][: 1 + depth]
            )
            frames[name].update({k: v for k, v in drawn.get(name, {}).items() if k in frames[name]})
        return as_lazy({**observation, FRAMES: frames} if frames else observation)

    def _draw(self, name: str, depth: bool) -> dict[str, Array]:
        env = self._env
        for marker in env._hidden_objects:  # such as a goal, which only a viewer is shown
            marker.hide_visual()
        env.scene.update_render(update_sensors=True, update_human_render_cameras=False)
        (sensor := env.scene.sensors[name]).capture()
        return dict(robots.plain(sensor.get_obs(depth=depth, position=False, segmentation=False)))

    def succeeded(self) -> bool | None:
        return bool(self._info["success"]) if "success" in self._info else None

    def posture(self) -> Mapping[str, Array]:
        return robots.posture_of(self._env)

    def state(self) -> State:
        bodies = robots.plain(self._env.get_state_dict())
        return robots.state_of(bodies, robots.robot_names(self._env))

    def close(self) -> None:
        env, self._env, self._suite = self._env, None, None
        if env is not None:
            env.close()


class _Appearance:
    """The cameras and the light of a scene, as it was built."""

    def __init__(self, env: Any, cameras: Mapping[str, Any]) -> None:
        self._scene, self._ambient = env.scene, np.array(env.scene.ambient_light)[:3]
        self._sensors = {n: env.scene.sensors[n] for n in cameras if not cameras[n].on_wrist}
        self._poses = {name: each.camera.get_local_pose() for name, each in self._sensors.items()}
        self._changed = False
        self.calibrated: dict[str, Any] = {}  # the matrices of moved cameras, as they were before

    def apply(self, perturbation: Perturbation | None) -> bool:
        """Whether the frames are now others than before."""
        import sapien

        if not (perturbation or self._changed):
            return False
        self._changed, change = perturbation is not None, perturbation or Perturbation()
        self._scene.set_ambient_light(self._ambient + change.ambient)
        motion, self.calibrated = sapien.Pose(TO_SAPIEN @ change.camera_motion() @ TO_SAPIEN.T), {}
        for name, sensor in self._sensors.items():
            sensor.camera.set_local_pose(
                pose := getattr(self._poses[name], "sp", self._poses[name])
            )
            if change.moves_camera:
                self.calibrated[name] = robots.plain(sensor.get_params())
                sensor.camera.set_local_pose(pose * motion)
        return True
