"""What a ManiSkill environment's actions and states mean, from its controllers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from sweepgate.benchmarks.base import State
from sweepgate.contracts.native import Array, Observation, Part, RobotState

POSE, BODY = 7, 13  # a position and a quaternion; and with both velocities
OPENS_UPWARDS = ("panda", "fetch")  # robots whose gripper's highest command opens it


def plain(value: Any) -> Any:
    """Tensors as new numpy arrays, without the batch."""
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    return np.array(value.cpu()[0]) if hasattr(value, "cpu") else value


def agents_of(env: Any) -> dict[str, Any]:
    """By the name of their actions and states. A lone robot's is empty."""
    return dict(getattr(env.agent, "agents_dict", {"": env.agent}))


def _controllers(env: Any) -> Iterator[tuple[str, Any, str, Any]]:
    for arm, agent in agents_of(env).items():
        named = getattr(agent.controller, "controllers", {"arm": agent.controller})
        for name, controller in named.items():
            if controller.single_action_space.shape[0]:
                yield arm, agent, name, controller


def parts_of(env: Any) -> list[Part]:
    return [part for each in _controllers(env) for part in _parts(*each)]


def _parts(arm: str, agent: Any, name: str, controller: Any) -> Iterator[Part]:
    from mani_skill.agents import controllers as kinds

    config, space = controller.config, controller.single_action_space
    size, relative = space.shape[0], getattr(config, "use_delta", True)
    label = "" if name == "arm" else name

    def part(kind: Any, columns: slice = slice(None), **facts: Any) -> Part:
        low, high = (tuple(map(float, ends[columns])) for ends in (space.low, space.high))
        facts = {"label": label, "mode": "relative" if relative else "absolute", **facts}
        return Part(kind, len(low), arm, low=low, high=high, **facts)

    def scale(limit: Any) -> float:
        return float(np.mean(limit)) if relative and config.normalize_action else 1.0

    if isinstance(controller, kinds.PDEEPosController) and "body_translation" not in config.frame:
        yield part("position", slice(3), scale=scale(config.pos_upper), label="")
        if size > 3 and relative and "root_aligned" in config.frame:
            # ManiSkill multiplies by the lower limit, so 1 turns the hand backwards.
            yield part("rotation", slice(3, 6), scale=scale(config.rot_lower), format="euler")
        elif size > 3:  # angles about the moving axes, which no contract's rotation is
            yield part("vector", slice(3, 6), label="angles")
    elif isinstance(controller, kinds.PDEEPosController):
        yield part("vector", label=name)
    elif name == "gripper" and size == 1 and agent.uid.startswith(OPENS_UPWARDS):
        yield Part("gripper", arm=arm, open=float(space.high[0]), close=float(space.low[0]))
    elif isinstance(controller, kinds.PDJointPosVelController):
        yield part("joint_position", slice(size // 2), scale=scale(config.upper))
        speeds = f"{label}_speeds".lstrip("_")
        yield part("joint_velocity", slice(size // 2, None), mode="relative", label=speeds)
    elif isinstance(controller, kinds.PDJointPosController):
        yield part("joint_position", scale=scale(config.upper))
    elif isinstance(controller, kinds.PDJointVelController):
        yield part("joint_velocity")
    else:
        yield part("vector", label=name)


def posture_of(env: Any) -> dict[str, Array]:
    from mani_skill.utils.geometry import rotation_conversions as rotations

    posture = {}
    for arm, agent, name, controller in _controllers(env):
        parts = list(_parts(arm, agent, name, controller))
        if not parts[0].is_target:
            continue
        if hasattr(controller, "ee_pose_at_base"):
            pose = controller.ee_pose_at_base
            angles = rotations.matrix_to_euler_angles(rotations.quaternion_to_matrix(pose.q), "XYZ")
            now = np.concatenate([plain(pose.p), plain(angles)])
        else:
            now = plain(controller.qpos)
            now = now[np.array(getattr(controller, "control_joint_indices", range(len(now))))]
        if controller.config.normalize_action:
            low, high = (
                np.array(controller.action_space_low),
                np.array(controller.action_space_high),
            )
            now = (2 * now - (high + low)[: len(now)]) / (high - low)[: len(now)]
        for part, values in zip(parts, np.split(now, [parts[0].size])):
            if part.is_target:
                posture[part.name] = values[: part.size]
    return posture


def native_action(env: Any, action: Array) -> Any:
    """Several robots take a dict."""
    agents, values = agents_of(env), np.array(action)
    if "" in agents:
        return values
    ends = np.cumsum([agent.single_action_space.shape[0] for agent in agents.values()])
    return dict(zip(agents, np.split(values, ends[:-1])))


def robot_names(env: Any) -> list[str]:
    return [agent.robot.name for agent in agents_of(env).values()]


def state_of(bodies: Mapping[str, Mapping[str, Array]], robots: list[str]) -> State:
    """From one step of `get_state_dict`, or of a trajectory's `env_states`."""

    def joints(name: str) -> Array:
        values = bodies["articulations"][name]
        return np.concatenate([values[:POSE], values[BODY : (BODY + len(values)) // 2]])

    actors = bodies.get("actors", {})
    scene = [actors[name][:POSE] for name in sorted(actors)]
    scene += [joints(name) for name in sorted(bodies["articulations"]) if name not in robots]
    robot = [joints(name)[POSE:] for name in robots]
    return State(*(np.concatenate([np.empty(0), *own]) for own in (robot, scene)))


def read_arm(fingers: int, observation: Observation) -> RobotState:
    """The hand is the tool's centre point, in the world's frame."""
    pose, joints = observation["extra"]["tcp_pose"], observation["agent"]["qpos"]
    arm = len(joints) - fingers
    return RobotState(pose[:3], np.roll(pose[3:], -1), joints[arm:], joints[:arm])
