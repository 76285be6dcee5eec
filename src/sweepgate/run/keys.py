"""What results depend on, as digests. Equal keys mean that stored work still holds."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sweepgate.base.digest_cache import cached, cached_digest
from sweepgate.base.digests import digest_of, digest_path
from sweepgate.base.environment import expand, map_text
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import locate
from sweepgate.base.model import Strict
from sweepgate.benchmarks.base import Benchmark
from sweepgate.campaign.model import (
    AnchorCommand,
    BenchmarkSettings,
    Campaign,
    Checkpoint,
    TeacherSettings,
)
from sweepgate.teachers.exports import find_export
from sweepgate.teachers.sample import teacher_tasks

# Raise this when a change to sweepgate alters what an episode does: every campaign then reruns.
ROLLOUT_REVISION = 2
WEIGHTS = "its weights"

Parts = dict[str, str]  # digests, by the words with which a message names what has changed


class CheckpointKeys(Strict):
    episodes: str  # all that an episode depends on, but its seed, sequence and variant
    weights: str | None
    policy: str  # of the loader alone
    anchor: str | None
    filed_as: str  # the name that it had when its work was first stored
    history: str  # the folder under `inputs/<filed_as>/`
    parts: Parts

    @property
    def series(self) -> Parts:
        """What it shares with the checkpoints that differ in their weights alone."""
        return {part: digest for part, digest in self.parts.items() if part != WEIGHTS}


class Keys(Strict):
    benchmark: str  # for a plug-in, the folder of its history
    simulator: Parts
    starts: str  # which sequences the campaign runs
    teacher: str | None  # its episodes
    export: str | None
    trials: str | None
    checkpoints: dict[str, CheckpointKeys]


def simulator_parts(settings: BenchmarkSettings, benchmark: Benchmark) -> Parts:
    digest = benchmark.plugin and benchmark.plugin.digest
    return {
        "the simulator": digest_of(dict(benchmark.identity())),
        "benchmark.options": _settings_digest(settings.options),
        "the benchmark": digest or digest_of(settings.name),
        "sweepgate's way to play an episode": digest_of(ROLLOUT_REVISION),
    }


def protocol_parts(settings: Mapping[str, Any]) -> Parts:
    """`settings` are the campaign's `benchmark`."""
    return {f"benchmark.{k}": digest_of(settings[k]) for k in ("cameras", "max_steps", "renderer")}


def software_parts(campaign: Campaign, cache: Path) -> Parts:
    def digest(text: str) -> str:
        return cached_digest(Path(text), cache) if Path(text).is_file() else _settings_digest(text)

    parts = {
        f"software.{key}": digest(text) for key, text in dict(campaign.software).items() if text
    }
    if campaign.benchmark.container:
        image = locate(campaign.benchmark.container, "benchmark.container")
        parts["benchmark.container"] = digest(str(image)) if image.is_file() else _listed(image)
    return parts


def _listed(sandbox: Path) -> str:
    """A whole system is too large to read at each run, and its links lead out of it."""
    files = (Path(folder, name) for folder, _, names in os.walk(sandbox) for name in names)
    found = ((str(file.relative_to(sandbox)), file.lstat()) for file in files)
    return digest_of(sorted((name, each.st_size, each.st_mtime_ns) for name, each in found))


def settings_parts(checkpoint: Checkpoint) -> Parts:
    # Defaults are left out, so that a key added by a later release reruns nothing.
    given = checkpoint.model_dump(mode="json", exclude_defaults=True)
    keys = "options", "contract", "python", "serve"
    return {f"its `{key}`": _settings_digest(given[key]) for key in keys if key in given}


def anchor_key(checkpoint: Checkpoint, key: str) -> str | None:
    """Of a command, with the scripts that it names."""
    if file := checkpoint.anchor_file:
        return digest_path(locate(file, key))
    if not isinstance(anchor := checkpoint.anchor, AnchorCommand):
        return anchor
    scripts = [digest_path(Path(word)) for word in anchor.run if os.path.isfile(word)]  # noqa: PTH113
    return digest_of(_settings_digest(anchor.run), scripts)


def changed_parts(then: Parts, now: Parts) -> list[str]:
    return [f"{part} changed" for part in then | now if then.get(part) != now.get(part)]


def _settings_digest(tree: Any) -> str:
    """A new token changes no result, nor does moving the project."""
    here = f"{Path.cwd()}/"
    return digest_of(map_text(expand(tree, credentials=False), lambda text: text.replace(here, "")))


def teacher_key(teacher: TeacherSettings, benchmark: Benchmark, cache: Path) -> str:
    source = teacher.source
    if source != "scripted":
        source = _data_digest(locate(source, "teacher.source"), benchmark, cache)
    elif benchmark.teacher_digest() is None:
        raise SweepgateError(
            f"teacher.source: {benchmark.settings.name} has no scripted teacher for these suites; "
            "give a path to demonstrations"
        )
    return digest_of(source, teacher_tasks(teacher, benchmark), teacher.episodes)


def export_key(teacher: TeacherSettings, benchmark: Benchmark, cache: Path) -> str | None:
    if teacher.export is None:
        return None
    if teacher.export.path is None:
        return digest_of(teacher.export.horizon)
    export = find_export(locate(teacher.export.path, "teacher.export.path"), benchmark)
    if export.format is None:
        return _data_digest(export.path, benchmark, cache)
    with cached(cache, export.path) as digests:
        return export.digest(digests.of_file)


def _data_digest(path: Path, benchmark: Benchmark, cache: Path) -> str:
    if path.is_file():
        return cached_digest(path, cache)
    if (export := find_export(path, benchmark)).is_stateless:
        with cached(cache, path) as digests:
            return export.digest(digests.of_file)
    return benchmark.data_digest(path)
