"""Frames drawn on demand, yet of the moment at which robosuite's camera sensor takes them.

That moment is a substep inside `step`. A hidden observable, on the same clock as the cameras,
keeps all that a frame depends on; a `FrameDrawer` draws from it later, if anybody asks.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from sweepgate.benchmarks._mujoco.culling import Culler
from sweepgate.contracts.native import Array, View, shape_of

MOMENT = "sweepgate_moment"
POSES = (
    "geom_xpos",
    "geom_xmat",
    "site_xpos",
    "site_xmat",
    "cam_xpos",
    "cam_xmat",
    "light_xpos",
    "light_xdir",
)


def camera_settings(view: View) -> dict[str, Any]:
    """Keyword arguments that give an environment robosuite's own sensors for the view."""
    if not view.cameras:
        return {"has_offscreen_renderer": False, "use_camera_obs": False}
    return {
        "has_offscreen_renderer": True,
        "use_camera_obs": True,
        "camera_names": list(view.cameras),
        "camera_heights": [shape_of(size)[0] for size in view.cameras.values()],
        "camera_widths": [shape_of(size)[1] for size in view.cameras.values()],
        "camera_depths": [name in (view.depth or ()) for name in view.cameras],
    }


def frame_keys(view: View) -> dict[str, str]:
    """The view's keys in an observation, each with its camera."""
    keys = {f"{name}_image": name for name in view.cameras}
    return {**keys, **{f"{n}_depth": n for n in view.cameras if n in (view.depth or ())}}


def keep_moments(env: Any) -> None:
    """Add the hidden observable."""
    from robosuite.utils.observables import Observable, sensor

    @sensor(modality="moment")
    def moment(cache: Any) -> Array:
        return np.concatenate(_appearance(env.sim), axis=None)

    env.add_observable(Observable(MOMENT, moment, sampling_rate=env.control_freq, active=False))


def last_moment(env: Any) -> Array:
    return env._observables[MOMENT]._current_observed_value


def _appearance(sim: Any) -> list[Array]:
    # LIBERO lights its stove by a site's colour, after the frame of that step has been taken.
    return [*(getattr(sim.data._data, name) for name in POSES), sim.model._model.site_rgba]


class FrameDrawer:
    """Draws kept moments on data of its own, so that drawing never touches the simulation."""

    def __init__(self, env: Any, view: View) -> None:
        self._env = env
        self._view = view
        self._cameras = frame_keys(view)
        self._sim: Any = None  # made at the first frame, since a GL context takes seconds
        self._culler: Any = None
        self._moment: Array | None = None
        self._drawn: dict[str, Array] = {}

    def frame(self, moment: Array, key: str) -> Array:
        if moment is not self._moment:
            self._moment, self._drawn = moment, {}
        if key not in self._drawn:
            self._draw(moment, self._cameras[key])
        return self._drawn[key].copy()

    def close(self) -> None:
        if self._sim is not None:
            self._sim._render_context_offscreen.gl_ctx.make_current()
            self._sim.free()
        self._env = self._sim = self._culler = None

    def _open(self) -> None:
        from robosuite.utils.binding_utils import MjRenderContextOffscreen, MjSim

        if self._env is None:
            raise RuntimeError("a frame was read after its scene had been closed")
        self._sim = MjSim(self._env.sim.model._model)
        context = MjRenderContextOffscreen(self._sim, device_id=-1)
        context.vopt.geomgroup[0] = self._env.render_collision_mesh
        context.vopt.geomgroup[1] = self._env.render_visual_mesh
        self._culler = Culler(self._sim.model._model, self._sim.data._data, context.scn)

    def _draw(self, moment: Array, camera: str) -> None:
        from robosuite import macros
        from robosuite.utils.mjcf_utils import IMAGE_CONVENTION_MAPPING

        if self._sim is None:
            self._open()
        height, width = shape_of(self._view.cameras[camera])
        rows = IMAGE_CONVENTION_MAPPING[macros.IMAGE_CONVENTION]
        with_depth = f"{camera}_depth" in self._cameras
        self._sim._render_context_offscreen.gl_ctx.make_current()
        number = self._sim.model.camera_name2id(camera)
        with showing(self._sim, moment), self._culler.for_camera(number, width / height):
            drawn = self._sim.render(width, height, camera_name=camera, depth=with_depth)
        if with_depth:
            drawn, depth = drawn
            self._drawn[f"{camera}_depth"] = depth[::rows, :, None]
        self._drawn[f"{camera}_image"] = drawn[::rows]


@contextmanager
def showing(sim: Any, moment: Array) -> Iterator[None]:
    """Give `sim` the looks of a kept moment for a while."""
    arrays = _appearance(sim)
    present = [array.copy() for array in arrays]
    ends = np.cumsum([array.size for array in arrays])
    for array, values in zip(arrays, np.split(moment, ends[:-1])):
        array[:] = values.reshape(array.shape)
    try:
        yield
    finally:
        for array, values in zip(arrays, present):
            array[:] = values
