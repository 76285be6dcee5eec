"""One Meta-World environment at a time."""

from functools import partial
from typing import Any

import numpy as np

from sweepgate.base.lazy import Later, LazyDict
from sweepgate.benchmarks.base import Perturbation, Sequence, Simulator, Snapshot, State, Subtask
from sweepgate.contracts.native import Array, View
from sweepgate_metaworld.stock import make, mujoco, start, state_of

OBJECT = slice(4, 7)  # of Meta-World's observation


class MetaWorldSimulator(Simulator):
    def __init__(self, view: View) -> None:
        self.renderer = "egl" if view.cameras else None
        self._cameras = view.cameras
        self._env: Any = None
        self._renderers: dict[int, Any] = {}  # by the side of the frame

    def reset(self, sequence: Sequence) -> None:
        self._start(*sequence.condition, sequence.perturbation or Perturbation())

    def snapshot(self) -> Snapshot:
        """The start and the actions since. A task keeps state outside MuJoCo's, in attributes."""
        task, seed, goal = map(np.array, self._condition)
        return {"task": task, "seed": seed, "goal": goal, "actions": np.array(self._actions)}

    def restore(self, start: Snapshot) -> None:
        self._start(str(start["task"]), int(start["seed"]), int(start["goal"]), Perturbation())
        for action in start["actions"]:
            self.step(action)

    def begin(self, subtask: Subtask) -> None:
        self._object = self._seen[OBJECT].copy()

    def step(self, action: Array, absolute: bool = False) -> None:
        self._actions.append(action.astype(float))
        self._seen, *_, info = self._env.step(self._actions[-1].copy())
        self._success = bool(info["success"])

    def observe(self) -> LazyDict:
        """`state` is Meta-World's own observation. The rest is for contracts."""
        robot = self.state().robot
        return LazyDict(
            state=self._seen.copy(),
            hand_quaternion=np.roll(self._env.data.body("hand").xquat, -1),
            joints=robot[:-2],
            fingers=robot[-2:],
            **{f"{name}_image": Later(partial(self._draw, name)) for name in self._cameras},
        )

    def succeeded(self) -> bool:
        return self._success

    def effect(self) -> float:
        return float(np.linalg.norm(self._seen[OBJECT] - self._object))

    def state(self) -> State:
        return state_of(self._env)

    def close(self) -> None:
        while self._renderers:
            self._renderers.popitem()[1].close()
        self._env = None

    def _start(self, task: str, seed: int, goal: int, perturbation: Perturbation) -> None:
        if self._env is None or task != self._condition[0]:
            self.close()
            self._env = make(task)
            model = self._env.model
            self._built = [a.copy() for a in (model.cam_pos, model.cam_quat)]
            self._ambient = model.vis.headlight.ambient.copy()
        self._perturb(perturbation)
        self._condition = task, seed, goal
        self._seen, self._success = start(self._env, *self._condition), False
        self._actions: list[Array] = []

    def _perturb(self, perturbation: Perturbation) -> None:
        """Always from the model as built, so that none leaves a trace."""
        model, motion = self._env.model, perturbation.camera_motion()
        model.vis.headlight.ambient[:] = self._ambient + perturbation.ambient
        turn, shift = np.empty(4), np.empty(3)
        mujoco.mju_mat2Quat(turn, motion[:3, :3].flatten())
        for name in self._cameras:
            camera = model.camera(name)
            position, quaternion = (built[camera.id] for built in self._built)
            mujoco.mju_rotVecQuat(shift, motion[:3, 3].copy(), quaternion)
            mujoco.mju_mulQuat(camera.quat, quaternion, turn)
            camera.pos[:] = position + shift

    def _draw(self, camera: str) -> Array:
        model, side = self._env.model, self._cameras[camera]
        if side not in self._renderers:
            model.vis.global_.offwidth = model.vis.global_.offheight = side
            self._renderers[side] = mujoco.Renderer(model, side, side)
        self._renderers[side].update_scene(self._env.data, camera)
        return self._renderers[side].render()
