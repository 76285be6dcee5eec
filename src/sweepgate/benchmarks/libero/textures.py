"""From 3.3.3 on, MuJoCo decodes a PNG that is tagged as sRGB, and so draws it darker."""

from __future__ import annotations

from typing import Any

import numpy as np

LINEAR, SRGB = 1, 2  # mjtColorSpace, which older releases lack


def decoded(env: Any) -> list[int]:
    """The textures that the environment's model will decode."""
    spaces = getattr(env.sim.model._model, "tex_colorspace", ())
    return [int(texture) for texture in np.flatnonzero(np.equal(spaces, SRGB))]


def make_linear(env: Any) -> None:
    """Draw them as older releases did."""
    import mujoco

    model, context = env.sim.model._model, env.sim._render_context_offscreen
    for texture in decoded(env):
        model.tex_colorspace[texture] = LINEAR
        if context is not None:
            context.gl_ctx.make_current()
            mujoco.mjr_uploadTexture(model, context.con, texture)
