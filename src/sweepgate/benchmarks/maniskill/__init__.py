"""ManiSkill 3, one environment at a time, with its physics on the CPU."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sweepgate.benchmarks.maniskill.benchmark import ManiSkill
from sweepgate.benchmarks.settings import refuse_root

if TYPE_CHECKING:
    from sweepgate.campaign.model import BenchmarkSettings


def load(settings: BenchmarkSettings) -> ManiSkill:
    refuse_root(settings)
    return ManiSkill(settings)
