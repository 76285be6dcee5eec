"""Any benchmark of vla-eval, through the interface that they share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sweepgate.benchmarks.vla_eval.benchmark import VlaEval

if TYPE_CHECKING:
    from sweepgate.campaign.model import BenchmarkSettings


def load(settings: BenchmarkSettings) -> VlaEval:
    return VlaEval(settings)
