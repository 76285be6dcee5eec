"""Benchmarks. Each is a folder here whose `load` makes it, or comes from another package.

This folder runs in a benchmark's own environment too. So it is written for Python 3.8, and
but for `skills`, imports no more at its top than numpy and the simulator's own requirements.
"""

from __future__ import annotations

import pkgutil
from importlib.metadata import distributions
from typing import TYPE_CHECKING

from sweepgate.base.digests import digest_file, digest_of
from sweepgate.base.environment import expand
from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.recording.sweepgate_recorder import plugin_notes, signature
from sweepgate.base.sources import find_source, import_object, split_reference, top_package
from sweepgate.benchmarks.base import Benchmark, Plugin

if TYPE_CHECKING:
    from sweepgate.campaign.model import BenchmarkSettings

ENTRY_POINTS = "sweepgate.benchmarks"


def factories() -> dict[str, set[str]]:
    """By name, the `module:attribute` of each benchmark that claims it."""
    found = {
        module.name.replace("_", "-"): {f"{__name__}.{module.name}:load"}
        for module in pkgutil.iter_modules(__path__)
        if module.ispkg and not module.name.startswith("_")
    }
    for point in (point for each in distributions() for point in each.entry_points):
        if point.group == ENTRY_POINTS:
            module, _, attribute = point.value.replace(" ", "").partition(":")
            found.setdefault(point.name, set()).add(f"{module}:{attribute or 'load'}")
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


def _plugin(factory: str) -> Plugin | None:
    """Start the notes of a factory that is not one of ours."""
    where, attribute = split_reference(factory, "benchmark.name")
    if where.startswith(f"{__name__}."):
        return None
    root, file = find_source(where, "benchmark.name")
    parents = [
        f"{p}/__init__.py" for p in file.parents if root in p.parents and p / "__init__.py" != file
    ]
    notes = plugin_notes([str(file), *parents], top_package(where))
    for parent in parents:  # they run before any code of the plug-in has
        notes.add("code", parent, signature(parent))
    return Plugin(root, digest_of(attribute, digest_file(file)), notes)


def load_benchmark(settings: BenchmarkSettings) -> Benchmark:
    """The adapter, in this interpreter. `sweepgate.remote.open_benchmark` heeds `python` too."""
    factory = factory_of(settings.name)
    plugin = _plugin(factory)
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
    benchmark.requested, benchmark.plugin = settings, plugin or benchmark.plugin
    offered = benchmark.conventions.cameras
    for camera in settings.cameras or ():
        if camera not in offered:
            raise SweepgateError(
                f"benchmark.cameras: '{camera}' is unknown; {nearest(camera, offered)}"
            )
    return benchmark
