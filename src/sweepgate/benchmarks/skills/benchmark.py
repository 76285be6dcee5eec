"""The tasks as a `Benchmark`. A suite is one task."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sweepgate.benchmarks._mujoco import backends, releases, stack
from sweepgate.benchmarks._mujoco.scenes import seeded_sequences
from sweepgate.benchmarks.base import Benchmark, Demonstration, Replay, Sequence, Simulator, Subtask
from sweepgate.benchmarks.robosuite.benchmark import SEQUENCES
from sweepgate.benchmarks.robosuite.rig import PANDA
from sweepgate.benchmarks.settings import (
    read_count,
    read_options,
    read_suites,
    refuse_root,
)
from sweepgate.benchmarks.skills.bare import Bare
from sweepgate.benchmarks.skills.model import Options
from sweepgate.benchmarks.skills.simulator import SkillsSimulator
from sweepgate.benchmarks.skills.tasks import read_tasks
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.native import View


class Skills(Benchmark):
    conventions = PANDA

    def __init__(self, settings: BenchmarkSettings) -> None:
        super().__init__(settings)
        own = read_options(settings, Options).tasks
        catalogue = read_tasks(*([] if own is None else [Path(own).expanduser()]))
        self.tasks = catalogue.tasks
        self.suites = read_suites(settings, self.tasks, catalogue.newest)
        self.count = read_count(settings, SEQUENCES)
        refuse_root(settings)
        backends.check_renderer(settings.renderer)
        self._identity = releases.versions(("1.4",)) | {"tasks": catalogue.digest}
        self._bare = Bare()

    def sequences(self) -> list[Sequence]:
        return seeded_sequences({s: self.tasks[s].instruction for s in self.suites}, self.count)

    def change_instruction(self, sequence: Sequence) -> Sequence | None:
        changed = self.tasks[sequence.suite].changed
        if changed is None:
            return None
        subtask = Subtask(changed, self.tasks[changed].instruction, replaces=sequence.suite)
        return replace(sequence, subtasks=(subtask,))

    def step_limit(self, sequence: Sequence) -> int:
        return self.tasks[sequence.subtasks[0].task].step_limit

    def identity(self) -> Mapping[str, str]:
        return self._identity

    def simulator(self, view: View, fast: bool = True) -> Simulator:
        return SkillsSimulator(self.tasks, view, fast, self.settings.renderer)

    def replay_bare(self, demonstration: Demonstration) -> Replay:
        stack.import_robosuite(self.settings.renderer)
        return self._bare.replay(self.tasks[demonstration.subtask.task], demonstration)

    def teacher(self) -> Any:
        from sweepgate.benchmarks.skills.teacher import Teacher  # it loads scipy

        return Teacher(self.tasks.values())
