"""robosuite's tasks, with its robots and controllers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sweepgate.benchmarks.robosuite.benchmark import Robosuite

if TYPE_CHECKING:
    from sweepgate.campaign.model import BenchmarkSettings


def load(settings: BenchmarkSettings) -> Robosuite:
    return Robosuite(settings)
