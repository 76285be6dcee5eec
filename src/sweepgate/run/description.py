"""What the head, planning and aggregation know of a benchmark. They import no adapter."""

import os
import tempfile
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import pyarrow as pa
from pydantic import ConfigDict

from sweepgate.base.errors import SweepgateError, describe
from sweepgate.base.model import Strict
from sweepgate.benchmarks.base import Benchmark, Plugin, Sequence
from sweepgate.campaign.model import Campaign
from sweepgate.contracts.native import Actions, Camera, Conventions, Part
from sweepgate.policies.process import TAIL_BYTES
from sweepgate.remote.benchmark import open_benchmark
from sweepgate.rollout.workers import LOAD_GRACE, Lost, Workers

Answer = TypeVar("Answer")


class Description(Strict):
    """Its sequences lack their conditions, which only the adapter reads."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    sequences: list[Sequence]
    step_limits: list[int]
    changed: list[Sequence]  # under another instruction, if the campaign asks for that
    official_starts: dict[str, int]  # by suite; empty if no number of them is official
    identity: dict[str, str]
    departures: list[str]
    teacher: str | None  # the digest of the scripted one
    plugin: tuple[Path, str | None] | None
    has_official_results: bool
    perturbs: bool
    unaveraged: tuple[str, ...] = ()
    groups: dict[str, str] = {}
    has_perturbed_suites: bool = False
    cameras: dict[str, Camera]
    default_cameras: tuple[str, ...]
    arms: list[str]
    parts: tuple[Part, ...]
    absolute: bool
    hand_to_grip_site: tuple[float, float, float, float] | None

    @classmethod
    def of(cls, benchmark: Benchmark, instructions: bool) -> "Description":
        sequences, conventions = benchmark.sequences(), benchmark.conventions
        changed = filter(None, map(benchmark.change_instruction, sequences)) if instructions else ()
        official = benchmark.official_sequences() if benchmark.has_official_starts else ()
        return cls(
            sequences=[replace(each, condition=None) for each in sequences],
            step_limits=list(map(benchmark.step_limit, sequences)),
            changed=[replace(each, condition=None) for each in changed],
            official_starts=Counter(each.suite for each in official),
            identity=dict(benchmark.identity()),
            departures=benchmark.departures(),
            teacher=benchmark.teacher_digest(),
            plugin=(plugin.root, plugin.digest) if (plugin := benchmark.plugin) else None,
            has_official_results=benchmark.can("official_results"),
            perturbs=benchmark.perturbs,
            unaveraged=benchmark.unaveraged,
            groups=dict(benchmark.groups),
            has_perturbed_suites=benchmark.can("unperturbed"),
            cameras=dict(conventions.cameras),
            default_cameras=conventions.default_cameras,
            arms=list(conventions.arms),
            parts=conventions.actions.parts,
            absolute=conventions.actions.absolute,
            hand_to_grip_site=conventions.hand_to_grip_site,
        )


class Described(Benchmark):
    """A benchmark without its simulator. What needs the adapter is asked in a child process."""

    def __init__(self, campaign: Campaign, description: Description | None = None) -> None:
        super().__init__(campaign.benchmark)
        self.requested, self._campaign = campaign.benchmark, campaign
        instructions = "instruction" in campaign.diagnostics
        self.description = told = description or ask_adapter(
            campaign, partial(Description.of, instructions=instructions)
        )
        self.plugin, self.perturbs = told.plugin and Plugin(*told.plugin), told.perturbs
        self.conventions = Conventions(
            told.cameras,
            told.default_cameras,
            dict.fromkeys(told.arms, _no_adapter),
            Actions(*told.parts, absolute=told.absolute),
            told.hand_to_grip_site,
        )

    def sequences(self) -> list[Sequence]:
        return self.description.sequences

    def step_limit(self, sequence: Sequence) -> int:
        return self._limits[sequence.suite, sequence.index]

    def change_instruction(self, sequence: Sequence) -> Sequence | None:
        return self._changed.get((sequence.suite, sequence.index))

    def identity(self) -> Mapping[str, str]:
        return self.description.identity

    def departures(self) -> list[str]:
        return self.description.departures

    def teacher_digest(self) -> str | None:
        return self.description.teacher

    def data_digest(self, path: Path) -> str:
        return ask_adapter(self._campaign, lambda adapter: adapter.data_digest(path))

    def official_results(self, rollouts: pa.Table) -> Mapping[str, str]:
        if not self.description.has_official_results:
            return {}
        return ask_adapter(self._campaign, lambda adapter: dict(adapter.official_results(rollouts)))

    def simulator(self, *_: Any) -> NoReturn:
        _no_adapter()

    @cached_property
    def _limits(self) -> dict[tuple[str, int], int]:
        pairs = zip(self.description.sequences, self.description.step_limits, strict=True)
        return {(each.suite, each.index): limit for each, limit in pairs}

    @cached_property
    def _changed(self) -> dict[tuple[str, int], Sequence]:
        return {(each.suite, each.index): each for each in self.description.changed}


def _no_adapter(*_: Any) -> NoReturn:
    raise AssertionError("only a worker's `run.adapter` can simulate")


def open_adapter(campaign: Campaign, log: Path | None = None) -> Benchmark:
    teacher = campaign.teacher
    data = [teacher.source, teacher.export.path if teacher.export else None] if teacher else []
    return open_benchmark(campaign.benchmark, log, filter(None, data))


def ask_adapter(campaign: Campaign, question: Callable[[Benchmark], Answer]) -> Answer:
    """In a child process, so that this one imports nothing of it and outlives its crash."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "benchmark.log")

        def answer(_: object) -> list[Answer] | str:
            with log.open("ab") as stream:
                for descriptor in 1, 2:  # what a simulator prints as it is imported
                    os.dup2(stream.fileno(), descriptor)
            try:
                return [question(open_adapter(campaign, log))]
            except SweepgateError as error:
                return describe(error).replace(f"\nlog: {log}, which ends:", "; it printed:")
            except (Exception, SystemExit) as error:
                where = "".join(traceback.format_tb(error.__traceback__)[-2:])
                return f"benchmark: its adapter raised {describe(error)}\n{where.rstrip()}"

        @contextmanager
        def opener() -> Iterator[Callable[[object], list[Answer] | str]]:
            yield answer

        with closing(Workers(opener, 1, LOAD_GRACE)) as worker:
            [(_, result)] = worker.run([True])
        if isinstance(result, Lost):
            printed = log.read_bytes()[-TAIL_BYTES:].decode(errors="replace")
            result = f"benchmark: as its adapter was loaded, {result.cause}\n{printed}".rstrip()
    if isinstance(result, str):
        raise SweepgateError(result)
    return result[0]
