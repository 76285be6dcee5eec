"""robosuite as a `Benchmark`. A suite is one task."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sweepgate.benchmarks._mujoco import releases, stack
from sweepgate.benchmarks._mujoco.conventions import panda_conventions
from sweepgate.benchmarks._mujoco.scenes import seeded_sequences
from sweepgate.benchmarks.base import Benchmark, Demonstration, Replay, Sequence, Simulator, Subtask
from sweepgate.benchmarks.robosuite import bare
from sweepgate.benchmarks.robosuite.simulator import RobosuiteSimulator
from sweepgate.benchmarks.robosuite.tasks import CHANGED_TASKS, CHANGES, TASKS
from sweepgate.benchmarks.settings import (
    read_count,
    read_suites,
    refuse_options,
    refuse_root,
)
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.native import View

CAMERAS = (
    "agentview",
    "robot0_eye_in_hand",
    "frontview",
    "sideview",
    "birdview",
    "robot0_robotview",
)
FRAME_SIZE = 84  # as robomimic's
SEQUENCES = 50  # as robomimic's


class Robosuite(Benchmark):
    conventions = panda_conventions(CAMERAS, ("agentview",), FRAME_SIZE)

    def __init__(self, settings: BenchmarkSettings) -> None:
        super().__init__(settings)
        self.suites = read_suites(settings, TASKS, ["Lift"])
        self.count = read_count(settings, SEQUENCES)
        refuse_options(settings)
        refuse_root(settings)
        stack.check_renderer(settings.renderer)
        self._versions = releases.versions()

    def sequences(self) -> list[Sequence]:
        return seeded_sequences({s: TASKS[s].instruction for s in self.suites}, self.count)

    def step_limit(self, sequence: Sequence) -> int:
        return TASKS[sequence.suite].step_limit

    def identity(self) -> Mapping[str, str]:
        return self._versions

    def simulator(self, view: View, fast: bool = True) -> Simulator:
        return RobosuiteSimulator(view, fast, self.settings.renderer)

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

        return Teacher() if all(suite in SCRIPTS for suite in self.suites) else None

    def demonstrations(self, path: Path) -> Iterator[Demonstration]:
        from sweepgate.benchmarks.robosuite.demonstrations import read  # it loads h5py

        return read(path, self.suites)
