"""Reading an export: the episodes that a training pipeline kept, in the format that it uses.

A format is a module here, imported when it is looked for. Its `find(path)` gives the data sets of
that format at a path, and its `read(found)` the episodes of one.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from sweepgate.base.digests import digest_of, digest_path
from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.base import Benchmark
from sweepgate.teachers.exports.episode import Episode, Observations

# HDF5 is last: its search lists every file, and CALVIN has millions.
FORMATS = {"LeRobot": "lerobot", "CALVIN": "calvin", "RLDS": "rlds", "HDF5": "hdf5"}
STATELESS = ("LeRobot", "RLDS")  # they keep nothing from which a simulator could be restored
END_BYTES = 1 << 16


@dataclass(frozen=True)
class Export:
    path: Path
    benchmark: Benchmark
    format: str | None  # None: it can only be the benchmark's own
    found: tuple[Path, ...] = ()

    @property
    def is_stateless(self) -> bool:
        return self.format in STATELESS

    def episodes(self) -> Iterator[Episode]:
        if self.format is None:
            yield from self._own_episodes()
        else:
            for each in self.found:
                yield from _function(self.format, "read")(each)

    def digest(self, of_file: Callable[[Path], str]) -> str:
        if self.is_stateless:
            return digest_of([digest_path(folder, _digest_ends) for folder in self.found])
        if self.format == "HDF5":
            return digest_of([(file.name, of_file(file)) for file in self.found])
        return self.benchmark.data_digest(self.path)

    def _own_episodes(self) -> Iterator[Episode]:
        try:
            for each in self.benchmark.demonstrations(self.path):
                observations = partial(Observations, {"states": each.states})
                yield Episode(
                    each.name, (each.subtask.task,), each.actions.__getitem__, observations
                )
        except SweepgateError as error:
            raise SweepgateError(
                f"{self.path} is in none of the formats {', '.join(FORMATS)}, and the benchmark "
                f"cannot read it either ({error})"
            ) from error


def find_export(path: Path, benchmark: Benchmark) -> Export:
    for name in FORMATS:
        if found := _function(name, "find")(path):
            return Export(path, benchmark, name, tuple(found))
    return Export(path, benchmark, None)


def _function(format: str, name: str) -> Callable[[Path], Any]:
    return vars(import_module(f"{__name__}.{FORMATS[format]}"))[name]


def _digest_ends(file: Path) -> str:
    """Its size and both ends, since these formats run to terabytes and are not edited in place."""
    size = file.stat().st_size
    with file.open("rb") as stream:
        digest = hashlib.sha256(stream.read(END_BYTES))
        stream.seek(max(size - END_BYTES, 0))
        digest.update(stream.read())
    return f"{size}:{digest.hexdigest()}"
