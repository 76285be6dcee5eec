"""Benchmarks. Each is a folder here whose `load` makes it, or comes from another package."""

import pkgutil
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path

from sweepgate.base.environment import expand
from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.recording.sweepgate_recorder import Notes, plugin_notes, signature
from sweepgate.base.sources import find_source, import_object, split_reference, top_package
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


@dataclass(frozen=True)
class Plugin:
    """A benchmark whose factory is not one of ours."""

    root: Path
    file: Path
    attribute: str
    notes: Notes  # what it has used in this process


def plugin_of(settings: BenchmarkSettings) -> Plugin | None:
    """Give the campaign's settings: a factory may hand others to the benchmark that it wraps."""
    where, attribute = split_reference(factory_of(settings.name), "benchmark.name")
    if where.startswith(f"{__name__}."):
        return None
    root, file = find_source(where, "benchmark.name")
    parents = [
        f"{p}/__init__.py" for p in file.parents if root in p.parents and p / "__init__.py" != file
    ]
    notes = plugin_notes([str(file), *parents], top_package(where))
    for parent in parents:  # they run before any code of the plug-in has
        notes.add("code", parent, signature(parent))
    return Plugin(root, file, attribute, notes)


def official_benchmark(benchmark: Benchmark) -> Benchmark:
    """The same with all its official starts."""
    if benchmark.requested.sequences is None:
        return benchmark
    return load_benchmark(benchmark.requested.model_copy(update={"sequences": None}))


def load_benchmark(settings: BenchmarkSettings) -> Benchmark:
    plugin_of(settings)  # which starts its notes
    factory = factory_of(settings.name)
    try:
        make = import_object(factory, "benchmark.name")
    except ModuleNotFoundError as error:
        raise SweepgateError(
            f"benchmark.name: {factory} imports '{error.name}', which is not installed"
        ) from error
    benchmark = make(settings.model_copy(update={"options": expand(settings.options)}))
    if not isinstance(benchmark, Benchmark):
        raise SweepgateError(
            f"benchmark.name: {factory} returned a {type(benchmark).__name__}; "
            "it should return a sweepgate.benchmarks.base.Benchmark"
        )
    benchmark.requested = settings
    offered = benchmark.conventions.cameras
    for camera in settings.cameras or ():
        if camera not in offered:
            raise SweepgateError(
                f"benchmark.cameras: '{camera}' is unknown; {nearest(camera, offered)}"
            )
    return benchmark
