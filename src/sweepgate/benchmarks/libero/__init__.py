"""LIBERO's five suites, on the hf-libero package and without torch."""

from sweepgate.benchmarks.libero.benchmark import Libero
from sweepgate.campaign.model import BenchmarkSettings


def load(settings: BenchmarkSettings) -> Libero:
    return Libero(settings)
