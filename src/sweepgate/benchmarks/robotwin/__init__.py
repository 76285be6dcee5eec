"""RoboTwin 2.0, from the user's checkout."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sweepgate.benchmarks.robotwin.benchmark import RoboTwin

if TYPE_CHECKING:
    from sweepgate.campaign.model import BenchmarkSettings


def load(settings: BenchmarkSettings) -> RoboTwin:
    return RoboTwin(settings)
