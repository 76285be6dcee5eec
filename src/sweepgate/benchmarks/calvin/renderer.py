"""Choosing between EGL, which drew the data set, and pybullet's tiny renderer."""

import logging
import os
import subprocess
import sys
from functools import cache

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.egl import egl_device

logger = logging.getLogger(__name__)

# pybullet ends the whole process when EGL does not start, so another process tries first.
PROBE = """
import importlib.util, pybullet
pybullet.connect(pybullet.DIRECT, options="--width=8 --height=8")
plugin = pybullet.loadPlugin(importlib.util.find_spec("eglRenderer").origin, "_eglRendererPlugin")
raise SystemExit(plugin < 0)
"""


@cache
def choose_renderer(asked: str) -> str:
    """`egl` or `tiny`. For EGL it also points this process at the job's GPU."""
    if asked == "tiny":
        return asked
    if (device := egl_device()) is not None:
        os.environ["EGL_VISIBLE_DEVICES"] = str(device)
    os.environ.setdefault("EGL_PLATFORM", "surfaceless")  # a node has no display
    probe = subprocess.run([sys.executable, "-c", PROBE], capture_output=True, text=True)
    if probe.returncode == 0:
        return "egl"
    said = (probe.stdout + probe.stderr).strip().rpartition("\n")[2]
    if asked == "egl":
        raise SweepgateError(
            f"benchmark.renderer: EGL does not start here ({said}): install the GPU driver's EGL "
            "or Mesa's, or choose 'tiny', whose frames differ from the data set's"
        )
    logger.warning("EGL does not start (%s); the tiny renderer differs from the data set", said)
    return "tiny"
