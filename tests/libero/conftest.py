import pytest
from support import shared

from sweepgate.benchmarks import load_benchmark
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.native import View


@pytest.fixture(scope="session")
def assets():
    return shared("data/libero/assets")


@pytest.fixture(scope="session")
def libero(assets):
    """Makes the benchmark from its settings."""

    def make(root=assets, **settings):
        root = root and str(root)
        return load_benchmark(BenchmarkSettings(name="libero", root=root, **settings))

    return make


@pytest.fixture(scope="session")
def spatial(libero):
    return libero(cameras=[])


@pytest.fixture(scope="module")
def simulator(spatial):
    """Without cameras, and used by other tests before."""
    opened = spatial.simulator(View())
    yield opened
    opened.close()


@pytest.fixture
def linked_assets(assets, tmp_path):
    """A copy of the assets in which a test may replace or remove files."""
    for file in assets.rglob("*"):
        if file.is_file():
            link = tmp_path / "assets" / file.relative_to(assets)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(file)
    return tmp_path / "assets"
