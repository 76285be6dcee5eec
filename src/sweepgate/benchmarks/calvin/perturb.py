"""Perturbations of CALVIN's frames."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from sweepgate.base.lazy import Later
from sweepgate.benchmarks.base import Perturbation
from sweepgate.contracts.native import Array

# The static camera has a long lens of 10°, and a turn of 12° would leave nothing but floor in its
# frame. So it turns by the same share of its field as MuJoCo's cameras do, whose field is this.
USUAL_FIELD = 45.0  # degrees


class Appearance:
    """The cameras of a new environment."""

    def __init__(self, cameras: list[Any]) -> None:
        self._views = [(c, c.viewMatrix) for c in cameras if c.name == "static"]
        self._gains: Array | None = None

    def apply(self, perturbation: Perturbation | None) -> None:
        """Always from the cameras as built, so that none leaves a trace."""
        perturbation = perturbation or Perturbation()
        self._gains = np.add(1, perturbation.ambient) if any(perturbation.ambient) else None
        for camera, view in self._views:
            camera.viewMatrix = view
            if perturbation.moves_camera:
                share = camera.fov / USUAL_FIELD
                pan, tilt = share * perturbation.pan, share * perturbation.tilt
                motion = replace(perturbation, pan=pan, tilt=tilt).camera_motion()
                moved = np.linalg.solve(motion, np.reshape(view, (4, 4)).T)  # column by column
                camera.viewMatrix = moved.T.flatten().tolist()

    def lit(self, frame: Later) -> Later:
        """pybullet has no coloured ambient light, so the frame itself is scaled.

        That is what the added light would do to a surface that was fully lit before.
        """
        if (gains := self._gains) is None:
            return frame
        return Later(lambda: np.rint(frame.value * gains).clip(0, 255).astype(np.uint8))
