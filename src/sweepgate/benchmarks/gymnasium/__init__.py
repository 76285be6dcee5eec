"""Any environment that is registered with Gymnasium."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sweepgate.benchmarks.gymnasium.benchmark import Gymnasium

if TYPE_CHECKING:
    from sweepgate.campaign.model import BenchmarkSettings


def load(settings: BenchmarkSettings) -> Gymnasium:
    return Gymnasium(settings)
