"""Where CALVIN's cameras are and how they project, for policies that build point clouds."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from sweepgate.base.lazy import LazyDict
from sweepgate.contracts.native import Array


def camera_obs(cameras: Iterable[Any]) -> LazyDict:
    """The matrices of calvin_env's cameras as they stand now. It draws nothing."""
    matrices = LazyDict()
    for camera in cameras:
        matrices[f"view_{camera.name}"] = np.reshape(_view(camera), (4, 4)).T.copy()
        matrices[f"intrinsics_{camera.name}"] = _intrinsics(camera)
    return matrices


def _view(camera: Any) -> Any:
    """Column by column. The wrist camera works out its own only when it draws."""
    if camera.name == "static":
        return camera.viewMatrix
    bullet: Any = importlib.import_module("pybullet")
    link = bullet.getLinkState(
        camera.robot_uid, camera.gripper_cam_link, physicsClientId=camera.cid
    )
    _, ahead, down = np.reshape(bullet.getMatrixFromQuaternion(link[1]), (3, 3)).T
    return bullet.computeViewMatrix(link[0], link[0] + ahead, -down)


def _intrinsics(camera: Any) -> Array:
    """With the centre on a whole pixel, as in calvin_env's `Camera.deproject`."""
    focal = camera.height / (2 * np.tan(np.deg2rad(camera.fov) / 2))
    return np.array([[focal, 0, camera.width // 2], [0, focal, camera.height // 2], [0, 0, 1]])
