"""LIBERO's five suites, on the hf-libero package and without torch."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sweepgate.benchmarks.libero.benchmark import Libero

if TYPE_CHECKING:
    from sweepgate.campaign.model import BenchmarkSettings


def load(settings: BenchmarkSettings) -> Libero:
    return Libero(settings)
