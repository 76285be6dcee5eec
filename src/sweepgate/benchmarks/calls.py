"""Calls into a simulator that draws from the global random generators."""

from __future__ import annotations

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from sweepgate.base.recording.sweepgate_recorder import Notes, recording


class Calls:
    """Calls into an environment. It has the global random generators to itself meanwhile, which
    a policy may be using too, and all that it reads is noted."""

    def __init__(self, notes: Notes | None) -> None:
        self._notes = notes
        self.seed(0)

    def seed(self, seed: int) -> None:
        self._states = np.random.RandomState(seed).get_state(), random.Random(seed).getstate()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        theirs = np.random.get_state(), random.getstate()
        np.random.set_state(self._states[0])
        random.setstate(self._states[1])
        try:
            with recording(self._notes):
                yield
        finally:
            self._states = np.random.get_state(), random.getstate()
            np.random.set_state(theirs[0])
            random.setstate(theirs[1])
