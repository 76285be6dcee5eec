"""One RoboTwin task at a time, as a `Simulator`."""

from __future__ import annotations

import io
import random
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from copy import deepcopy
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

import numpy as np

from sweepgate.base.errors import SweepgateError, describe
from sweepgate.base.gpus import visible_gpus
from sweepgate.base.lazy import Later, LazyDict, as_lazy
from sweepgate.benchmarks.base import Body, Sequence, Simulator, State
from sweepgate.benchmarks.calls import Calls
from sweepgate.benchmarks.checkouts import inside
from sweepgate.benchmarks.renderers import vulkan_renderer
from sweepgate.benchmarks.robotwin.checkout import ARMS
from sweepgate.benchmarks.robotwin.importing import import_task
from sweepgate.benchmarks.robotwin.seeds import Seeds, Trial
from sweepgate.contracts.native import Array, View

if TYPE_CHECKING:
    from sweepgate.benchmarks.robotwin.benchmark import RoboTwin

EPISODES = 100  # of a task, and wordings of an instruction to choose from
FRAMES = "observation"
SCENES_CACHED = 5
# These say nothing about a seed. Upstream would skip it, and so change the starts unnoticed.
OF_THE_MACHINE = (SweepgateError, OSError, ImportError, MemoryError)
OF_THE_GPU = re.compile(r"cuda|out of memory|vk::|vulkan|device", re.IGNORECASE)


class RoboTwinSimulator(Simulator):
    def __init__(self, benchmark: RoboTwin, view: View, fast: bool) -> None:
        self._benchmark, self._view, self._fast = benchmark, view, fast
        self._checkout, self._options = benchmark.checkout, benchmark.options
        if view.cameras and self._options.shader == "rt" and not visible_gpus():
            raise SweepgateError(
                "RoboTwin's frames are ray-traced, and this job has no GPU. Give it one, or set "
                "benchmark.options.shader to raster, which marks the scores as unofficial"
            )
        self.renderer = vulkan_renderer(bool(visible_gpus())) if view.cameras else None
        self._calls, self._scenes = Calls(None), 0
        self._env: Any = None
        self._seeds: dict[str, Seeds] = {}

    @contextmanager
    def _call(self) -> Iterator[None]:
        """It prints every step."""
        with self._calls(), inside(self._checkout.root), redirect_stdout(io.StringIO()):
            yield

    def _set_up(self, task: str, seed: int) -> Any:
        """As upstream, it keeps the task's object, whose planner is slow to start."""
        options = self._options
        if type(self._env).__name__ != task:
            self._env = import_task(self._checkout.root, task, options.planner, options.shader)()
        else:
            self._scenes += 1
            self._env.close_env(clear_cache=self._scenes % SCENES_CACHED == 0)
        random.seed(seed)
        arguments = deepcopy(self._checkout.arguments)
        self._env.setup_demo(now_ep_num=0, seed=seed, is_test=True, task_name=task, **arguments)
        return self._env

    def _try_expert(self, task: str, seed: int) -> Trial:
        """Its actions are taken at the moments at which RoboTwin's training data has them."""
        actions: dict[str, list[list[float]]] = {"qpos": [], "ee": []}

        def note() -> None:
            for kind, rows in actions.items():
                rows.append(np.concatenate(list(_posture(self._env, kind).values())).tolist())

        try:
            with self._call(), patch.object(env := self._set_up(task, seed), "_take_picture", note):
                words = env.play_once()["info"]
                if not (env.plan_success and env.check_success()):
                    return Trial(seed, "it did not solve the task")
        except Exception as error:
            if isinstance(error, OF_THE_MACHINE) or OF_THE_GPU.search(str(error)):
                raise
            return Trial(seed, f"it raised {describe(error)}")
        return Trial(seed, None, {key: str(value) for key, value in words.items()}, actions)

    def _seeds_of(self, task: str) -> Seeds:
        if task not in self._seeds:
            first, attempt = 100_000 * (1 + self._options.seed), partial(self._try_expert, task)
            self._seeds[task] = Seeds(self._benchmark.store_of(task), first, attempt)
        return self._seeds[task]

    def prepare(self, sequence: Sequence) -> bool:
        return self._seeds_of(sequence.suite).advance(sequence.condition["episode"])

    def reset(self, sequence: Sequence) -> None:
        task = sequence.suite
        self._benchmark.trial = trial = self._seeds_of(task).trial(sequence.condition["episode"])
        with self._call():
            env = self._set_up(task, trial.seed)
            write = import_module("generate_episode_instructions").generate_episode_descriptions
            wordings = write(task, [trial.words], EPISODES)[0][self._options.instructions]
            env.set_instruction(str(np.random.choice(wordings)))
            env.step_lim = None  # the rollout has its own
            env._update_render()

    def instruction(self) -> str:
        return self._env.get_instruction()

    def step(self, action: Array, absolute: bool = False) -> None:
        with self._call(), patch.object(self._env, "get_obs"):  # it would draw a success
            self._env.take_action(np.array(action), self._options.actions)

    def _get_obs(self, **changes: Any) -> dict[str, Any]:
        """A step has updated the scene already. Doing so again would make random lights flicker."""
        with patch.multiple(self._env, _update_render=lambda: None, **changes):
            return self._env.get_obs()

    def observe(self) -> LazyDict:
        env = self._env
        with patch.object(env.cameras, "update_picture"):
            seen = as_lazy(self._get_obs(data_type={"endpose": True, "qpos": True}))
        whole, wanted = Later(self._get_obs), env.data_type

        def later(*path: str) -> Later:
            return Later(lambda: whole.value[FRAMES][path[0]][path[1]])

        for name in self._view.cameras:
            own = Later(partial(self._draw, name)) if self._fast else later(name, "rgb")
            seen[FRAMES][name]["rgb"] = own
            kinds = ["depth", "mesh_segmentation", "actor_segmentation"]
            for kind in filter(wanted.get, kinds):
                if kind != "depth" or self._view.depth is None or name in self._view.depth:
                    seen[FRAMES][name][kind] = later(name, kind)
        for kind, key in ("pointcloud", "pointcloud"), ("third_view", "third_view_rgb"):
            if wanted.get(kind) and self._view.cameras:
                seen[key] = Later(partial(lambda key: whole.value[key], key))
        seen["action_type"] = self._options.actions
        return seen

    def _draw(self, name: str) -> Array:
        rig = self._env.cameras
        static = dict(zip(rig.static_camera_name, rig.static_camera_list))
        (camera := static.get(name) or getattr(rig, name)).take_picture()
        return (camera.get_picture("Color")[..., :3] * 255).clip(0, 255).astype(np.uint8)

    def succeeded(self) -> bool:
        return bool(self._env.eval_success)

    def posture(self) -> Mapping[str, Array]:
        return _posture(self._env, self._options.actions)

    def objects(self) -> Mapping[str, Body]:
        actors = enumerate(self._env.scene.get_all_actors())
        moving = (
            (number, actor)
            for number, actor in actors
            if any(type(part).__name__ == "PhysxRigidDynamicComponent" for part in actor.components)
        )
        return {f"{actor.name} {number}": Body(np.array(actor.pose.p)) for number, actor in moving}

    def state(self) -> State:
        robot, scene = self._env.robot, self._env.scene
        arms = [robot.left_entity, robot.right_entity]
        others = [each for each in scene.get_all_articulations() if each not in arms]
        poses = [each.get_pose() for each in (*scene.get_all_actors(), *others)]
        parts = [*(np.r_[pose.p, pose.q] for pose in poses), *(each.get_qpos() for each in others)]
        joints = np.concatenate([each.get_qpos() for each in arms])
        return State(joints.astype(float), np.concatenate(parts).astype(float))

    def close(self) -> None:
        env, self._env = self._env, None
        with suppress(AttributeError):
            env.close_env(clear_cache=True)


def _posture(env: Any, kind: str) -> dict[str, Array]:
    posture = {}
    for arm in ARMS:
        *joints, gripper = getattr(env.robot, f"get_{arm}_arm_jointState")()
        if kind == "qpos":
            posture[f"{arm}.joints"] = np.array(joints)
        else:
            pose = np.array(env.get_arm_pose(arm))
            posture[f"{arm}.position"], posture[f"{arm}.quaternion"] = pose[:3], pose[3:]
        posture[f"{arm}.gripper"] = np.array([gripper], float)
    return posture
