"""LIBERO-plus. Each of its 10,030 tasks is one start of one of LIBERO's 40.

The ending of its name says how it is perturbed, and which files it shares with the plain one.
"""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING

from sweepgate.base.digests import digest_of
from sweepgate.benchmarks._mujoco.stack import seeded
from sweepgate.benchmarks.libero import package
from sweepgate.benchmarks.libero.forks import Changes, Fork, ForkTask, words_of
from sweepgate.contracts.native import Array

if TYPE_CHECKING:
    from sweepgate.campaign.model import BenchmarkSettings

CLASSES = "benchmark/task_classification.json"
CATEGORIES = {
    "camera": "Camera Viewpoints",
    "robot": "Robot Initial States",
    "language": "Language Instructions",
    "light": "Light Conditions",
    "background": "Background Textures",
    "noise": "Sensor Noise",
    "layout": "Objects Layout",
}
CHANGES: dict[str, Changes] = {"robot": "robot", "language": "instruction"}  # others: frames
ENDING = re.compile(r"_(table_|tb_|view_|language_|light_|add_|(moved_)?level)\d.*")
NOISY = "agentview_image"


@dataclass(frozen=True)
class PlusTask(ForkTask):
    listed: str  # its whole name

    @property
    def env_file(self) -> Path:
        return self.definition.with_name(f"{self.listed}.bddl")

    @property
    def upstream_instruction(self) -> str:
        return self.sentence() if "_language_" in self.listed else words_of(self.listed)

    @property
    def setting(self) -> str:
        """With the camera's place and the robot's pose."""
        return self.problem() + self.listed.partition("_view_")[2].partition("_noise_")[0]

    def as_served(self, key: str, frame: Array, step: int) -> Array:
        """Upstream's wrapper adds the noise as it steps, from numpy's global generator."""
        if key != NOISY or not (level := self.listed.partition("_noise_")[2]):
            return frame
        still = SimpleNamespace(step=lambda _: [{NOISY: frame}])
        wrapper = package.import_module("envs.env_wrapper").ControlEnv
        with seeded(int(digest_of(self.listed, step), 16) % 2**32):
            return wrapper.step(SimpleNamespace(noise=int(level), env=still), None)[0][NOISY]


class LiberoPlus(Fork):
    kinds = {kind: (kind, CHANGES.get(kind, "frames")) for kind in CATEGORIES}
    download = "Unpack there the assets.zip of the data set Sylvest/LIBERO-plus"

    @cached_property
    def _classes(self) -> dict[str, list[dict[str, str]]]:
        return json.loads((self.folder / CLASSES).read_text(encoding="utf-8"))

    def starts_of(self, base: str, kind: str) -> list[list[tuple[ForkTask, int]]]:
        copies: dict[str, list[tuple[ForkTask, int]]] = {}
        for entry in self._classes[base]:
            if entry["category"] == CATEGORIES[kind]:
                task = self._task(base, kind, entry["name"])
                copies.setdefault(task.name, []).append((task, 0))
        return list(copies.values())

    def _task(self, base: str, kind: str, listed: str) -> PlusTask:
        name, stored = ENDING.sub("", listed), self.folder / "init_files"
        definition = self.folder / "bddl_files" / base / f"{listed.partition('_view_')[0]}.bddl"
        starts = stored / base / f"{name}.pruned_init"
        if kind == "layout":
            starts = stored / "libero_newobj" / base / f"{listed}.pruned_init"
        task = PlusTask(f"{base}_{kind}", name, definition, starts, words_of(name), listed)
        is_plain = self.options.instructions == "intended" and kind != "language"
        return task if is_plain else replace(task, instruction=task.upstream_instruction)


def load(settings: BenchmarkSettings) -> LiberoPlus:
    return LiberoPlus(settings, "LIBERO_PLUS_ROOT", f"libero/libero/{CLASSES}")
