"""Benchmarks. Each is a folder here whose `load` makes it, or comes from another package."""

import pkgutil
from importlib.metadata import entry_points

from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.sources import import_object
from sweepgate.benchmarks.base import Benchmark
from sweepgate.campaign.model import BenchmarkSettings

ENTRY_POINTS = "sweepgate.benchmarks"


def factories() -> dict[str, set[str]]:
    """By name, the `module:attribute` of each benchmark that claims it."""
    found = {
        module.name: {f"{__name__}.{module.name}:load"}
        for module in pkgutil.iter_modules(__path__)
        if module.ispkg and not module.name.startswith("_")
    }
    for point in entry_points(group=ENTRY_POINTS):
        found.setdefault(point.name, set()).add(f"{point.module}:{point.attr or 'load'}")
    return found


def factory_of(name: str) -> str:
    """The `module:attribute` that makes the named benchmark."""
    if ":" in name:
        return name
    known = factories()
    if name not in known:
        raise SweepgateError(f"benchmark.name: '{name}' is unknown; {nearest(name, known)}")
    first, *others = sorted(known[name])
    if others:
        raise SweepgateError(
            f"benchmark.name: several installed packages offer '{name}'; "
            f"write {' or '.join([first, *others])} in its place"
        )
    return first


def load_benchmark(settings: BenchmarkSettings) -> Benchmark:
    factory = factory_of(settings.name)
    try:
        make = import_object(factory, "benchmark.name")
    except ModuleNotFoundError as error:
        raise SweepgateError(
            f"benchmark.name: {factory} imports '{error.name}', which is not installed"
        ) from error
    benchmark = make(settings)
    if not isinstance(benchmark, Benchmark):
        raise SweepgateError(
            f"benchmark.name: {factory} returned a {type(benchmark).__name__}; "
            "it should return a sweepgate.benchmarks.base.Benchmark"
        )
    offered = benchmark.conventions.cameras
    for camera in settings.cameras or ():
        if camera not in offered:
            raise SweepgateError(
                f"benchmark.cameras: '{camera}' is unknown; {nearest(camera, offered)}"
            )
    return benchmark
