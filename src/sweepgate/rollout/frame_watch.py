"""Frames that a broken renderer would give, noticed as the policy reads them."""

from functools import partial, reduce
from operator import getitem

import numpy as np

from sweepgate.base.lazy import Later, LazyDict
from sweepgate.contracts.native import Array, Conventions, View

MOVED = 0.02  # metres that the hand has moved, so that a camera which sees it must show a change
NOISE_LEVELS = 2  # of 255: a GPU may draw a pixel one level off, either way, each time


def beyond_noise(first: Array, second: Array) -> Array:
    """By how many levels each value of two frames differs more than two draws of one scene may."""
    gaps: Array = np.abs(first.astype(np.int16) - second.astype(np.int16))
    return np.maximum(gaps - NOISE_LEVELS, 0)


class FrameWatch:
    """It draws nothing itself. A black frame is an error; a frozen one sets `suspicious`."""

    def __init__(self, conventions: Conventions, view: View) -> None:
        self.suspicious = False
        self._conventions = conventions
        self._cameras = {name: conventions.cameras[name] for name in view.cameras}
        self._last: dict[str, tuple[Array, Array]] = {}

    def watch(self, native: LazyDict) -> None:
        arms = self._conventions.read_arms(native).values() if self._cameras else ()
        hand = np.concatenate([[], *(arm.eef_position for arm in arms)])
        for name, camera in self._cameras.items():
            level, key = reduce(getitem, camera.key[:-1], native), camera.key[-1]
            level[key] = Later(partial(self._inspect, name, dict.get(level, key), hand))

    def _inspect(self, name: str, frame: Later | Array | None, hand: Array) -> Array:
        assert frame is not None
        pixels: Array = frame.value if isinstance(frame, Later) else frame
        sample = pixels[::2, ::2]
        # A hand may cover its own camera, and a game may show a black screen.
        lit = not self._cameras[name].on_wrist and self._conventions.actions.is_robot
        if lit and sample.max() <= NOISE_LEVELS:
            raise ValueError(f"the renderer gave a black frame of {name}")
        before, then = self._last.get(name, (None, hand))
        if before is None or beyond_noise(sample, before).any():
            self._last[name] = sample.copy(), hand
        elif np.linalg.norm(hand - then) > MOVED:
            self.suspicious = True
        return pixels
