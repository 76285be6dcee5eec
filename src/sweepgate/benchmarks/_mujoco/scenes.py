"""Building robosuite environments, and the two starts that upstream knows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any
from xml.etree import ElementTree

import numpy as np

from sweepgate.base.digests import digest_of
from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks._mujoco import releases
from sweepgate.benchmarks._mujoco.conventions import CONTROL_HZ, ROBOT_JOINTS
from sweepgate.benchmarks._mujoco.stack import seeded
from sweepgate.benchmarks.base import Sequence, State, Subtask
from sweepgate.contracts.native import Array

MODEL_SEED = 0  # building a model draws the sizes of some objects, such as Lift's cube


def seeded_sequences(instructions: Mapping[str, str], count: int) -> list[Sequence]:
    """For tasks without stored starts, each a suite: the seeds of their resets."""
    return [
        Sequence(task, i, (Subtask(task, text),), {"seed": int(digest_of(task, i), 16) % 2**32})
        for task, text in instructions.items()
        for i in range(count)
    ]


def build(make: Callable[..., Any], **settings: Any) -> Any:
    """An environment that keeps its model across resets and never ends an episode itself."""
    with seeded(MODEL_SEED):
        return make(
            **releases.env_settings(MODEL_SEED),
            control_freq=CONTROL_HZ,
            has_renderer=False,
            hard_reset=False,
            ignore_done=True,
            **settings,
        )


def with_link7(xml: str) -> str:
    """robosuite 1.4.1 looks for a geom that the models stored by 1.4.0 do not have."""
    root = ElementTree.fromstring(xml)
    link = root.find(".//body[@name='robot0_link7']")
    name = "robot0_link7_collision"
    if link is not None and root.find(f".//geom[@name='{name}']") is None:
        ElementTree.SubElement(link, "geom", name=name, type="mesh", mesh="robot0_link7", group="0")
    return ElementTree.tostring(root, encoding="unicode")


def load_stored_model(env: Any, xml: str, repair: Callable[[Any, str], str]) -> None:
    """Replace the environment's model by one that a demonstration stored."""
    try:
        with seeded(MODEL_SEED, env):
            env.reset_from_xml_string(repair(env, xml))
    except ValueError as error:
        raise SweepgateError(
            f"teacher.source: a demonstration's model does not load ({str(error)[:200].strip()}); "
            "it needs files that are not installed, or was recorded with another release: "
            f"use demonstrations made with robosuite {releases.installed_series()}"
        ) from error


def repair_model(env: Any, xml: str) -> str:
    """Point a stored model at this installation's meshes and textures."""
    return env.edit_model_xml(with_link7(xml))


def reset(env: Any) -> None:
    """`env.reset()`, which in 1.4.0 keeps the gripper's last command unless it builds anew."""
    env.reset()
    for gripper in releases.grippers(env):
        gripper.current_action = np.zeros(gripper.dof)


def go_to_recorded(env: Any, state: Array) -> None:
    """The end of robosuite's playback recipe, for a flat state of time, `qpos` and `qvel`."""
    expected = 1 + env.sim.model.nq + env.sim.model.nv
    if len(state) != expected:
        raise SweepgateError(
            f"teacher.source: a recorded state has {len(state)} numbers and its model has "
            f"{expected}; the demonstration is of another scene"
        )
    env.deterministic_reset = True
    try:
        with seeded(MODEL_SEED, env):
            reset(env)
    finally:
        env.deterministic_reset = False
    env.sim.reset()
    env.sim.set_state_from_flattened(state)
    env.sim.forward()


def read_state(env: Any, fixtures: list[int]) -> State:
    """The scene is the rest of `qpos`, then the position and quaternion of each fixture body."""
    model, qpos = env.sim.model._model, env.sim.data._data.qpos
    poses = [part for body in fixtures for part in (model.body_pos[body], model.body_quat[body])]
    return State(qpos[:ROBOT_JOINTS].copy(), np.concatenate([qpos[ROBOT_JOINTS:], *poses]))
