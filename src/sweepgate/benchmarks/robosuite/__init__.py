"""robosuite's single-arm tasks, with a Panda."""

from sweepgate.benchmarks.robosuite.benchmark import Robosuite
from sweepgate.campaign.model import BenchmarkSettings


def load(settings: BenchmarkSettings) -> Robosuite:
    return Robosuite(settings)
