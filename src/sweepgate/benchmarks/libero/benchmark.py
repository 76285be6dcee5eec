"""LIBERO as a `Benchmark`, and what its forks share with it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweepgate.base.digests import digest_file, digest_of
from sweepgate.benchmarks._mujoco import backends, releases, stack
from sweepgate.benchmarks._mujoco.conventions import panda_conventions
from sweepgate.benchmarks.base import Benchmark, DataHabits, Demonstration, Quirk, Replay, Sequence
from sweepgate.benchmarks.libero import assets, bare, package, probes, tasks
from sweepgate.benchmarks.libero.instructions import neighbours
from sweepgate.benchmarks.libero.options import Options
from sweepgate.benchmarks.libero.simulator import LiberoSimulator
from sweepgate.benchmarks.libero.tasks import STARTS, STEP_LIMITS, Task
from sweepgate.benchmarks.settings import (
    read_count,
    read_options,
    read_suites,
)
from sweepgate.contracts.native import View

if TYPE_CHECKING:
    from sweepgate.campaign.model import BenchmarkSettings

CAMERAS = ("agentview", "robot0_eye_in_hand")
OTHER_CAMERAS = ("frontview", "sideview", "birdview", "robot0_robotview")
FRAME_SIZE = 256
SPATIAL = "libero_spatial"


class LiberoFamily(Benchmark):
    conventions = panda_conventions(CAMERAS + OTHER_CAMERAS, CAMERAS, FRAME_SIZE)
    root: Path  # of the assets
    options: Options
    scenes: Mapping[str, Task]

    def simulator(self, view: View, fast: bool = True) -> LiberoSimulator:
        renderer = self.settings.renderer
        return LiberoSimulator(self.scenes, self.root, self.options, view, fast, renderer)

    def departures(self) -> list[str]:
        usual = asdict(type(self.options)())
        return [
            f"{name} {value}, not {usual[name]}"
            for name, value in asdict(self.options).items()
            if value != usual[name]
        ]

    def _digest(self, files: Iterable[Path]) -> str:
        return digest_of({os.path.relpath(file, self.root): digest_file(file) for file in files})

    def _darkness(self, firsts: Iterable[Sequence]) -> list[Quirk]:
        cameras = CAMERAS if self.settings.cameras is None else self.settings.cameras
        with closing(self.simulator(View())) as simulator:
            return [
                probes.darkness(simulator, each, cameras, self.settings.renderer) for each in firsts
            ]


class Libero(LiberoFamily):
    # create_dataset.py observes after each step, and openpi's conversion to LeRobot writes fps=10.
    data_habits = DataHabits(lead=1, stated_hz=10)
    unaveraged = ("libero_90",)

    def __init__(self, settings: BenchmarkSettings) -> None:
        super().__init__(settings)
        self.suites = read_suites(settings, STEP_LIMITS, [SPATIAL])
        self.count = read_count(settings, STARTS, most=STARTS)
        self.options = read_options(settings, Options)
        backends.check_renderer(settings.renderer)
        self._versions = {"hf-libero": package.installed_version(), **releases.versions(("1.4",))}
        self.tasks = [task for suite in self.suites for task in tasks.suites()[suite]]
        self.root, self.scenes = assets.find(settings.root), tasks.by_name()
        self._assets = {
            file
            for suite in self.suites
            for file in assets.needed(self.root, tasks.suites()[suite])
        }

    def sequence(self, task: Task, start: int) -> Sequence:
        siblings = tasks.suites()[task.suite]
        condition = {"task": task.name, "start": start, "seed": self.options.seed}
        index = start * len(siblings) + siblings.index(task)
        return Sequence(task.suite, index, (task.subtask,), condition)

    def sequences(self) -> list[Sequence]:
        return [
            self.sequence(task, start)
            for suite in self.suites
            for start in range(self.count)
            for task in tasks.suites()[suite]
        ]

    def step_limit(self, sequence: Sequence) -> int:
        return STEP_LIMITS[sequence.suite]

    def identity(self) -> Mapping[str, str]:
        files = self._digest(self._assets)
        starts = {t.name: [digest_file(t.bddl), digest_file(t.init_file)] for t in self.tasks}
        return {**self._versions, "assets": files, "tasks": digest_of(starts)}

    def replay_bare(self, demonstration: Demonstration) -> Replay:
        stack.import_robosuite(self.settings.renderer)
        return bare.replay(demonstration, self.root)

    def official_start(self, demonstration: Demonstration) -> Sequence | None:
        task = tasks.by_name().get(demonstration.subtask.task)
        return self.sequence(task, 0) if task in self.tasks else None

    def change_instruction(self, sequence: Sequence) -> Sequence | None:
        old = tasks.by_name()[sequence.condition["task"]]
        if not (others := neighbours(old)):
            return None
        new = others[sequence.condition["start"] % len(others)]
        return replace(sequence, subtasks=(replace(new.subtask, replaces=old.name),))

    def teacher(self) -> Any | None:
        from sweepgate.benchmarks.libero.teacher import Teacher  # it loads scipy

        return Teacher() if SPATIAL in self.suites else None

    def demonstrations(self, path: Path) -> Iterator[Demonstration]:
        from sweepgate.benchmarks.libero import demonstrations  # it loads h5py

        return demonstrations.read(path, self.tasks)

    def data_digest(self, path: Path) -> str:
        from sweepgate.benchmarks.libero import demonstrations

        return demonstrations.digest(path, self.tasks)

    def quirks(self) -> list[Quirk]:
        if SPATIAL not in self.suites:
            return []
        stored = replace(self.options, starts="stored")  # the published slide is a stored start's
        with closing(
            LiberoSimulator(self.scenes, self.root, stored, View(), True, self.settings.renderer)
        ) as simulator:
            return [probes.bowl(simulator, self.sequence(tasks.by_name()[probes.BOWL_TASK], 0))]

    def drawing_quirks(self) -> list[Quirk]:
        return self._darkness(self.sequence(tasks.suites()[suite][0], 0) for suite in self.suites)
