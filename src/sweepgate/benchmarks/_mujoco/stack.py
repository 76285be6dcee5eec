"""Importing robosuite: quietly, with a working renderer, and saying what is missing."""

from __future__ import annotations

import importlib
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks._mujoco.backends import backend_for, device_variable, require_backend
from sweepgate.benchmarks.egl import working_device
from sweepgate.benchmarks.renderers import renderer_name

# robosuite imports OpenCV, which links to these even when nothing is drawn.
OPENCV_LIBRARIES = {
    "libGL.so": "libgl1",
    "libglib": "libglib2.0-0",
    "libgthread": "libglib2.0-0",
    "libxcb": "libxcb1",
}


def import_robosuite(renderer: str = "auto") -> Any:
    """Call this before any import of mujoco or robosuite, which fixes the process's renderer."""
    if "robosuite" in sys.modules:
        return sys.modules["robosuite"]
    # With "glx", and no other value, robosuite imports where neither library is installed.
    os.environ["MUJOCO_GL"] = os.environ["PYOPENGL_PLATFORM"] = backend_for(renderer) or "glx"
    logging.getLogger("robosuite_logs").addFilter(lambda record: record.levelno >= logging.ERROR)
    try:
        # robosuite takes the variable for a CUDA index, and asserts on it.
        with device_variable(None), warnings.catch_warnings():
            warnings.simplefilter("ignore")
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
    require_backend(renderer, loaded)
    if loaded == "egl":
        context: Any = importlib.import_module("robosuite.renderers.context.egl_context")
        if context.EGL_DISPLAY is None:
            # Left alone, robosuite would take CUDA_VISIBLE_DEVICES for an EGL index.
            with device_variable(str(working_device())):
                context.EGL_DISPLAY = context.create_initialized_egl_device_display()
    return renderer_name(loaded, _driver())


@lru_cache(None)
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
