"""CALVIN: chains of five language tasks, on the calvin_env of the user's own checkout."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sweepgate.benchmarks.base import Benchmark
from sweepgate.benchmarks.calvin.benchmark import Calvin

if TYPE_CHECKING:
    from sweepgate.campaign.model import BenchmarkSettings


def load(settings: BenchmarkSettings) -> Benchmark:
    return Calvin(settings)
