"""The releases of robosuite that work, and where 1.5 differs from 1.4.

In 1.5 a robot has parts, each with a controller, and an environment has its own generator.
"""

from __future__ import annotations

import functools
import inspect
import re
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from sweepgate.base.errors import SweepgateError

SERIES = ("1.4", "1.5")
PINNED = {"1.4": "robosuite==1.4.1", "1.5": "robosuite==1.5.2"}
BREAKING_MUJOCO = "3.10"  # robosuite fails on it
ARM = "right"  # the part that 1.5 takes a single arm for


def versions(series: tuple[str, ...] = SERIES) -> dict[str, str]:
    """The installed versions that results depend on. `series` is what the benchmark runs on."""
    try:
        found = {package: version(package) for package in ("robosuite", "mujoco")}
    except PackageNotFoundError as error:
        raise SweepgateError(
            f"benchmark.name: the package '{error.name}' is not installed; run: pip install "
            f"'sweepgate[robosuite]' (with no C compiler: {install_command(series[0])})"
        ) from error
    if _series(found["robosuite"]) not in series or numbers_of(found["mujoco"]) >= numbers_of(
        BREAKING_MUJOCO
    ):
        raise SweepgateError(
            f"benchmark.name: this benchmark needs robosuite {' or '.join(series)} and a MuJoCo "
            f"before {BREAKING_MUJOCO}, and {found['robosuite']} and {found['mujoco']} are "
            f"installed; run: {install_command(series[0])}"
        )
    return found


def install_command(series: str) -> str:
    """robosuite's own requirements need a compiler, and those of 1.5.2 also numpy 1."""
    return f"pip install 'sweepgate[mujoco]' && pip install --no-deps {PINNED[series]}"


@functools.lru_cache(None)
def installed_series() -> str:
    return _series(version("robosuite"))


def series_of_model(xml: str) -> str:
    """Which series stored a model. Neither loads the other's, whose names differ."""
    return "1.5" if f'"gripper0_{ARM}_grip_site"' in xml else "1.4"


def has_parts() -> bool:
    return installed_series() != "1.4"


def env_settings(seed: int) -> dict[str, Any]:
    """Keyword arguments for the default OSC_POSE controller, and for a repeatable model."""
    import robosuite

    if not has_parts():
        controller = robosuite.load_controller_config(default_controller="OSC_POSE")
        return {"controller_configs": controller}
    settings = {"controller_configs": robosuite.load_composite_controller_config(robot="Panda")}
    takes_seed = "seed" in inspect.signature(robosuite.Lift.__init__).parameters  # from 1.5.2
    return {**settings, "seed": seed} if takes_seed else settings


def arm_settings(controller: dict[str, Any]) -> dict[str, Any]:
    """The arm's part of a controller's configuration, from either series."""
    if controller.get("type") != "BASIC":
        return controller
    parts = controller["body_parts"]
    return dict(parts.get("arms", parts)[ARM])


def controller(env: Any) -> Any:
    return env.robots[0].part_controllers[ARM] if has_parts() else env.robots[0].controller


def gripper(env: Any) -> Any:
    return env.robots[0].gripper[ARM] if has_parts() else env.robots[0].gripper


def grip_site(env: Any) -> int:
    return int(env.robots[0].eef_site_id[ARM] if has_parts() else env.robots[0].eef_site_id)


def hand_readings() -> tuple[str, ...]:
    """The controller's attributes that hold the grip site's pose and speed."""
    prefix = "ref" if has_parts() else "ee"
    return tuple(f"{prefix}_{name}" for name in ("pos", "ori_mat", "pos_vel", "ori_vel"))


def set_absolute(env: Any, absolute: bool) -> None:
    """An absolute action is in the world's frame, where 1.5 would take the base's."""
    if has_parts():
        osc = controller(env)
        osc.input_type, osc.input_ref_frame = (
            ("absolute", "world") if absolute else ("delta", "base")
        )
    else:
        for robot in env.robots:
            for each in _by_arm(robot.controller):
                each.use_delta = not absolute


def grippers(env: Any) -> list[Any]:
    return [each for robot in env.robots for each in _by_arm(robot.gripper)]


def _by_arm(value: Any) -> list[Any]:
    return list(value.values()) if isinstance(value, dict) else [value]


def numbers_of(release: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", release)[:3]))


def _series(release: str) -> str:
    return ".".join(release.split(".")[:2])
