"""Making an environment from its id."""

from __future__ import annotations

import importlib
import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sweepgate.base.errors import SweepgateError, describe, nearest
from sweepgate.base.limits import MAX_STEPS
from sweepgate.benchmarks._mujoco.backends import backend_for, device_variable
from sweepgate.benchmarks.egl import working_device

# The packages that register ids without a namespace, by how those begin.
OWNERS = {
    "gymnasium_robotics": ("Fetch", "Hand", "Adroit", "PointMaze", "AntMaze", "FrankaKitchen"),
    "panda_gym": ("Panda",),
    "ale_py": ("ALE/",),
    "metaworld": ("Meta-World/",),
}


@contextmanager
def drawing(renderer: str) -> Iterator[None]:
    """For a call in which MuJoCo may be imported, or may make its GL context."""
    if "mujoco" not in sys.modules:
        backend = backend_for(renderer)
        os.environ["MUJOCO_GL"] = backend or "off"
        if backend:
            os.environ["PYOPENGL_PLATFORM"] = backend
    device = working_device() if os.environ.get("MUJOCO_GL") == "egl" else None
    with device_variable(None if device is None else str(device)):
        yield


def owner_of(name: str) -> str:
    """The package that registers an id which is not Gymnasium's own; empty if none is known."""
    owners = (owner for owner, starts in OWNERS.items() if name.startswith(starts))
    return next(owners, name.rpartition("/")[0])


def find_spec(suite: str) -> Any:
    """What Gymnasium knows of the id, once the package that registers it is imported."""
    try:
        import gymnasium
    except ModuleNotFoundError as error:
        raise SweepgateError(
            f"benchmark.name: {sys.executable} has no '{error.name}'; run: pip install gymnasium"
        ) from error

    module, _, name = suite.rpartition(":")
    if not module and name not in gymnasium.registry:
        module = owner_of(name)
    if module:
        if str(Path.cwd()) not in sys.path:
            sys.path.insert(0, str(Path.cwd()))
        try:
            importlib.import_module(module)
        except ModuleNotFoundError as error:
            raise SweepgateError(
                f"benchmark.suites: {suite} needs the module '{error.name}', which "
                f"{sys.executable} does not have. Install it, or set benchmark.python"
            ) from error
    if name not in gymnasium.registry:
        advice = "" if module else ". If a package registers it, write package:id"
        raise SweepgateError(
            f"benchmark.suites: Gymnasium has no '{name}'; "
            f"{nearest(name, gymnasium.registry)}{advice}"
        )
    return gymnasium.registry[name]


def make(suite: str, arguments: Mapping[str, Any], render: bool) -> Any:
    """Without its time limit, which the rollout keeps. With `render`, it draws arrays if it can."""
    spec = find_spec(suite)
    import gymnasium

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if render and "rgb_array" in _render_modes(spec):
                arguments = {"render_mode": "rgb_array", **arguments}
            return gymnasium.make(
                spec.id, max_episode_steps=100 * MAX_STEPS, disable_env_checker=True, **arguments
            )
    except Exception as error:
        given = f" with the options {', '.join(arguments)}" if arguments else ""
        raise SweepgateError(
            f"benchmark: gymnasium.make cannot make {suite}{given}: {describe(error)}"
        ) from error


def _render_modes(spec: Any) -> list[str]:
    from gymnasium.envs.registration import load_env_creator

    creator = spec.entry_point if callable(spec.entry_point) else load_env_creator(spec.entry_point)
    return list(getattr(creator, "metadata", {}).get("render_modes", ()))
