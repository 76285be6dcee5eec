"""Leaving out of a frame the meshes that cannot touch a pixel of it.

MuJoCo sends every triangle to OpenGL, and sends it again if a surface reflects. In software, that
is most of a frame's cost. A mesh stays if its box may be in view, directly or in a mirror.
A GPU is left to draw everything: deciding takes up to a millisecond.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from sweepgate.contracts.native import Array

MARGIN = 0.01  # metres; far more than OpenGL's rounding moves a vertex
HIDDEN_GROUP = 5  # robosuite shows groups 0 to 2 at most
SQUARE = np.array([[1.0, 1.0], [1.0, -1.0], [-1.0, -1.0], [-1.0, 1.0]])  # corners, in turn
SOFTWARE = (b"llvmpipe", b"softpipe")


class Culler:
    """For square frames. `data` has to hold the poses that are about to be drawn."""

    def __init__(self, model: Any, data: Any, scene: Any) -> None:
        """The GL context that will draw has to be current."""
        import mujoco
        from OpenGL import GL

        self._model, self._data, self._scene = model, data, scene
        self._reflection = int(mujoco.mjtRndFlag.mjRND_REFLECTION)
        reflectance = np.append(model.mat_reflectance, 0)  # the last is for "no material"
        shiny, kind = reflectance[model.geom_matid] > 0, mujoco.mjtGeom
        self._meshes = np.flatnonzero(model.geom_type == kind.mjGEOM_MESH)
        # No other shape reflects, and of a box only the top face.
        self._planes = np.flatnonzero(shiny & (model.geom_type == kind.mjGEOM_PLANE))
        self._boxes = np.flatnonzero(shiny & (model.geom_type == kind.mjGEOM_BOX))
        self._active = GL.glGetString(GL.GL_RENDERER).startswith(SOFTWARE) and not (
            model.light_castshadow.any()  # a mesh out of view may cast a shadow into it
            or reflectance[model.site_matid].any()
            or model.cam_orthographic.any()
            or model.cam_sensorsize.any()
        )

    @contextmanager
    def for_camera(self, camera: int, aspect: float = 1.0) -> Iterator[None]:
        groups, flags = self._model.geom_group, self._scene.flags
        present = groups.copy(), flags.copy()
        if self._active:
            seen, mirrored = self._survey(camera, aspect)
            groups[self._meshes[~seen]] = HIDDEN_GROUP
            flags[self._reflection] &= mirrored
        try:
            yield
        finally:
            groups[:], flags[:] = present

    def _survey(self, camera: int, aspect: float) -> tuple[Array, bool]:
        """Which meshes the camera may see, and whether it may see a mirror."""
        model, data, meshes = self._model, self._data, self._meshes
        eye, axes = data.cam_xpos[camera], data.cam_xmat[camera].reshape(3, 3).T
        corners = SQUARE * (aspect, 1.0)
        rays = corners @ axes[:2] * np.tan(np.radians(model.cam_fovy[camera]) / 2) - axes[2]
        seen = self._within(meshes, eye, rays)
        boxes = self._boxes[self._within(self._boxes, eye, rays)]
        for mirror in (*self._planes, *boxes):
            sides, size = data.geom_xmat[mirror].reshape(3, 3).T, model.geom_size[mirror]
            normal, is_box = sides[2], mirror in boxes
            centre = data.geom_xpos[mirror] + is_box * size[2] * normal
            image = eye - 2 * np.dot(eye - centre, normal) * normal
            shown = self._within(meshes, image, rays - 2 * np.outer(rays @ normal, normal))
            if is_box:
                shown &= self._within(meshes, image, centre + SQUARE * size[:2] @ sides[:2] - image)
            seen |= shown
        return seen, bool(self._planes.size or boxes.size)

    def _within(self, geoms: Array, apex: Array, edges: Array) -> Array:
        """For each geom, whether its box may reach into the pyramid with these four edges."""
        normals = np.cross(edges, edges[[1, 2, 3, 0]])
        normals *= np.sign(normals @ edges.sum(axis=0))[:, None]  # inward
        boxes = self._model.geom_aabb[geoms]  # centres and half sizes, in the geoms' frames
        local = normals @ self._data.geom_xmat[geoms].reshape(-1, 3, 3)
        reach = (self._data.geom_xpos[geoms] - apex) @ normals.T
        reach += (local * boxes[:, None, :3] + np.abs(local) * boxes[:, None, 3:]).sum(axis=2)
        return (reach >= -MARGIN * np.linalg.norm(normals, axis=1)).all(axis=1)
