"""A series of observations in an `.npz` file: an array for each key, with the steps first."""

import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import atomic
from sweepgate.contracts.native import Array, Chunk

ACTIONS, ABSOLUTE_ACTIONS = "actions", "absolute_actions"
MAX_BYTES = 2 * 1024**3  # unpacked; 500 steps of two cameras at 512 px take 0.8 GB


@dataclass(frozen=True)
class Dump:
    observations: Sequence[dict[str, Array]]  # flat; the first is that after the reset
    actions: Chunk | None  # as the simulator took them: row N leads to observation N + 1


def write_dump(path: Path, dump: Dump) -> None:
    arrays = {key: np.stack([o[key] for o in dump.observations]) for key in dump.observations[0]}
    if dump.actions:
        arrays[ABSOLUTE_ACTIONS if dump.actions.absolute else ACTIONS] = dump.actions.actions
    try:
        with atomic(path) as scratch, scratch.open("wb") as stream:
            np.savez_compressed(stream, allow_pickle=False, **arrays)
    except OSError as error:
        raise SweepgateError(f"{path} cannot be written: {error.strerror}") from error


def read_dump(path: Path) -> Dump:
    arrays = _arrays(path)
    absolute = ABSOLUTE_ACTIONS in arrays
    actions = arrays.pop(ABSOLUTE_ACTIONS if absolute else ACTIONS, None)
    lengths = {key: len(value) if value.ndim else 0 for key, value in arrays.items()}
    steps = max(lengths.values(), default=0)
    if not steps or min(lengths.values()) != steps:
        raise SweepgateError(
            f"{path} should hold an array for each key of the observation, all with the steps on "
            f"their first axis; their lengths are {lengths}"
        )
    if steps > 1 and (actions is None or actions.ndim != 2 or len(actions) < steps - 1):
        raise SweepgateError(
            f"{path} holds {steps} observations, so it needs '{ACTIONS}' with a row for each of "
            f"the {steps - 1} steps between them, as they were passed to the simulator"
        )
    observations = [{key: value[step] for key, value in arrays.items()} for step in range(steps)]
    if actions is None or steps == 1:
        return Dump(observations, None)
    return Dump(observations, Chunk(actions[: steps - 1], absolute))


def _arrays(path: Path) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise SweepgateError(
                    f"{path} unpacks past the limit of {MAX_BYTES:,} bytes: dump fewer steps"
                )
        with np.load(path, allow_pickle=False) as stored:
            return {key: np.asarray(value) for key, value in stored.items()}
    except (OSError, ValueError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise SweepgateError(
            f"{path} cannot be read as an .npz file of plain arrays ({error}): write it with "
            "numpy.savez, and name nested keys as in rgb_obs/rgb_static"
        ) from error
