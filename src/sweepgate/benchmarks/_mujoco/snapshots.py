"""All that a robosuite environment's next steps and observations depend on, as arrays."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from sweepgate.benchmarks._mujoco import releases
from sweepgate.benchmarks._mujoco.frames import MOMENT, last_moment, showing
from sweepgate.benchmarks.base import Snapshot
from sweepgate.contracts.native import Array

# Resets move fixtures, such as a door, hide sites and resize objects by writing to the model.
MODEL_FIELDS = ("body_pos", "body_quat", "site_rgba", "geom_rgba", "geom_size")
DATA_FIELDS = ("qacc_warmstart", "ctrl", "qfrc_applied", "xfrc_applied", "mocap_pos", "mocap_quat")
CONTROLLER_FIELDS = ("goal_pos", "goal_ori", "initial_joint")
# The first substep after a reset acts on what the controller read during that reset.
CONTROLLER_READINGS = ("joint_pos", "joint_vel", "J_pos", "J_ori", "J_full", "mass_matrix")


def capture_model(env: Any) -> dict[str, Array]:
    return {f"model.{name}": getattr(env.sim.model, name).copy() for name in MODEL_FIELDS}


def apply_model(env: Any, snapshot: Snapshot) -> None:
    for name in MODEL_FIELDS:
        getattr(env.sim.model, name)[:] = snapshot[f"model.{name}"]


def capture(env: Any) -> dict[str, Array]:
    """It holds no frames, so any view can restore it."""
    controller, clock = releases.controller(env), env._observables[MOMENT]
    frames = dict(_sensors(env, images=True))
    values = {
        "state": env.sim.get_state().flatten(),
        "steps": env.timestep,
        "seconds": env.cur_time,
        "gripper": releases.gripper(env).current_action,
        "controller.new_update": controller.new_update,
        "clock.elapsed": clock._time_since_last_sample,
        "clock.sampled": clock._sampled,
        **{f"data.{name}": getattr(env.sim.data, name) for name in DATA_FIELDS},
        **{f"controller.{name}": getattr(controller, name) for name in _of_controller(env)},
        **{f"seen.{name}": value for name, value in env._obs_cache.items() if name not in frames},
    }
    return {**capture_model(env), **{key: np.array(value) for key, value in values.items()}}


def is_complete(snapshot: Snapshot) -> bool:
    """Whether it came from `capture`, rather than from a recording of MuJoCo's state alone."""
    return "clock.elapsed" in snapshot


def apply(env: Any, snapshot: Snapshot) -> None:
    controller = releases.controller(env)
    env.sim.reset()
    apply_model(env, snapshot)
    env.sim.set_state_from_flattened(snapshot["state"])
    for name in DATA_FIELDS:
        getattr(env.sim.data, name)[:] = snapshot[f"data.{name}"]
    env.sim.forward()
    env.sim.data.qacc_warmstart[:] = snapshot["data.qacc_warmstart"]  # older MuJoCo just changed it
    env.timestep, env.cur_time = int(snapshot["steps"]), float(snapshot["seconds"])
    releases.gripper(env).current_action = np.array(snapshot["gripper"])
    controller.new_update = bool(snapshot["controller.new_update"])
    for name in _of_controller(env):
        setattr(controller, name, np.array(snapshot[f"controller.{name}"]))

    env._obs_cache = {
        key.partition(".")[2]: np.array(snapshot[key])
        for key in snapshot
        if key.startswith("seen.")
    }
    for name, observable in _sensors(env, images=False):
        observable._current_observed_value = env._obs_cache[name].copy()[()]
    with showing(env.sim, last_moment(env)):
        for _, observable in _sensors(env, images=True):
            observable.update(0.0, env._obs_cache, force=True)
    for observable in env._observables.values():
        observable._time_since_last_sample = float(snapshot["clock.elapsed"])
        observable._sampled = bool(snapshot["clock.sampled"])


def _of_controller(env: Any) -> tuple[str, ...]:
    if releases.controller(env).new_update:
        return CONTROLLER_FIELDS
    return CONTROLLER_FIELDS + releases.hand_readings() + CONTROLLER_READINGS


def _sensors(env: Any, images: bool) -> Iterator[tuple[str, Any]]:
    for name, observable in env._observables.items():
        if observable.is_enabled() and (observable.modality == "image") == images:
            yield name, observable
