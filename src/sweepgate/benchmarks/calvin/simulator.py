"""calvin_env as a `Simulator`, by its own `reset` and `step`."""

from __future__ import annotations

from typing import Any

from sweepgate.base.lazy import Later, LazyDict
from sweepgate.benchmarks._graphs import Tracker
from sweepgate.benchmarks.base import MOVED, Progress, Sequence, Simulator, Snapshot, State, Subtask
from sweepgate.benchmarks.calvin import stock
from sweepgate.benchmarks.calvin.checkout import Checkout
from sweepgate.benchmarks.calvin.effects import effect_since
from sweepgate.benchmarks.calvin.matrices import camera_obs
from sweepgate.benchmarks.calvin.options import Options
from sweepgate.benchmarks.calvin.perturb import Appearance
from sweepgate.benchmarks.calvin.renderer import choose_renderer
from sweepgate.benchmarks.calvin.scenes import SCENES, state_of
from sweepgate.benchmarks.calvin.stages import Moment, graph_of
from sweepgate.benchmarks.calvin.starts import start_of
from sweepgate.benchmarks.calvin.symbols import Condition
from sweepgate.contracts.native import Array, View, shape_of

# pybullet's EGL plugin keeps 13 MB at each reload until it is closed, and reopening takes a second.
MAX_EGL_RELOADS = 15


class StockSimulator(Simulator):
    """Each start reloads the bodies, which gives the same bits as a new environment."""

    def __init__(self, checkout: Checkout, view: View, renderer: str, options: Options) -> None:
        self.renderer = choose_renderer(renderer) if view.cameras else None
        self._egl = self.renderer not in (None, "tiny")
        self.suite: str | None = None
        self._checkout, self._view, self._options = checkout, view, options
        self._oracle = stock.open_oracle(checkout)
        self._env: Any = None
        self._reloads = 0

    def reset(self, sequence: Sequence) -> None:
        self._renew(sequence.suite)
        self._appearance.apply(sequence.perturbation)
        self._env.reset(*start_of(Condition(**sequence.condition), sequence.suite))
        self._look()

    def restore(self, start: Snapshot) -> None:
        self._renew(str(start["scene"]))
        self._appearance.apply(None)
        stock.go_to_snapshot(self._env, start)
        self._look()

    def snapshot(self) -> Snapshot:
        return stock.take_snapshot(self._env, str(self.suite))

    def begin(self, subtask: Subtask) -> None:
        self._task = subtask.task
        self._start_info = self._env.get_info()
        rule, scene = self._checkout.oracle_rules[subtask.task], SCENES[str(self.suite)]
        self._effect = effect_since(rule, scene, self._obs["robot_obs"], self._obs["scene_obs"])
        self._verdict: tuple[Any, bool] = None, False
        old = subtask.replaces
        self._tracker = Tracker(
            graph_of(rule, scene, self._obs["scene_obs"], self._start_info["scene_info"]),
            coarse=lambda _: self.effect() > MOVED,
            old_task=None if old is None else lambda _: self._solves(old),
        )

    def step(self, action: Array, absolute: bool = False) -> None:
        action = action.copy()  # the pinned calvin_env scales it in place
        self._advance((action[:3], action[3:6], action[6:]) if absolute else action)

    def observe(self) -> LazyDict:
        rgb, depth = LazyDict(), LazyDict()
        for name in self._view.cameras:
            colours, distances = self._frames(name)
            rgb[f"rgb_{name}"] = self._appearance.lit(colours)
            if self._view.depth is None or name in self._view.depth:
                depth[f"depth_{name}"] = distances
        robot_obs, scene_obs = self._obs["robot_obs"].copy(), self._obs["scene_obs"].copy()
        seen = LazyDict(rgb_obs=rgb, depth_obs=depth, robot_obs=robot_obs, scene_obs=scene_obs)
        if self._options.camera_matrices:
            seen["camera_obs"] = camera_obs(self._cameras.values())
        return seen

    def succeeded(self) -> bool:
        if self._verdict[0] is not self._info:  # `progress` asks too, and the oracle is slow
            self._verdict = self._info, self._solves(self._task)
        return self._verdict[1]

    def progress(self) -> Progress:
        contacts = self._info["robot_info"]["contacts"]
        self._tracker.update(Moment(self._obs["scene_obs"], contacts, self.succeeded()))
        return self._tracker.progress()

    def effect(self) -> float:
        return self._effect(self._obs["scene_obs"])

    def state(self) -> State:
        return state_of(self._obs["robot_obs"], self._obs["scene_obs"])

    def close(self) -> None:
        env, self._env, self.suite = self._env, None, None
        if env is not None:
            env.close()

    def _solves(self, task: str) -> bool:
        return bool(self._oracle.get_task_info_for_set(self._start_info, self._info, {task}))

    def _renew(self, suite: str) -> None:
        """Make the environment one that nothing has run in."""
        if suite == self.suite and (not self._egl or self._reloads < MAX_EGL_RELOADS):
            self._reloads += 1
            self._reload()
        else:
            self.close()
            self._open(suite)

    def _open(self, suite: str) -> None:
        sides = {name: shape_of(size)[0] for name, size in self._view.cameras.items()}
        self._env = stock.open_env(self._checkout, suite, sides, self._egl)
        self._cameras = {camera.name: camera for camera in self._env.cameras}
        self._appearance = Appearance(self._env.cameras)
        self._seed = self._env.np_random.bit_generator.seed_seq.entropy
        self.suite, self._reloads = suite, 0

    def _reload(self) -> None:
        """CALVIN's reset keeps the solver's contacts and the last gripper command."""
        env = self._env
        env.seed(self._seed)  # it fixes where the blocks are loaded
        env.scene.np_random = env.np_random
        env.robot.gripper_action = 1
        env.load()

    def _look(self) -> None:
        self._obs, self._info = self._env.get_obs(), self._env.get_info()

    def _advance(self, action: Any) -> None:
        self._obs, _, _, self._info = self._env.step(action)

    def _frames(self, name: str) -> tuple[Later, Later]:
        """A camera's colours and depth."""
        rgb, depth = self._obs["rgb_obs"][f"rgb_{name}"], self._obs["depth_obs"][f"depth_{name}"]
        return Later(rgb.copy), Later(depth.copy)
