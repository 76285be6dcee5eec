"""MetaFine's tasks, from the user's checkout, on the ManiSkill adapter."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sweepgate.benchmarks.metafine.benchmark import MetaFine

if TYPE_CHECKING:
    from sweepgate.campaign.model import BenchmarkSettings


def load(settings: BenchmarkSettings) -> MetaFine:
    return MetaFine(settings)
