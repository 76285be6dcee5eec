"""Checks of the campaign's `benchmark` keys that most benchmarks need."""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import Field, field, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, TypeVar

from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.files import locate
from sweepgate.base.limits import MAX_SEQUENCES

if TYPE_CHECKING:
    from sweepgate.campaign.model import BenchmarkSettings

Options = TypeVar("Options")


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


def option(default: Any, valid: Collection[Any] | Callable[[Any], bool], words: str = "") -> Any:
    """A field of a dataclass of options: one of `valid`, or a value that it accepts, in `words`."""
    return field(default=default, metadata={"valid": valid, "words": words})


def read_options(settings: BenchmarkSettings, model: type[Options]) -> Options:
    """`model` is a pydantic model, or a dataclass of `option`s, which needs no pydantic."""
    if not is_dataclass(model):
        from sweepgate.campaign.load import validate

        return validate(model, settings.options, "benchmark.options")  # type: ignore[type-var]
    known = {each.name: each for each in fields(model)}
    for name, value in settings.options.items():
        if name not in known:
            raise SweepgateError(f"benchmark.options: '{name}' is unknown; {nearest(name, known)}")
        _check(known[name], value)
    return model(**settings.options)


def split_options(
    settings: BenchmarkSettings, model: type[Options]
) -> tuple[Options, dict[str, Any]]:
    """Those of the dataclass `model`, and the others, which are for the simulator itself."""
    own = {each.name for each in fields(model)}  # type: ignore[arg-type]
    ours = {name: value for name, value in settings.options.items() if name in own}
    others = {name: value for name, value in settings.options.items() if name not in own}
    return read_options(settings.model_copy(update={"options": ours}), model), others


def _check(option: Field[Any], value: Any) -> None:
    valid = option.metadata.get("valid", lambda _: True)
    if callable(valid) and not valid(value):
        advice = f"give {option.metadata['words']}"
    elif not callable(valid) and not any(type(v) is type(value) and v == value for v in valid):
        advice = nearest(value, (str(v).lower() if v in (True, False) else str(v) for v in valid))
    else:
        return
    raise SweepgateError(f"benchmark.options.{option.name}: {value!r:.60} is not valid; {advice}")


def refuse_options(settings: BenchmarkSettings) -> None:
    for option in settings.options:
        raise SweepgateError(
            f"benchmark.options: '{option}' is unknown; {settings.name} has none, so remove it"
        )


def find_checkout(settings: BenchmarkSettings, variable: str, marker: str) -> Path:
    """`benchmark.root`, or else the environment variable. It has to hold the file `marker`."""
    given, key = settings.root, "benchmark.root"
    if given is None and os.environ.get(variable):
        given, key = os.environ[variable], f"${variable}"
    if given is None:
        raise SweepgateError(
            f"benchmark.root: {settings.name} runs from your checkout of its repository; "
            f"name that folder here, or in ${variable}"
        )
    if not ((root := locate(given, key)) / marker).exists():
        raise SweepgateError(f"{key}: {root} is no checkout of {settings.name}: it has no {marker}")
    return root.absolute()


def refuse_root(settings: BenchmarkSettings) -> None:
    if settings.root is not None:
        raise SweepgateError(f"benchmark.root: {settings.name} brings its own assets, so remove it")
