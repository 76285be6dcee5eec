"""CALVIN as a `Benchmark`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sweepgate.base.digests import digest_of
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import locate
from sweepgate.benchmarks.base import (
    Benchmark,
    Demonstration,
    Quirk,
    Replay,
    Sequence,
    Simulator,
    Subtask,
)
from sweepgate.benchmarks.calvin import dataset, models, scenes, sequences, stock
from sweepgate.benchmarks.calvin.checkout import find_checkout
from sweepgate.benchmarks.calvin.conventions import CONVENTIONS
from sweepgate.benchmarks.calvin.fast import FastSimulator
from sweepgate.benchmarks.calvin.instructions import neighbours
from sweepgate.benchmarks.calvin.options import Options
from sweepgate.benchmarks.calvin.quirks import probe_led
from sweepgate.benchmarks.calvin.scenes import SCENES, Scene
from sweepgate.benchmarks.calvin.simulator import StockSimulator
from sweepgate.benchmarks.calvin.starts import nearest_condition
from sweepgate.benchmarks.calvin.symbols import Condition
from sweepgate.benchmarks.calvin.teacher import Teacher
from sweepgate.benchmarks.settings import read_options, read_suites
from sweepgate.contracts.native import Chunk, View

if TYPE_CHECKING:
    import pyarrow as pa

    from sweepgate.campaign.model import BenchmarkSettings

STEP_LIMIT = 360
RENDERERS = ("auto", "egl", "tiny")


class Calvin(Benchmark):
    conventions = CONVENTIONS

    def __init__(self, settings: BenchmarkSettings) -> None:
        super().__init__(settings)
        self.suites = read_suites(settings, SCENES, ["D"])
        _check_settings(settings)
        self.options = read_options(settings, Options)
        self._from_file = None
        if isinstance(settings.sequences, str):
            self._from_file = sequences.read_chains(
                locate(settings.sequences, "benchmark.sequences")
            )
        self.checkout = find_checkout(settings.root)
        self._simulator: StockSimulator | None = None

    @cached_property
    def _chains(self) -> tuple[sequences.Chain, ...]:
        count = self.settings.sequences if isinstance(self.settings.sequences, int) else None
        return self._from_file or sequences.official_chains()[:count]

    def sequences(self) -> list[Sequence]:
        subtasks = {task: Subtask(task, text) for task, text in self.checkout.instructions.items()}
        return [
            Sequence(suite, index, tuple(subtasks[task] for task in tasks), condition._asdict())
            for suite in self.suites
            for index, (condition, tasks) in enumerate(self._chains)
        ]

    def step_limit(self, sequence: Sequence) -> int:
        return STEP_LIMIT

    def identity(self) -> Mapping[str, str]:
        chains = digest_of(self._from_file) if self._from_file else "official"
        return {**self.checkout.identity(), "sequences": chains}

    def simulator(self, view: View, fast: bool = True) -> Simulator:
        make = FastSimulator if fast else StockSimulator
        self._simulator = make(self.checkout, view, self.settings.renderer, self.options)
        return self._simulator

    def replay_bare(self, demonstration: Demonstration) -> Replay:
        return stock.replay(self.checkout, demonstration)

    def official_start(self, demonstration: Demonstration) -> Sequence | None:
        suite, subtask = demonstration.suite, demonstration.subtask
        condition = nearest_condition(demonstration.start["scene_obs"], suite, subtask.task)
        return None if condition is None else Sequence(suite, 0, (subtask,), condition._asdict())

    def change_instruction(self, sequence: Sequence) -> Sequence | None:
        old = sequence.subtasks[0].task
        if not (tasks := neighbours(Condition(**sequence.condition), old)):
            return None
        new = tasks[sequence.index % len(tasks)]
        return replace(sequence, subtasks=(Subtask(new, self.checkout.instructions[new], old),))

    def teacher(self) -> Teacher:
        return Teacher(self.checkout.instructions, self._scene)

    def _scene(self) -> Scene:
        """No observation tells the scenes apart, so the teacher is told."""
        running = self._simulator.suite if self._simulator else None
        if running is None and len(self.suites) > 1:
            raise SweepgateError(
                "the scripted teacher cannot tell which of several scenes another process "
                "simulates: set sweep.cores to 1, or run one suite in each campaign"
            )
        return SCENES[running or self.suites[0]]

    def demonstrations(self, path: Path) -> Iterator[Demonstration]:
        return dataset.read_demonstrations(path)

    def data_digest(self, path: Path) -> str:
        return dataset.digest_dataset(path)

    def departures(self) -> list[str]:
        return ["camera matrices in the observation"] if self.options.camera_matrices else []

    def quirks(self) -> list[Quirk]:
        return [probe_led(self.checkout, self.sequences())]

    def adopt(self, model: Any) -> Any:
        if hasattr(model, "step") and hasattr(model, "reset") and not hasattr(model, "act"):
            return models.CalvinModel(model)
        return model

    def chunk(self, output: Any) -> Chunk:
        if isinstance(output, Mapping):
            raise ValueError("the action is a mapping; return 7 numbers, or a 3-tuple for a pose")
        poses = models.absolute_rows(output)
        return super().chunk(output) if poses is None else Chunk(poses, absolute=True)

    def check(self, chunk: Chunk) -> None:
        super().check(chunk)
        gripper = chunk.actions[:, -1]
        if (wrong := gripper[np.abs(gripper) != scenes.OPEN]).size:
            raise ValueError(
                f"the gripper command is {wrong[0]}, and CALVIN takes only 1 (open) or -1 (close): "
                "threshold it, or declare action.gripper in the contract"
            )

    def official_results(self, rollouts: pa.Table) -> Mapping[str, str]:
        return models.results_files(rollouts)


def _check_settings(settings: BenchmarkSettings) -> None:
    if settings.renderer not in RENDERERS:
        raise SweepgateError(
            f"benchmark.renderer: CALVIN has no '{settings.renderer}'; use {', '.join(RENDERERS)}"
        )
    if isinstance(settings.sequences, int) and settings.sequences > sequences.COUNT:
        raise SweepgateError(
            f"benchmark.sequences: {settings.sequences} is more than CALVIN's {sequences.COUNT}; "
            "for more, name a file of sequences"
        )
