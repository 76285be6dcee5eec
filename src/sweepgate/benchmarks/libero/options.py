"""`benchmark.options`: what published harnesses differ in."""

from __future__ import annotations

from dataclasses import dataclass

from sweepgate.benchmarks.settings import option


@dataclass(frozen=True)
class Options:
    # It places the fixtures, which the stored starts leave out. OpenVLA uses 0, openpi 7.
    seed: int = option(0, lambda v: type(v) is int and 0 <= v < 2**32, "a whole number from 0")
    # `once` for each task; or before `each` reset, with the seed plus the start's number.
    seeding: str = option("once", ("once", "each"))
    # `reset` leaves the objects where the reset drew them, and waits for nothing to settle.
    starts: str = option("stored", ("stored", "reset"))
    # `linear` draws them as MuJoCo did up to 3.3.2.
    textures: str = option("native", ("native", "linear"))
