"""Choosing between EGL, which drew the data set, and pybullet's tiny renderer."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from functools import lru_cache

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.egl import egl_device
from sweepgate.benchmarks.renderers import renderer_name

# pybullet ends the whole process when EGL does not start, so another process tries first.
PROBE = """
import importlib.util, pybullet
pybullet.connect(pybullet.DIRECT, options="--width=8 --height=8")
plugin = pybullet.loadPlugin(importlib.util.find_spec("eglRenderer").origin, "_eglRendererPlugin")
raise SystemExit(plugin < 0)
"""


@lru_cache(None)
def choose_renderer(asked: str) -> str:
    """`tiny` only if it is asked for. For EGL it also points this process at the job's GPU."""
    if asked == "tiny":
        return asked
    if (device := egl_device()) is not None:
        os.environ["EGL_VISIBLE_DEVICES"] = str(device)
    os.environ.setdefault("EGL_PLATFORM", "surfaceless")  # a node has no display
    probe = subprocess.run([sys.executable, "-c", PROBE], capture_output=True, text=True)
    if probe.returncode == 0:
        driver = re.search(r"GL_RENDERER=(.*)", probe.stdout + probe.stderr)
        return renderer_name("egl", driver[1] if driver else "")
    said = (probe.stdout + probe.stderr).strip().rpartition("\n")[2]
    raise SweepgateError(
        f"benchmark.renderer: EGL does not start here ({said}): install the GPU driver's EGL or "
        "Mesa's; or write `renderer: tiny`, whose frames differ from the data set's"
    )
