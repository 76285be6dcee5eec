"""Frames that a broken renderer would give, noticed as the policy reads them."""

import zlib
from functools import partial, reduce
from operator import getitem

import numpy as np

from sweepgate.base.lazy import Later, LazyDict
from sweepgate.contracts.native import Array, Conventions, View

MOVED = 0.02  # metres that the hand has moved, so that a camera which sees it must show a change


class FrameWatch:
    """It draws nothing itself. A black frame is an error; a frozen one sets `suspicious`."""

    def __init__(self, conventions: Conventions, view: View) -> None:
        self.suspicious = False
        self._conventions = conventions
        self._cameras = {name: conventions.cameras[name] for name in view.cameras}
        self._last: dict[str, tuple[int, Array]] = {}

    def watch(self, native: LazyDict) -> None:
        hand = self._conventions.robot(native).eef_position.copy() if self._cameras else None
        for name, camera in self._cameras.items():
            level, key = reduce(getitem, camera.key[:-1], native), camera.key[-1]
            level[key] = Later(partial(self._inspect, name, dict.get(level, key), hand))

    def _inspect(self, name: str, frame: Later | Array | None, hand: Array | None) -> Array:
        assert frame is not None and hand is not None
        pixels: Array = frame.value if isinstance(frame, Later) else frame
        if not self._cameras[name].on_wrist and not pixels.any():
            raise ValueError(f"the renderer gave a black frame of {name}")
        digest = zlib.crc32(pixels[::2].tobytes())
        before, then = self._last.get(name, (None, hand))
        if digest != before:
            self._last[name] = digest, hand
        elif np.linalg.norm(hand - then) > MOVED:
            self.suspicious = True
        return pixels
