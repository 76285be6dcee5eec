"""A campaign file may name several benchmarks. It then stands for a `Campaign` on each."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

from pydantic import Field, model_validator

from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.words import listed
from sweepgate.campaign.model import (
    BenchmarkSettings,
    Calibration,
    Campaign,
    Diagnostics,
    GateSettings,
    Name,
    Seeds,
    Settings,
    Software,
    SweepSettings,
    TeacherSettings,
)

MAX_BENCHMARKS = 32
MERGED = ("sweep", "gates")  # key by key; the others are replaced whole


class BenchmarkEntry(BenchmarkSettings):
    """One of several benchmarks. It has the keys of [BenchmarkSettings](#benchmarksettings), and
    these, which take the place of the campaign's; `sweep` and `gates` do so key by key."""

    teacher: TeacherSettings | None = None
    seeds: Seeds | None = None
    diagnostics: Diagnostics | None = None
    sweep: SweepSettings | None = None
    gates: GateSettings | None = None
    calibration: Calibration | None = None
    software: Software | None = None


class CampaignFile(Settings):
    """One config file, and everything run for it. It has `benchmark` or `benchmarks`."""

    benchmark: BenchmarkSettings | None = None
    benchmarks: (
        Annotated[dict[Name, BenchmarkEntry], Field(min_length=1, max_length=MAX_BENCHMARKS)] | None
    ) = None
    """Several, by label."""

    @model_validator(mode="after")
    def _one_of(self) -> "CampaignFile":
        if (self.benchmark is None) == (self.benchmarks is None):
            raise ValueError("give either 'benchmark', or 'benchmarks' with a label for each")
        return self


class ByBenchmark(dict[str, Campaign]):
    """A file's campaign on each of its benchmarks, by label."""

    @property
    def name(self) -> str:
        return next(iter(self.values())).campaign

    @contextmanager
    def about(self, label: str) -> Iterator[None]:
        """An error inside says which of several benchmarks it is about."""
        try:
            yield
        except SweepgateError as error:
            if len(self) == 1:
                raise
            raise SweepgateError(f"on {label}: {error}") from error


def split(file: CampaignFile, data: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """What `data`, which is that file as written, would be with each benchmark alone."""
    entries = {file.benchmark.name: data["benchmark"]} if file.benchmark else {}
    entries |= zip(file.benchmarks or (), (data.get("benchmarks") or {}).values(), strict=True)
    _check(file, list(entries))
    shared = {key: data[key] for key in data if key != "benchmarks"}
    written = dict(zip(file.checkpoints, data.get("checkpoints", {}).values(), strict=True))
    parts = {}
    for label, entry in entries.items():
        own = {key: entry[key] for key in entry if key not in BenchmarkSettings.model_fields}
        own |= {key: {**shared.get(key, {}), **(own[key] or {})} for key in MERGED if key in own}
        parts[label] = shared | own
        parts[label]["benchmark"] = {key: entry[key] for key in entry if key not in own}
        parts[label]["checkpoints"] = {
            name: _on(label, written[name])
            for name, checkpoint in file.checkpoints.items()
            if label in (checkpoint.benchmarks or entries)
        }
    return parts


def _on(label: str, checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    labels = checkpoint.get("benchmarks")
    own = {str(k): v for k, v in labels.items()}[label] if isinstance(labels, Mapping) else None
    return {key: checkpoint[key] for key in checkpoint if key != "benchmarks"} | (own or {})


def _check(file: CampaignFile, labels: list[str]) -> None:
    for name, checkpoint in file.checkpoints.items():
        for label in checkpoint.benchmarks or ():
            if label not in labels:
                raise SweepgateError(
                    f"checkpoints.{name}.benchmarks: the campaign has no '{label}'; "
                    f"{nearest(label, labels)}"
                )
        on = list(checkpoint.benchmarks or labels)
        if checkpoint.anchor_file and on[1:] and not checkpoint.suites:
            raise SweepgateError(
                f"checkpoints.{name}.anchor holds the results of one benchmark, and {name} is "
                f"evaluated on {listed(on)}. Write it as in "
                f"`benchmarks: {{{on[0]}: {{anchor: FILE}}, {on[1]}: {{}}}}`"
            )
    if labels[1:] and file.calibration and file.calibration.trials:
        raise SweepgateError(
            "calibration.trials are of one benchmark: move `calibration` into its entry"
        )
