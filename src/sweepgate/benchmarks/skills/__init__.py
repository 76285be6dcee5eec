"""Fine-grained tasks on objects with named parts, each a graph of atomic skills."""

from sweepgate.benchmarks.skills.benchmark import Skills
from sweepgate.campaign.model import BenchmarkSettings


def load(settings: BenchmarkSettings) -> Skills:
    return Skills(settings)
