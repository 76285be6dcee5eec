"""Reading an export: the stretches of actions that a training pipeline kept."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.base import Benchmark
from sweepgate.contracts.native import Array


def read_export(path: Path, benchmark: Benchmark) -> Iterator[Array]:
    """The actions of each window, from HDF5 files or else the benchmark's own format."""
    files = [path] if path.is_file() else sorted([*path.glob("*.hdf5"), *path.glob("*.h5")])
    if not files:
        for episode in benchmark.demonstrations(path):
            yield episode.actions
    for file in files:
        yield from _read_hdf5(file)


def _read_hdf5(path: Path) -> Iterator[Array]:
    try:
        with h5py.File(path, "r") as file:
            for group in file["data"].values():
                yield np.asarray(group["actions"])
    except (OSError, KeyError) as error:
        raise SweepgateError(
            f"teacher.export.path: {path} should be HDF5 with data/<episode>/actions ({error})"
        ) from error
