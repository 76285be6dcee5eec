"""Checks of the campaign's `benchmark` keys that most benchmarks need."""

from collections.abc import Collection

from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.campaign.load import Model, validate
from sweepgate.campaign.model import MAX_SEQUENCES, BenchmarkSettings


def read_suites(
    settings: BenchmarkSettings, known: Collection[str], default: list[str]
) -> list[str]:
    for suite in settings.suites or ():
        if suite not in known:
            raise SweepgateError(f"benchmark.suites: '{suite}' is unknown; {nearest(suite, known)}")
    return settings.suites or default


def read_count(settings: BenchmarkSettings, default: int, most: int = MAX_SEQUENCES) -> int:
    """How many starts of each task are asked for."""
    count = settings.sequences or default
    if isinstance(count, str) or count > most:
        raise SweepgateError(
            f"benchmark.sequences: {settings.name} takes a number from 1 to {most:,}, not {count!r}"
        )
    return count


def read_options(settings: BenchmarkSettings, model: type[Model]) -> Model:
    return validate(model, settings.options, "benchmark.options")


def refuse_options(settings: BenchmarkSettings) -> None:
    for option in settings.options:
        raise SweepgateError(
            f"benchmark.options: '{option}' is unknown; {settings.name} has none, so remove it"
        )


def refuse_root(settings: BenchmarkSettings) -> None:
    if settings.root is not None:
        raise SweepgateError(f"benchmark.root: {settings.name} brings its own assets, so remove it")
