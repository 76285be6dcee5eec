"""What vla-eval's interface does not show: where things are, read from the simulator behind it."""

from __future__ import annotations

from typing import Any

import numpy as np

from sweepgate.benchmarks.base import Body, State
from sweepgate.contracts.native import Array


def _env(own: Any) -> Any:
    env = getattr(own, "_env", None)
    return getattr(env, "unwrapped", env)


def _actors(env: Any) -> list[Any]:
    """Those of SAPIEN 2, on which SimplerEnv and ManiSkill2 run."""
    scene: Any = getattr(env, "_scene", None)
    return scene.get_all_actors() if hasattr(scene, "get_all_actors") else []


def state_of(own: Any) -> State | None:
    env = _env(own)
    if actors := _actors(env):
        robot = env.agent.robot
        others = [each for each in env._scene.get_all_articulations() if each != robot]
        poses = [each.pose for each in (*actors, robot, *others)]
        scene = [*(np.r_[pose.p, pose.q] for pose in poses), *(o.get_qpos() for o in others)]
        return State(robot.get_qpos().astype(float), np.concatenate(scene).astype(float))
    if (sim := getattr(env, "sim", None)) is not None and hasattr(sim, "model"):  # robosuite
        return State(np.empty(0), np.r_[sim.data.qpos, np.ravel(sim.model.body_pos)])
    return None


def objects_of(own: Any) -> dict[str, Body]:
    env = _env(own)
    loose = [actor for actor in _actors(env) if actor.type == "dynamic"]
    if not loose:
        return {}
    cameras = list(env._cameras.values())
    return {
        actor.name: Body(position, any(_sees(each.camera, position) for each in cameras))
        for actor in loose
        for position in [np.array(actor.pose.p, float)]
    }


def _sees(camera: Any, position: Array) -> bool:
    x, y, depth = (
        camera.get_intrinsic_matrix() @ (camera.get_extrinsic_matrix() @ [*position, 1])[:3]
    )
    inside = 0 <= x <= depth * camera.width and 0 <= y <= depth * camera.height
    return bool(0 < depth < camera.far and inside)
