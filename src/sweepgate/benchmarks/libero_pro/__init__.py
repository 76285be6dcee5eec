"""LIBERO-PRO. Each perturbed suite has task files and 50 stored starts of its own."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.libero.forks import Fork, ForkTask, words_of
from sweepgate.benchmarks.libero.tasks import STARTS, listing

if TYPE_CHECKING:
    from sweepgate.campaign.model import BenchmarkSettings


class LiberoPro(Fork):
    kinds = {
        "object": ("object", "frames"),
        "swap": ("position", "frames"),
        "lan": ("language", "instruction"),
        "task": ("task", "instruction"),
        "env": ("environment", "frames"),
    }
    download = (
        "Put the bddl_files and init_files of the data set zhouxueyang/LIBERO-Pro there, or make "
        "them with the checkout's perturbation.py"
    )

    def default_suites(self, known: list[str]) -> list[str]:
        return [suite for suite in known if not suite.endswith("_env")]  # none is published

    def starts_of(self, base: str, kind: str) -> list[list[tuple[ForkTask, int]]]:
        tasks = [self._task(f"{base}_{kind}", name) for name in listing(self.folder)[base]]
        self._require(file for task in tasks for file in (task.bddl, task.init_file))
        if self.kinds[kind][1] == "instruction" and self.options.instructions == "intended":
            tasks = [replace(task, instruction=task.sentence()) for task in tasks]
        for task in tasks:
            if (count := len(states := task.init_states())) < STARTS or not states.size:
                raise SweepgateError(
                    f"benchmark.root: {task.init_file} holds {count * bool(states.size)} of its "
                    f"{STARTS} starts. Download it again, or leave out the suite {task.suite}"
                )
        return [[(task, start) for start in range(STARTS)] for task in tasks]

    def _task(self, suite: str, name: str) -> ForkTask:
        definition = self.folder / "bddl_files" / suite / f"{name}.bddl"
        starts = self.folder / "init_files" / suite / f"{name}.pruned_init"
        return ForkTask(suite, name, definition, starts, words_of(name))


def load(settings: BenchmarkSettings) -> LiberoPro:
    return LiberoPro(settings, "LIBERO_PRO_ROOT", "libero_ood")
