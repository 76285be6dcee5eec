"""Forks of LIBERO that perturb its tasks, from the user's checkout.

A suite is one of LIBERO's with one kind of perturbation, such as `libero_goal_swap`.
"""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from unittest.mock import patch

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks._mujoco import backends, releases, stack
from sweepgate.benchmarks.base import Quirk, Sequence, Subtask, Unperturbed
from sweepgate.benchmarks.libero import assets, package
from sweepgate.benchmarks.libero.benchmark import LiberoFamily
from sweepgate.benchmarks.libero.options import Options
from sweepgate.benchmarks.libero.tasks import STEP_LIMITS, Task
from sweepgate.benchmarks.settings import find_checkout, option, read_options, read_suites

if TYPE_CHECKING:
    from sweepgate.campaign.model import BenchmarkSettings

BASES = ("libero_spatial", "libero_object", "libero_goal", "libero_10")
Changes = Literal["instruction", "frames", "robot"]


@dataclass(frozen=True)
class ForkOptions(Options):
    # `upstream` makes them of the files' names, as the forks' own scripts do.
    instructions: str = option("intended", ("intended", "upstream"))


@dataclass(frozen=True)
class ForkTask(Task):
    """`name` is that of LIBERO's task, of which this is a copy."""

    definition: Path
    starts: Path
    instruction: str

    @property
    def scene(self) -> str:
        return f"{self.suite}/{self.env_file.stem}"

    @property
    def subtask(self) -> Subtask:
        return Subtask(self.name, self.instruction)

    @property
    def upstream_instruction(self) -> str:
        return words_of(self.name)

    @property
    def bddl(self) -> Path:
        return self.definition

    @property
    def init_file(self) -> Path:
        return self.starts


def words_of(name: str) -> str:
    return Task("", name).subtask.instruction


class Fork(LiberoFamily):
    """Attributes:
    kinds: By the ending of a suite's name, its column's title and what it should change.
    download: Says where the files are to be had that the checkout lacks.
    """

    options: ForkOptions
    kinds: Mapping[str, tuple[str, Changes]]
    download: str

    def __init__(self, settings: BenchmarkSettings, variable: str, marker: str) -> None:
        super().__init__(settings)
        self.folder = find_checkout(settings, variable, marker) / "libero" / "libero"
        self.root, self.options = self.folder / "assets", read_options(settings, ForkOptions)
        backends.check_renderer(settings.renderer)
        known = [f"{base}_{kind}" for base in BASES for kind in self.kinds]
        self.suites = read_suites(settings, known, self.default_suites(known))
        self.groups = {suite: self.kinds[_split(suite)[1]][0] for suite in self.suites}
        self._starts = {suite: self.starts_of(*_split(suite)) for suite in self.suites}
        tasks = dict.fromkeys(task for own in self._chosen(None).values() for task, _ in own)
        self.scenes = {task.scene: task for own in tasks for task in (own, self.plain(own))}
        self._files = {file for task in tasks for file in (task.bddl, task.init_file)}
        self._require(self._files)
        package.use_checkout(self.folder)
        stack.import_robosuite(settings.renderer)
        self._assets = set(_assets_of(self.scenes.values(), self.root))
        self._require(self._assets)

    def default_suites(self, known: list[str]) -> list[str]:
        return known

    @abstractmethod
    def starts_of(self, base: str, kind: str) -> list[list[tuple[ForkTask, int]]]:
        """For each of LIBERO's tasks, its official starts: a copy, and one of its stored states."""

    def plain(self, task: ForkTask) -> ForkTask:
        base, name = _split(task.suite)[0], task.name
        definition = self.folder / "bddl_files" / base / f"{name}.bddl"
        starts = self.folder / "init_files" / base / f"{name}.pruned_init"
        return ForkTask(base, name, definition, starts, words_of(name))

    def _count(self) -> int | None:
        if isinstance(count := self.settings.sequences, str):
            raise SweepgateError(f"benchmark.sequences: give a number, not {count!r}")
        return count

    def _chosen(self, count: int | None) -> dict[str, list[tuple[ForkTask, int]]]:
        return {
            suite: [
                each for turn in zip_longest(*(t[:count] for t in own)) for each in turn if each
            ]
            for suite, own in self._starts.items()
        }

    def _require(self, files: Iterable[Path]) -> None:
        if missing := sorted({os.path.relpath(f, self.folder) for f in files if not f.is_file()}):
            raise SweepgateError(
                f"benchmark.root: {self.folder} lacks {len(missing)} files of these suites, such "
                f"as {missing[0]}. {self.download}"
            )

    def _sequence(self, task: ForkTask, start: int, index: int) -> Sequence:
        condition = {"task": task.scene, "start": start, "seed": self.options.seed}
        return Sequence(task.suite, index, (task.subtask,), condition)

    def _sequences(self, count: int | None) -> list[Sequence]:
        return [
            self._sequence(task, start, index)
            for own in self._chosen(count).values()
            for index, (task, start) in enumerate(own)
        ]

    def sequences(self) -> list[Sequence]:
        return self._sequences(self._count())

    def official_sequences(self) -> list[Sequence]:
        return self._sequences(None)

    def step_limit(self, sequence: Sequence) -> int:
        return STEP_LIMITS[_split(sequence.suite)[0]]

    def unperturbed(self, sequence: Sequence) -> Unperturbed:
        task: Any = self.scenes[sequence.condition["task"]]
        plain = self._sequence(self.plain(task), sequence.condition["start"], sequence.index)
        return Unperturbed(plain, self.kinds[_split(sequence.suite)[1]][1])

    def identity(self) -> Mapping[str, str]:
        return {
            **releases.versions(("1.4",)),
            "code": self._digest((self.folder / "envs").rglob("*.py")),
            "assets": self._digest(self._assets),
            "tasks": self._digest(self._files),
        }

    def departures(self) -> list[str]:
        notes = [note for note in super().departures() if not note.startswith("instructions")]
        reworded = any(
            task.subtask.instruction != task.upstream_instruction
            for own in self._chosen(1).values()
            for task, _ in own
        )
        return notes + ["instructions as intended, not from file names as upstream"] * reworded

    def drawing_quirks(self) -> list[Quirk]:
        firsts = {_split(each.suite)[0]: each for each in self.sequences() if each.index == 0}
        return self._darkness(firsts.values())


def _split(suite: str) -> tuple[str, str]:
    base, _, kind = suite.rpartition("_")
    return base, kind


def _assets_of(tasks: Iterable[Task], root: Path) -> Iterator[Path]:
    """A fork has hundreds of rooms and objects, whose files only its own classes know."""
    tasks, envs = {task.bddl: task for task in tasks}.values(), package.import_module("envs")
    texture = package.import_module("envs.arenas.style").get_texture_filename
    domain = package.import_module("envs.bddl_base_domain").BDDLBaseDomain
    for task in {task.problem(): task for task in tasks}.values():
        with patch.object(domain, "__init__", return_value=None) as built:
            package.stock_env(task.env_file, root)
        room = built.call_args.kwargs
        styles = {
            name: f"../textures/{texture(kind, room['scene_properties'][f'{kind}_style'])}"
            for name, kind in (("texplane", "floor"), ("tex-wall", "wall"))
        }
        yield from assets.with_its_files(root / room["scene_xml"], styles)
    for category in {category for task in tasks for category in task.things().values()}:
        try:
            model = Path(envs.objects.get_object_fn(category)(name="it").file)
        except FileNotFoundError as error:
            model = Path(error.filename)
        yield from assets.with_its_files(model, {})
