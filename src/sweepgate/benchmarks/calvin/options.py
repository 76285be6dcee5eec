"""`benchmark.options`: what published harnesses differ in."""

from __future__ import annotations

from dataclasses import dataclass

from sweepgate.benchmarks.settings import option


@dataclass(frozen=True)
class Options:
    # Adds `camera_obs`, for a policy whose own harness reads the cameras from the environment.
    camera_matrices: bool = option(False, (False, True))
