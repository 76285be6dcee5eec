"""Sides in processes of their own, which take turns, so that a change of load hits them alike."""

import hashlib
import multiprocessing
import os
import resource
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

import numpy as np
import psutil

from perf.speed.episodes import CHUNK, Work
from sweepgate.contracts.native import Array

SPAWN = multiprocessing.get_context("spawn")
Moment = tuple[int, int]  # episode, step


@dataclass
class Figures:
    """Times are CPU seconds, of all the side's processes."""

    clock: dict[Moment, float] = field(default_factory=dict)
    states: dict[Moment, str] = field(default_factory=dict)
    frames: dict[Moment, list[str]] = field(default_factory=dict)
    peak_mb: float = 0.0
    physics: float = 0.0  # of one step, inside the engine; from the stock side, for the floor
    drawing: float = 0.0  # of one frame from each camera, likewise

    @property
    def start_up(self) -> float:
        """From the start of the process to the first observation."""
        return self.clock[0, 0]

    @property
    def episodes(self) -> float:
        return self.clock[max(self.clock)] - self.start_up

    @property
    def step(self) -> float:
        """Between the first and the last chunk of each episode, so without resets."""
        ends = dict(moment for moment in self.clock if moment[1] % CHUNK == 0)
        spent = sum(
            self.clock[episode, end] - self.clock[episode, 0] for episode, end in ends.items()
        )
        return spent / sum(ends.values())


class Finished(BaseException):
    """The last sequence has been reset."""


class Meter:
    def __init__(self, work: Work, pipe: Connection) -> None:
        self.figures = Figures()
        self._work, self._pipe, self._own = work, pipe, 0.0

    def look(self, moment: Moment, frames: list[Array], state: Callable[[], Array]) -> None:
        """A side calls this with what its policy sees."""
        with self.off_the_clock() as now:
            if moment[1] % CHUNK == 0:
                helpers = psutil.Process().children(recursive=True)
                self.figures.clock[moment] = now + sum(sum(h.cpu_times()[:2]) for h in helpers)
                own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
                self.figures.peak_mb = (own + sum(h.memory_info().rss for h in helpers)) / 1e6
            self.figures.states[moment] = _digest(state())
            self.figures.frames[moment] = [_digest(frame) for frame in frames]
            if moment[0] == len(self._work.sequences) - 1:
                raise Finished
            if moment[1] % CHUNK == 0:
                self._pipe.send(None)
                self._pipe.recv()

    @contextmanager
    def off_the_clock(self) -> Iterator[float]:
        began = time.process_time()
        yield began - self._own
        self._own += time.process_time() - began


Side = Callable[[Work, Meter], None]


def measure_sides(work: Work, sides: Mapping[str, Side]) -> dict[str, Figures]:
    """One side runs at a time, for a chunk of steps."""
    pipes, processes, figures = {}, [], {}
    try:
        for name, side in sides.items():
            pipes[name], theirs = SPAWN.Pipe()
            processes.append(SPAWN.Process(target=_run, args=(side, work, theirs)))
            processes[-1].start()
            theirs.close()
        while len(figures) < len(sides):
            for name in (name for name in sides if name not in figures):
                pipes[name].send(None)
                if (result := pipes[name].recv()) is not None:
                    figures[name] = result
    except EOFError:
        raise SystemExit(f"the side '{name}' stopped with the error above") from None
    finally:
        for process in processes:
            process.kill()
            process.join()
    return figures


def _run(side: Side, work: Work, pipe: Connection) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # the simulators' banners
    meter = Meter(work, pipe)
    pipe.recv()
    with suppress(Finished):
        side(work, meter)
    pipe.send(meter.figures)


def _digest(array: Array) -> str:
    return hashlib.sha256(np.ascontiguousarray(array)).hexdigest()
