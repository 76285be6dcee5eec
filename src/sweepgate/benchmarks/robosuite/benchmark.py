"""robosuite as a `Benchmark`. A suite is one task."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks._mujoco import backends, releases, stack
from sweepgate.benchmarks._mujoco.scenes import seeded_sequences
from sweepgate.benchmarks.base import Benchmark, Demonstration, Replay, Sequence, Simulator, Subtask
from sweepgate.benchmarks.robosuite import bare
from sweepgate.benchmarks.robosuite.options import Options
from sweepgate.benchmarks.robosuite.rig import Rig
from sweepgate.benchmarks.robosuite.simulator import AnyRigSimulator, RobosuiteSimulator
from sweepgate.benchmarks.robosuite.tasks import CHANGED_TASKS, CHANGES, TASKS
from sweepgate.benchmarks.settings import (
    read_count,
    read_options,
    read_suites,
    refuse_root,
)
from sweepgate.contracts.native import View

if TYPE_CHECKING:
    from sweepgate.campaign.model import BenchmarkSettings

SEQUENCES = 50  # as robomimic's


class Robosuite(Benchmark):
    def __init__(self, settings: BenchmarkSettings) -> None:
        super().__init__(settings)
        self.suites = read_suites(settings, TASKS, ["Lift"])
        self.count = read_count(settings, SEQUENCES)
        self.options = options = read_options(settings, Options)
        self.rig, *others = (Rig.of(suite, options) for suite in self.suites)
        for suite, other in zip(self.suites[1:], others):
            if other != self.rig:
                raise SweepgateError(
                    f"benchmark.suites: {self.suites[0]} and {suite} differ in their arms or "
                    "grippers, so one policy cannot play both: give each a label under `benchmarks`"
                )
        self.conventions = self.rig.conventions
        self.success_at = "last" if options.success == "last" else "first"
        self.ends_at_success = not options.fixed_length
        refuse_root(settings)
        backends.check_renderer(settings.renderer)
        self._versions = releases.versions(releases.SERIES if self.rig.is_usual else ("1.4",))

    def sequences(self) -> list[Sequence]:
        return seeded_sequences({s: TASKS[s].instruction for s in self.suites}, self.count)

    def step_limit(self, sequence: Sequence) -> int:
        return TASKS[sequence.suite].step_limit

    def identity(self) -> Mapping[str, str]:
        return self._versions

    def simulator(self, view: View, fast: bool = True) -> Simulator:
        make = RobosuiteSimulator if self.rig.is_usual else AnyRigSimulator
        return make(self.options, view, fast, self.settings.renderer)

    def replay_bare(self, demonstration: Demonstration) -> Replay:
        stack.import_robosuite(self.settings.renderer)
        return bare.replay(demonstration)

    def change_instruction(self, sequence: Sequence) -> Sequence | None:
        if (task := CHANGES.get(sequence.suite)) is None:
            return None
        subtask = Subtask(task, CHANGED_TASKS[task].instruction, replaces=sequence.suite)
        return replace(sequence, subtasks=(subtask,))

    def teacher(self) -> Any | None:
        from sweepgate.benchmarks.robosuite.teacher import SCRIPTS, Teacher  # it loads scipy

        return (
            Teacher()
            if self.rig.is_usual and all(suite in SCRIPTS for suite in self.suites)
            else None
        )

    def demonstrations(self, path: Path) -> Iterator[Demonstration]:
        from sweepgate.benchmarks.robosuite.demonstrations import read  # it loads h5py

        if not self.rig.is_usual:
            raise SweepgateError(
                "teacher.source: demonstrations are read only for one Panda under OSC_POSE at 20 Hz"
            )
        return read(path, self.suites)
