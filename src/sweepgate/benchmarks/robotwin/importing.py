"""Importing RoboTwin's code, with the stand-ins that the campaign has chosen."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.checkouts import inside, without
from sweepgate.benchmarks.robotwin.checkout import ARMS

CUROBO = ["curobo", "curobo.util", "curobo.wrap.reacher.motion_gen"]
CUROBO += ["curobo.types.math", "curobo.types.robot"]
RAY_TRACING = ("camera_shader_dir", "ray_tracing_denoiser")


def import_task(root: Path, task: str, planner: str, shader: str) -> Any:
    """The task's class. Its instances have to run in the checkout's folder."""
    for name in ["sapien", "mplib"] + ["curobo"] * (planner == "curobo"):
        if find_spec(name) is None:
            raise SweepgateError(
                f"benchmark: {sys.executable} has no '{name}'. Name RoboTwin's own environment "
                "in benchmark.python" + ", or set options.planner to mplib" * (name == "curobo")
            )
    folders = [str(root), str(root / "description" / "utils")]
    sys.path[:0] = [folder for folder in folders if folder not in sys.path]
    unused = ["open3d"] * (find_spec("open3d") is None) + CUROBO * (planner != "curobo")
    with inside(root), without(unused):
        module = import_module(f"envs.{task}")
    if planner == "mplib":
        sys.modules["envs.robot.robot"].Robot.set_planner = _set_mplib_planners
    if shader == "raster":
        for setting in RAY_TRACING:
            setattr(sys.modules["sapien"].render, f"set_{setting}", lambda _: None)
    return getattr(module, task)


def _set_mplib_planners(robot: Any, scene: Any = None) -> None:
    robot.communication_flag = False
    names = "urdf_path", "srdf_path", "move_group", "entity_origion_pose", "entity"
    for arm in ARMS:
        own = sys.modules["envs.robot.planner"].MplibPlanner(
            *(getattr(robot, f"{arm}_{name}") for name in names)
        )
        setattr(robot, f"{arm}_mplib_planner", own)
        setattr(robot, f"{arm}_planner", _StraightPlanner(own))


class _StraightPlanner:
    """RoboTwin's mplib planner behind CuRobo's interface. It draws no random numbers."""

    def __init__(self, planner: Any) -> None:
        self._planner, self.plan_grippers = planner, planner.plan_grippers

    def plan_path(self, joints: Any, target: Any, **_: Any) -> dict[str, Any]:
        plan = self._planner.plan_screw(np.array(joints), target)
        return {**plan, "status": "Success" if plan["status"] == "Success" else "Fail"}

    def plan_batch(self, joints: Any, targets: list[Any], **_: Any) -> dict[str, Any]:
        plans = [self.plan_path(joints, target) for target in targets]
        return {key: [plan.get(key) for plan in plans] for key in ("status", "position")}
