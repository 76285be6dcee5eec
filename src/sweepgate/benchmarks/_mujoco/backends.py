"""Which of MuJoCo's two ways to draw without a screen works here."""

from __future__ import annotations

import ctypes.util
import os
from collections.abc import Iterator
from contextlib import contextmanager

from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.benchmarks.egl import DEVICE_VARIABLE, working_device

RENDERERS = {"egl": "libegl1", "osmesa": "libosmesa6"}  # with their Debian packages, best first


def check_renderer(renderer: str) -> None:
    if renderer != "auto" and renderer not in RENDERERS:
        raise SweepgateError(
            f"benchmark.renderer: MuJoCo has no '{renderer}'; "
            + nearest(renderer, ["auto", *RENDERERS])
        )


def backend_for(renderer: str) -> str | None:
    """The best that `benchmark.renderer` allows and that starts."""
    return next(filter(_works, _candidates(renderer)), None)


def require_backend(renderer: str, loaded: str) -> None:
    """Raise `SweepgateError` unless frames can be drawn with the one that has been loaded."""
    candidates = _candidates(renderer)
    if backend_for(renderer) is None:
        packages = " or ".join(RENDERERS[name] for name in candidates)
        raise SweepgateError(
            f"benchmark.renderer: {' or '.join(candidates)} is needed to draw frames and does not "
            f"start here; install the Debian package {packages}, or set 'cameras: []'"
        )
    if loaded not in candidates:
        raise SweepgateError(
            f"benchmark.renderer: this process has already imported MuJoCo with '{loaded}', "
            f"which cannot be changed; set MUJOCO_GL={candidates[0]} before that import"
        )


@contextmanager
def device_variable(value: str | None) -> Iterator[None]:
    """MuJoCo reads its EGL device from there. Outside the block, it holds the user's choice."""
    theirs = os.environ.pop(DEVICE_VARIABLE, None)
    if value is not None:
        os.environ[DEVICE_VARIABLE] = value
    try:
        yield
    finally:
        os.environ.pop(DEVICE_VARIABLE, None)
        if theirs is not None:
            os.environ[DEVICE_VARIABLE] = theirs


def _candidates(renderer: str) -> list[str]:
    return list(RENDERERS) if renderer == "auto" else [renderer]


def _works(renderer: str) -> bool:
    if renderer == "egl":
        return working_device() is not None
    return ctypes.util.find_library("OSMesa") is not None
