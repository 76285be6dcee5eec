"""The official tasks, read from the package's files. Its own `benchmark` module needs torch."""

from __future__ import annotations

import re
import runpy
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Tuple

import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.base.pickles import unpickle
from sweepgate.benchmarks.base import Subtask
from sweepgate.benchmarks.libero import package
from sweepgate.contracts.native import Array

# As OpenVLA's and openpi's harnesses: a little over the longest demonstration of the suite.
STEP_LIMITS = {
    "libero_spatial": 220,
    "libero_object": 280,
    "libero_goal": 300,
    "libero_10": 520,
    "libero_90": 400,
}
STARTS = 50  # of every task
# Task files list these among the fixtures, but they are part of the room.
WORKSPACES = ("table", "floor", "kitchen_table", "living_room_table", "study_table")
GOAL = r"\((\w+) ([\w ]+)\)"

Goal = Tuple[str, ...]  # a predicate and its one or two arguments


@dataclass(frozen=True)
class Task:
    suite: str
    name: str

    @property
    def scene(self) -> str:
        """What the simulator knows it by."""
        return self.name

    @property
    def subtask(self) -> Subtask:
        """The instruction is the name. The task file's own sentence differs, and is not used."""
        return Subtask(self.name, re.sub(r"^[A-Z_]+SCENE\d+_", "", self.name).replace("_", " "))

    @property
    def bddl(self) -> Path:
        return package.folder() / "bddl_files" / self.suite / f"{self.name}.bddl"

    @property
    def init_file(self) -> Path:
        return package.folder() / "init_files" / self.suite / f"{self.name}.pruned_init"

    @property
    def env_file(self) -> Path:
        """What upstream's wrapper is given."""
        return self.bddl

    @property
    def setting(self) -> str:
        """Only tasks that agree in this can share an environment."""
        return self.problem()

    def as_served(self, key: str, frame: Array, step: int) -> Array:
        """The frame that the policy gets."""
        return frame

    def sentence(self) -> str:
        """In lower case, as LIBERO's parser gives it."""
        return " ".join(self._section(":language").lower().split())

    def init_states(self) -> Array:
        """`(STARTS, 1 + nq + nv)`, from the NumPy pickle inside what `torch.save` wrote."""
        try:
            with zipfile.ZipFile(self.init_file) as archive:
                (member,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
                with archive.open(member) as stream:
                    states = np.atleast_2d(unpickle(stream, self.init_file))
        except (OSError, ValueError, zipfile.BadZipFile) as error:
            raise SweepgateError(
                f"{self.init_file} cannot be read ({error}); install or download it again"
            ) from error
        return states

    def problem(self) -> str:
        """The name of the class that builds the task's room."""
        return self._section("problem").strip().lower()

    def goals(self) -> list[Goal]:
        """As LIBERO's own parser gives them."""
        text = self.bddl.read_text().partition("(:goal")[2]
        return [(name.lower(), *rest.split()) for name, rest in re.findall(GOAL, text)]

    def things(self) -> dict[str, str]:
        """The category of each fixture and object, by name."""
        return {**self._declared("fixtures"), **self._declared("objects")}

    def fixtures(self) -> list[str]:
        """The bodies that a reset places by writing to the model."""
        return [f"{name}_main" for name in self._declared("fixtures")]

    def _declared(self, kind: str) -> dict[str, str]:
        lines = re.findall(r"([\w ]+) - (\w+)", self._section(f":{kind}"))
        return {name: of for names, of in lines for name in names.split() if of not in WORKSPACES}

    def _section(self, head: str) -> str:
        return self.bddl.read_text().partition(f"({head}")[2].partition(")")[0]


def listing(folder: Path) -> dict[str, list[str]]:
    """The names of each suite's tasks, in the official order."""
    return runpy.run_path(str(folder / "benchmark" / "libero_suite_task_map.py"))["libero_task_map"]


@lru_cache(None)
def suites() -> dict[str, list[Task]]:
    names = listing(package.folder())
    return {suite: [Task(suite, name) for name in names[suite]] for suite in STEP_LIMITS}


@lru_cache(None)
def by_name() -> dict[str, Task]:
    """No two suites share a task's name."""
    return {task.name: task for tasks in suites().values() for task in tasks}
