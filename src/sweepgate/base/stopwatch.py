"""Where a process's time goes. Each moment counts for the innermost block alone."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

PARTS = LOADING, SIMULATING, DRAWING, MODEL = "loading", "simulating", "drawing", "model"

_seconds = dict.fromkeys(PARTS, 0.0)
_open: list[str] = []
_since = 0.0


@contextmanager
def spending(part: str) -> Iterator[None]:
    _settle()
    _open.append(part)
    try:
        yield
    finally:
        _settle()
        _open.pop()


def take() -> dict[str, float]:
    """The seconds of each part since the last call."""
    taken = dict(_seconds)
    _seconds.update(dict.fromkeys(PARTS, 0.0))
    return taken


def _settle() -> None:
    global _since
    now = time.perf_counter()
    if _open:
        _seconds[_open[-1]] += now - _since
    _since = now
