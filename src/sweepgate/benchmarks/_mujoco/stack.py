"""Importing robosuite: quietly, with a working renderer, and saying what is missing."""

import ctypes.util
import importlib
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.benchmarks.egl import DEVICE_VARIABLE, working_device
from sweepgate.benchmarks.renderers import renderer_name

RENDERERS = {"egl": "libegl1", "osmesa": "libosmesa6"}  # with their Debian packages, best first
# robosuite imports OpenCV, which links to these even when nothing is drawn.
OPENCV_LIBRARIES = {
    "libGL.so": "libgl1",
    "libglib": "libglib2.0-0",
    "libgthread": "libglib2.0-0",
    "libxcb": "libxcb1",
}


def check_renderer(renderer: str) -> None:
    if renderer != "auto" and renderer not in RENDERERS:
        raise SweepgateError(
            f"benchmark.renderer: MuJoCo has no '{renderer}'; "
            + nearest(renderer, ["auto", *RENDERERS])
        )


def import_robosuite(renderer: str = "auto") -> Any:
    """Call this before any import of mujoco or robosuite, which fixes the process's renderer."""
    if "robosuite" in sys.modules:
        return sys.modules["robosuite"]
    # With "glx", and no other value, robosuite imports where neither library is installed.
    backend = next(filter(_works, _candidates(renderer)), "glx")
    os.environ["MUJOCO_GL"] = backend
    os.environ["PYOPENGL_PLATFORM"] = backend
    logging.getLogger("robosuite_logs").addFilter(lambda record: record.levelno >= logging.ERROR)
    try:
        # robosuite takes the variable for a CUDA index, and asserts on it.
        with _device_variable(None), warnings.catch_warnings(action="ignore"):
            return importlib.import_module("robosuite")
    except ImportError as error:
        for library, package in OPENCV_LIBRARIES.items():
            if library in str(error):
                raise SweepgateError(
                    f"robosuite cannot be imported ({error}); install the Debian package {package}"
                ) from error
        raise


def start_renderer(renderer: str) -> str:
    """Get ready to draw, and return the name of the renderer that will."""
    import_robosuite(renderer)
    loaded: str = sys.modules["robosuite.utils.binding_utils"]._MUJOCO_GL
    candidates = _candidates(renderer)
    if not any(map(_works, candidates)):
        packages = " or ".join(RENDERERS[name] for name in candidates)
        raise SweepgateError(
            f"benchmark.renderer: {' or '.join(candidates)} is needed to draw frames and does not "
            f"start here; install the Debian package {packages}, or set 'cameras: []'"
        )
    if loaded not in candidates:
        raise SweepgateError(
            f"benchmark.renderer: this process has already imported robosuite with '{loaded}', "
            f"which cannot be changed; set MUJOCO_GL={candidates[0]} before that import"
        )
    if loaded == "egl":
        context: Any = importlib.import_module("robosuite.renderers.context.egl_context")
        if context.EGL_DISPLAY is None:
            # Left alone, robosuite would take CUDA_VISIBLE_DEVICES for an EGL index.
            with _device_variable(str(working_device())):
                context.EGL_DISPLAY = context.create_initialized_egl_device_display()
    return renderer_name(loaded, _driver())


@cache
def _driver() -> str:
    """From a context of its own, before any other is made."""
    from OpenGL import GL

    context = sys.modules["robosuite.utils.binding_utils"].GLContext(1, 1, device_id=-1)
    context.make_current()
    name: bytes = GL.glGetString(GL.GL_RENDERER)
    context.free()
    return name.decode()


@contextmanager
def seeded(seed: int, env: Any = None) -> Iterator[None]:
    """robosuite draws from numpy's global generator, which a policy may be using too.

    From 1.5.2 it draws from one that the environment shares with its samplers.
    """
    if hasattr(env, "rng"):
        env.rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state
    theirs = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(theirs)


def _candidates(renderer: str) -> list[str]:
    return list(RENDERERS) if renderer == "auto" else [renderer]


def _works(renderer: str) -> bool:
    if renderer == "egl":
        return working_device() is not None
    return ctypes.util.find_library("OSMesa") is not None


@contextmanager
def _device_variable(value: str | None) -> Iterator[None]:
    theirs = os.environ.pop(DEVICE_VARIABLE, None)
    if value is not None:
        os.environ[DEVICE_VARIABLE] = value
    try:
        yield
    finally:
        os.environ.pop(DEVICE_VARIABLE, None)
        if theirs is not None:
            os.environ[DEVICE_VARIABLE] = theirs
