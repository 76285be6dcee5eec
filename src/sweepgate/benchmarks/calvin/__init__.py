"""CALVIN: chains of five language tasks, on the calvin_env of the user's own checkout."""

from sweepgate.benchmarks.base import Benchmark
from sweepgate.benchmarks.calvin.benchmark import Calvin
from sweepgate.campaign.model import BenchmarkSettings


def load(settings: BenchmarkSettings) -> Benchmark:
    return Calvin(settings)
