"""Benchmarks. Each is a folder here whose `load` makes it, or comes from another package."""

import pkgutil
from importlib.metadata import entry_points

from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.sources import import_object
from sweepgate.benchmarks.base import Benchmark
from sweepgate.campaign.model import BenchmarkSettings

ENTRY_POINTS = "sweepgate.benchmarks"


def factory_of(name: str) -> str:
    """The `module:attribute` that makes the named benchmark."""
    if ":" in name:
        return name
    known = {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}
    for module in pkgutil.iter_modules(__path__):
        if module.ispkg and not module.name.startswith("_"):
            known[module.name] = f"{__name__}.{module.name}:load"
    if name not in known:
        raise SweepgateError(f"benchmark.name: '{name}' is unknown; {nearest(name, known)}")
    return known[name]


def load_benchmark(settings: BenchmarkSettings) -> Benchmark:
    benchmark: Benchmark = import_object(factory_of(settings.name), "benchmark.name")(settings)
    offered = benchmark.conventions.cameras
    for camera in settings.cameras or ():
        if camera not in offered:
            raise SweepgateError(
                f"benchmark.cameras: '{camera}' is unknown; {nearest(camera, offered)}"
            )
    return benchmark
