"""One environment at a time, as a `Simulator`."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from copy import deepcopy
from difflib import get_close_matches
from functools import lru_cache, partial, reduce
from operator import getitem
from typing import TYPE_CHECKING, Any

import numpy as np

from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.lazy import Later, LazyDict, as_lazy, numbers
from sweepgate.benchmarks._mujoco.backends import require_backend
from sweepgate.benchmarks.base import Sequence, Simulator, State, Step
from sweepgate.benchmarks.calls import Calls
from sweepgate.benchmarks.gymnasium.making import drawing, make
from sweepgate.benchmarks.gymnasium.robots import robot_of
from sweepgate.benchmarks.gymnasium.spaces import OBSERVATION, native_action
from sweepgate.benchmarks.renderers import renderer_name
from sweepgate.contracts.native import Array, View, shape_of

if TYPE_CHECKING:
    from sweepgate.benchmarks.gymnasium.benchmark import Gymnasium

RENDER = "render"  # the camera, and the key, of what `env.render()` draws
SUCCESS_KEYS = ("is_success", "success")


class GymnasiumSimulator(Simulator):
    def __init__(self, benchmark: Gymnasium, view: View, fast: bool) -> None:
        assert benchmark.plugin is not None
        self._benchmark, self._view, self._fast = benchmark, view, fast
        self._backend, self._calls = benchmark.settings.renderer, Calls(benchmark.plugin.notes)
        self._env: Any = None
        self._suite: str | None = None
        if view.cameras:
            self.renderer = _mujoco_renderer(self._backend) if benchmark.mujoco else "gymnasium"

    def reset(self, sequence: Sequence) -> None:
        with drawing(self._backend):
            if sequence.suite != self._suite:
                self._open(sequence.suite)
            seed, options = sequence.condition["seed"], deepcopy(self._benchmark.options.reset)
            self._calls.seed(seed)
            with self._calls():
                self._seen, self._info = self._env.reset(seed=seed, options=options)

    def step(self, action: Array, absolute: bool = False) -> Step:
        given = native_action(self._env.action_space, action)
        with self._calls():
            self._seen, reward, terminated, truncated, self._info = self._env.step(given)
        return Step(np.asarray(reward, float).item(), bool(terminated or truncated))

    def observe(self) -> LazyDict:
        observation = as_lazy(deepcopy(self._named()))
        for name, camera in self._benchmark.conventions.cameras.items():
            level, key = reduce(getitem, camera.key[:-1], observation), camera.key[-1]
            if name not in self._view.cameras:
                level.pop(key, None)
            elif name in self._painters and (self._fast or key not in level):
                level[key] = Later(partial(self._paint, self._painters[name]))
        return observation

    def succeeded(self) -> bool | None:
        asked = self._benchmark.options.success_key
        for key in [asked] if asked else SUCCESS_KEYS:
            if key in self._info:
                return bool(self._info[key])
        # Some tell it only at the last step, or only on success. A key much like it is a slip.
        known = [str(key) for key in self._info]
        known += SUCCESS_KEYS if any(key in known for key in SUCCESS_KEYS) else ()
        if asked and get_close_matches(asked, known, cutoff=0.8):
            raise SweepgateError(
                f"benchmark.options.success_key: the environment's info has no '{asked}'; "
                + nearest(asked, map(str, self._info))
            )
        return None

    def posture(self) -> Mapping[str, Array]:
        return self._robot.posture()

    def state(self) -> State:
        seen = numbers(self._named())
        return State(np.empty(0), np.concatenate([self._robot.hidden_state(), seen]))

    def close(self) -> None:
        env, self._env, self._suite = self._env, None, None
        if env is not None:
            env.close()

    def _named(self) -> Mapping[str, Any]:
        return self._seen if isinstance(self._seen, Mapping) else {OBSERVATION: self._seen}

    def _open(self, suite: str) -> None:
        self.close()
        self._calls.seed(0)
        render = self._benchmark.renders and RENDER in self._view.cameras
        with self._calls():
            self._env = make(suite, self._benchmark.arguments, render)
        self._suite, self._robot = suite, robot_of(self._env)
        self._painters = self._robot.painters()
        if render:
            self._painters[RENDER] = self._render
        if self._fast:
            self._robot.put_off_drawing()

    def _paint(self, drawer: Callable[[], Array]) -> Array:
        """With generators of its own, so that no trace depends on whether a frame was read."""
        assert self._benchmark.plugin is not None
        with drawing(self._backend), Calls(self._benchmark.plugin.notes)():
            return np.array(drawer())

    def _render(self) -> Array:
        frame = np.asarray(self._env.render())
        height, width = shape_of(self._view.cameras[RENDER])
        if frame.shape[:2] == (height, width):
            return frame[..., :3]
        # Its size is known only once it has drawn, so it is fitted, by the nearest pixel.
        step = max(frame.shape[0] / height, frame.shape[1] / width)
        rows, columns = (
            ((np.arange(int(side / step)) + 0.5) * step).astype(int) for side in frame.shape[:2]
        )
        fitted = np.zeros((height, width, 3), np.uint8)
        top, left = (height - len(rows)) // 2, (width - len(columns)) // 2
        fitted[top : top + len(rows), left : left + len(columns)] = frame[rows][:, columns, :3]
        return fitted


@lru_cache(None)
def _mujoco_renderer(renderer: str) -> str:
    with drawing(renderer):
        backend = os.environ.get("MUJOCO_GL", "")
        require_backend(renderer, backend)
        import mujoco
        from OpenGL import GL

        context = mujoco.GLContext(1, 1)
        context.make_current()
        name: bytes | None = GL.glGetString(GL.GL_RENDERER)
        context.free()
    if name is None:
        raise SweepgateError(
            "benchmark.renderer: this process had imported MuJoCo before a renderer was chosen; "
            f"set MUJOCO_GL={backend} before that import"
        )
    return renderer_name(backend, name.decode())
