"""Perturbations, written to the parts of a model that only the renderer reads."""

from __future__ import annotations

from typing import Any

import numpy as np

from sweepgate.benchmarks._mujoco.conventions import on_wrist
from sweepgate.benchmarks.base import Perturbation


class Appearance:
    """The cameras and the light of a model, as it was built."""

    def __init__(self, env: Any) -> None:
        self._model = model = env.sim.model._model
        self._cameras = [n for n in range(model.ncam) if not on_wrist(model.camera(n).name)]
        self._positions, self._quaternions = model.cam_pos.copy(), model.cam_quat.copy()
        self._ambient = model.vis.headlight.ambient.copy()

    def apply(self, perturbation: Perturbation | None) -> None:
        """Always from the model as built, so that none leaves a trace."""
        import mujoco

        model = self._model
        model.cam_pos[:], model.cam_quat[:] = self._positions, self._quaternions
        model.vis.headlight.ambient[:] = self._ambient
        if perturbation is None:
            return
        # The sum may be negative, which OpenGL takes: it then darkens what the lamps light.
        model.vis.headlight.ambient[:] += perturbation.ambient
        if perturbation.moves_camera:
            motion, turn, shift = perturbation.camera_motion(), np.empty(4), np.empty(3)
            mujoco.mju_mat2Quat(turn, motion[:3, :3].flatten())
            for camera in self._cameras:
                mujoco.mju_rotVecQuat(shift, motion[:3, 3].copy(), self._quaternions[camera])
                mujoco.mju_mulQuat(model.cam_quat[camera], self._quaternions[camera], turn)
                model.cam_pos[camera] += shift
