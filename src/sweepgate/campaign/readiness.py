"""Weights that a trainer is still writing. They wait for the next run."""

import json
import os
import re
import struct
import time
import zipfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from sweepgate.base import hub
from sweepgate.base.digests import visible_files
from sweepgate.base.files import path_of
from sweepgate.campaign.model import Checkpoint

QUIET_SECONDS = 3  # without a write, before weights are read; a run waits for that once
# For so long, weights that only look unfinished are taken to be. Afterwards they are what they are.
RECENT_SECONDS = 3600
SCRATCH = re.compile(
    r"\.(tmp|temp|part|partial|incomplete)$|\.orbax-checkpoint-tmp|^tmp-checkpoint"
)
SHORTER, SMALLEST_BYTES = 0.9, 4096  # of a file that is otherwise as long in each checkpoint
MAX_HEADER_BYTES = 100_000_000


@dataclass(frozen=True)
class _Seen:
    path: Path
    files: dict[str, tuple[int, float]]  # by path within the weights: size, and time written

    @classmethod
    def of(cls, path: Path) -> "_Seen":
        files = {}
        with suppress(OSError):
            for file in visible_files(path):
                found = file.stat()
                files[str(file.relative_to(path))] = found.st_size, found.st_mtime
        return cls(path, files)

    @property
    def written(self) -> float:
        return max((written for _, written in self.files.values()), default=time.time())

    @property
    def age(self) -> float:
        return abs(time.time() - self.written)


def unfinished_weights(
    checkpoints: Mapping[str, Checkpoint], named: Collection[str]
) -> dict[str, str]:
    """For each that is not whole, how that shows. `named` have their own entry, not a glob's."""
    local = {n: c.weights for n, c in checkpoints.items() if c.weights}
    paths = {n: path_of(w, n) for n, w in local.items() if not w.startswith(hub.SCHEME)}
    seen = {name: _Seen.of(path) for name, path in paths.items() if path.exists()}
    fresh = {name: each for name, each in seen.items() if each.files and each.age < QUIET_SECONDS}
    if fresh:
        time.sleep(max(QUIET_SECONDS - min(each.age for each in fresh.values()), 0))
    being_written = (
        set(_open_for_writing()) if any(s.age < RECENT_SECONDS for s in seen.values()) else set()
    )
    series: dict[str, list[_Seen]] = {}
    for each in sorted({s.path: s for s in seen.values()}.values(), key=lambda each: each.written):
        series.setdefault(re.sub(r"\d+", "", str(each.path)), []).append(each)
    reasons = {}
    for name, each in seen.items():
        signs = list(_proofs(each))
        if name in fresh and _Seen.of(each.path) != each:
            signs.append("it is growing")
        if each.age < RECENT_SECONDS:
            if any(str((each.path / file).resolve()) in being_written for file in each.files):
                signs.append("a process has it open for writing")
            *earlier, newest = series[re.sub(r"\d+", "", str(each.path))]
            signs += _suspicions(each, earlier if newest.path == each.path else [])
        if not any(size for size, _ in each.files.values()) and (
            name not in named or each.age < RECENT_SECONDS
        ):
            signs.insert(0, "it is empty")
        if signs:
            reasons[name] = f"{local[name]} is not whole yet: {signs[0]}"
    return reasons


def _proofs(seen: _Seen) -> Iterator[str]:
    """Formats that say how long they are."""
    for name, (size, _) in seen.files.items():
        file = seen.path / name
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            if file.name.endswith("index.json"):
                parts = sorted(set(json.loads(file.read_bytes())["weight_map"].values()))
                yield from (
                    f"{file.name} names {p}, which is missing"
                    for p in parts
                    if not (file.parent / p).exists()
                )
            elif file.suffix in (
                ".safetensors",
                ".pt",
                ".pth",
                ".ckpt",
                ".bin",
                ".npz",
                ".zip",
            ) and _cut_short(file, size):
                yield f"{file.name} is cut short"


def _cut_short(file: Path, size: int) -> bool:
    with file.open("rb") as stream:
        start = stream.read(9)
        if start.startswith(b"PK\x03\x04"):
            return not zipfile.is_zipfile(file)
        if file.suffix != ".safetensors" or start[8:] != b"{":
            return False
        (length,) = struct.unpack("<Q", start[:8])
        if 8 + length > size or length > MAX_HEADER_BYTES:
            return 8 + length > size
        tensors = json.loads(b"{" + stream.read(length - 1))
    ends = (tensor["data_offsets"][1] for name, tensor in tensors.items() if name != "__metadata__")
    return bool(8 + length + max(ends, default=0) > size)


def _suspicions(seen: _Seen, earlier: list[_Seen]) -> Iterator[str]:
    """`earlier` are the other checkpoints of its training run, if it is the newest."""
    for name in [seen.path.name, *seen.files]:
        if any(SCRATCH.search(part) for part in Path(name).parts):
            yield f"{name} is a temporary file"
    earlier = [each for each in earlier if each.files]
    if not earlier:
        return
    for name in sorted(set.intersection(*(set(each.files) for each in earlier))):
        least = min(each.files[name][0] for each in earlier)
        if name not in seen.files:
            numbered = re.sub(r"[\da-f]{8,}|\d+", "", name)
            if not any(
                re.sub(r"[\da-f]{8,}|\d+", "", own) == numbered for own in seen.files
            ) or len(seen.files) < min(len(each.files) for each in earlier):
                yield f"it lacks {name}, which the earlier checkpoints have"
        elif (size := seen.files[name][0]) < SHORTER * least and (
            least >= SMALLEST_BYTES or not size
        ):
            yield f"{(seen.path / name).name} is shorter than in the earlier checkpoints"


def _open_for_writing() -> Iterator[str]:
    """On this machine. A trainer on another node shows by the other signs alone."""
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            yield from (f.path for f in process.open_files() if f.flags & (os.O_WRONLY | os.O_RDWR))
