"""The checkout's own environment and oracle, set up as its evaluation does."""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import lru_cache
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np

from sweepgate.base.documents import read_yaml
from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.base import Demonstration, Replay, Snapshot
from sweepgate.benchmarks.calvin.checkout import Checkout
from sweepgate.benchmarks.calvin.conventions import CONVENTIONS
from sweepgate.benchmarks.calvin.scenes import state_of

CAMERAS = ("static", "gripper")


@contextmanager
def quiet() -> Iterator[None]:
    """Drop what pybullet and gym print as they start, from C as well as from Python."""
    flush = ctypes.CDLL(None).fflush
    flush(None)
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        with Path(os.devnull).open("wb") as null:
            for descriptor in saved:
                os.dup2(null.fileno(), descriptor)
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            yield
    finally:
        flush(None)
        for descriptor, copy in saved.items():
            os.dup2(copy, descriptor)
            os.close(copy)


@lru_cache(None)
def _env_class(checkout: Checkout) -> Any:
    file = checkout.env / "calvin_env" / "__init__.py"
    if "calvin_env" not in sys.modules:
        spec = importlib.util.spec_from_file_location("calvin_env", file)
        assert spec is not None and spec.loader is not None
        sys.modules["calvin_env"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["calvin_env"])
    loaded = Path(sys.modules["calvin_env"].__file__ or "").resolve()
    if loaded != file.resolve():
        raise SweepgateError(
            f"this process has already imported {loaded}, which is not in {checkout.root}: "
            "set benchmark.root to the checkout that your model imports"
        )
    os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")  # a compute node may have no git
    hook = sys.excepthook  # the import installs one that prints every local variable
    try:
        with quiet(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            module: Any = importlib.import_module("calvin_env.envs.play_table_env")
    except ImportError as error:
        raise SweepgateError(
            f"calvin_env cannot be imported ({error}): install that, and 'sweepgate[calvin]'"
        ) from error
    sys.excepthook = hook
    # It serves one log line, and raises outside a git repository.
    module.get_git_commit_hash = lambda path: "unknown"

    class Env(module.PlayTableSimEnv):
        ownsPhysicsClient: bool

        def close(self) -> None:
            """Only once: collecting a closed env would disconnect its successor, client 0 too."""
            if self.ownsPhysicsClient:
                with quiet():
                    super().close()
                self.ownsPhysicsClient = False

    return Env


def open_env(checkout: Checkout, suite: str, sizes: Mapping[str, int], egl: bool = False) -> Any:
    """A new environment that draws the cameras in `sizes`. Close it before opening another."""
    from omegaconf import OmegaConf

    conf = checkout.env / "conf"
    cameras = {name: read_yaml(conf / "cameras" / "cameras" / f"{name}.yaml") for name in CAMERAS}
    for name, size in sizes.items():
        cameras[name].update(width=size, height=size)
    robot = read_yaml(conf / "robot/panda.yaml")
    robot.update(read_yaml(conf / "robot/panda_longer_finger.yaml"))
    del robot["defaults"]
    # What Hydra composes from config_data_collection.yaml, without its global state and plugins.
    config = OmegaConf.create(
        {
            "data_path": "data",
            "use_vr": False,
            # Both, even if one is drawn: the largest sets the size of EGL's surface.
            "cameras": cameras if sizes else {},
            "robot": robot,
            "scene": read_yaml(conf / "scene" / f"calvin_scene_{suite}.yaml"),
            "env": read_yaml(conf / "env" / "play_table_env.yaml"),
        }
    )
    OmegaConf.resolve(config)
    arguments = {str(key): value for key, value in config.env.items() if not key.startswith("_")}
    make = _env_class(checkout)
    if sys.modules["pybullet"].isConnected():
        raise SweepgateError(
            "this process already runs a pybullet simulation, and calvin_env needs the first "
            "client: close the other, or give the policy its own process with `python:`"
        )
    with quiet():
        env = make(**{**arguments, "use_scene_info": True, "use_egl": egl})
        if egl:  # its first two frames differ from all later ones; CALVIN's loop drops them too
            env.get_camera_obs()
    env.cameras = [camera for camera in env.cameras if camera.name in sizes]
    return env


def open_oracle(checkout: Checkout) -> Any:
    _env_class(checkout)
    return importlib.import_module("calvin_env.envs.tasks").Tasks(checkout.oracle_rules)


def take_snapshot(env: Any, suite: str) -> Snapshot:
    """A frame's state as the data set holds it, and two things that no observation shows."""
    return {
        "scene": np.array(suite),
        **env.get_state_obs(),
        "button_on": np.array(bool(env.scene.buttons[0].state.value)),
        "target": np.concatenate([env.robot.target_pos, env.robot.target_orn]),
    }


def go_to_snapshot(env: Any, start: Snapshot) -> None:
    """CALVIN's reset to a recorded frame, then what it leaves out. `env` has to be fresh."""
    env.reset(robot_obs=np.array(start["robot_obs"]), scene_obs=np.array(start["scene_obs"]))
    env.robot.gripper_action = start["robot_obs"][-1]
    button = env.scene.buttons[0]
    button.state = type(button.state)(int(start["button_on"]))
    button.prev_is_pressed = button._is_pressed
    if "target" in start:
        env.robot.target_pos, env.robot.target_orn = np.split(np.array(start["target"]), 2)


def replay(checkout: Checkout, demonstration: Demonstration) -> Replay:
    """The demonstration's relative actions, by `env.step` on a new environment."""
    oracle = open_oracle(checkout)
    with open_env(checkout, demonstration.suite, {}) as env:
        go_to_snapshot(env, demonstration.start)
        start_info, completion, reported = env.get_info(), None, None
        states = [state_of(**env.get_state_obs()).flat]
        for steps, action in enumerate(demonstration.actions, 1):
            obs, _, _, info = env.step(action.copy())
            reported = reported or CONVENTIONS.arms[""](obs)
            states.append(state_of(obs["robot_obs"], obs["scene_obs"]).flat)
            if oracle.get_task_info_for_set(start_info, info, {demonstration.subtask.task}):
                completion = completion or steps
    return Replay(np.array(states), completion, reported=reported)
