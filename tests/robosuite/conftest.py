from importlib.util import find_spec
from pathlib import Path

import pytest

from sweepgate.benchmarks import load_benchmark
from sweepgate.campaign.model import BenchmarkSettings


@pytest.fixture(scope="session")
def robosuite():
    """Makes the benchmark from its settings."""
    return lambda **settings: load_benchmark(BenchmarkSettings(name="robosuite", **settings))


@pytest.fixture(scope="session")
def shipped():
    """The teleoperated demonstrations in robosuite's wheel."""
    return Path(find_spec("robosuite").origin).parent / "models/assets/demonstrations"
