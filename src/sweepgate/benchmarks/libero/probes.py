"""Two changes in MuJoCo that are known to move LIBERO's scores, each found by what it does."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import closing
from typing import Any

import numpy as np

from sweepgate.benchmarks._mujoco import frames
from sweepgate.benchmarks._mujoco.stack import start_renderer
from sweepgate.benchmarks.base import Quirk, Sequence
from sweepgate.benchmarks.libero import textures
from sweepgate.benchmarks.libero.simulator import LiberoSimulator
from sweepgate.benchmarks.libero.tasks import by_name
from sweepgate.contracts.native import View

BOWL_TASK = "pick_up_the_black_bowl_on_the_ramekin_and_place_it_on_the_plate"
PUBLISHED_SLIDE = 0.0146  # metres, in start 0, up to MuJoCo 3.3.7; 3.4.0 gives 0.037
SLIDE_TOLERANCE = 0.005
# Of 255. In Spatial a few pixels of floor take 0.1; Object, which is played on it, loses over 30.
DARKER = 1.0
PROBE_SIZE = 64


def bowl(simulator: LiberoSimulator, sequence: Sequence) -> Quirk:
    """How far the bowl slides as it drops onto the ramekin, before the policy's first step."""
    simulator.reset(sequence)
    stored = by_name()[BOWL_TASK].init_states()[sequence.condition["start"]]
    x, _ = simulator.env.sim.model.get_joint_qpos_addr("akita_black_bowl_1_joint0")
    slide = float(np.hypot(*(simulator.state().flat[x : x + 2] - stored[1:][x : x + 2])))
    present = abs(slide - PUBLISHED_SLIDE) > SLIDE_TOLERANCE
    message = f"the bowl on the ramekin settles {1000 * slide:.1f} mm sideways of its stored pose"
    if present:
        message += (
            f", not {1000 * PUBLISHED_SLIDE:.1f} mm: from 3.4.0 on, MuJoCo poses this task "
            "otherwise than in the demonstrations, and users report 98% falling to 12%. To "
            "compare with published scores, install mujoco==3.3.7"
        )
    else:
        message += ", as it did for published scores"
    return Quirk("bowl_on_ramekin", present, message, BOWL_TASK, {"slide": slide})


def darkness(
    simulator: LiberoSimulator, sequence: Sequence, cameras: Collection[str], renderer: str
) -> Quirk:
    """How much brighter the frames get with linear textures. It closes the simulator."""
    simulator.reset(sequence)
    env, suite = simulator.env, sequence.suite
    names = [env.sim.model._model.tex(texture).name for texture in textures.decoded(env)]
    seen = f"{suite}: MuJoCo decodes {len(names)} of the scene's textures as sRGB"
    evidence: dict[str, Any] = {"suite": suite, "decoded": names}
    present = False
    if not names:
        message = f"{seen}, so it draws them as releases up to 3.3.2 did"
    else:
        start_renderer(renderer)
        drawn = _brightness(env, cameras)
        textures.make_linear(env)
        linear = _brightness(env, cameras)
        camera = max(cameras, key=lambda name: linear[name] - drawn[name])
        evidence.update(brightness=drawn, linear_brightness=linear)
        present = linear[camera] - drawn[camera] > DARKER
        message = (
            f"{seen}, and the mean of {camera} is {drawn[camera]:.1f} where releases up to 3.3.2 "
            f"give {linear[camera]:.1f}: "
        ) + (
            "a policy trained on their frames sees a darker scene; for those frames, set "
            "benchmark.options: {textures: linear}"
            if present
            else "too little to matter"
        )
    simulator.close()  # its model may have been changed
    return Quirk("darker_textures", present, message, evidence=evidence)


def _brightness(env: Any, cameras: Collection[str]) -> dict[str, float]:
    with closing(frames.FrameDrawer(env, View(dict.fromkeys(cameras, PROBE_SIZE)))) as drawer:
        moment = frames.last_moment(env)
        return {name: float(drawer.frame(moment, f"{name}_image").mean()) for name in cameras}
