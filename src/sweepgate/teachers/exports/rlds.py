"""RLDS as TensorFlow Datasets stores it: an episode is a record, and each column a feature."""

import json
import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.contracts.native import Array
from sweepgate.teachers.exports import tfrecord
from sweepgate.teachers.exports.episode import (
    Episode,
    Observations,
    StoredFrames,
    action_key,
    as_actions,
    as_frame,
    decode_image,
    is_frame,
    is_observed,
    is_reading,
    reading,
)

FEATURES, INFO = "features.json", "dataset_info.json"
EXPECTED = "part of an RLDS data set"
STEPS = "steps/"


@dataclass(frozen=True)
class Spec:
    """One step's value of a feature."""

    kind: str  # tensor, image or text
    dtype: str
    shape: tuple[int, ...]
    encoding: str  # of a tensor: none, bytes or zlib

    @property
    def is_packed(self) -> bool:
        return self.kind == "tensor" and self.encoding != "none"


def find(path: Path) -> list[Path]:
    """The newest version of each data set: TFDS nests them as `<name>/[<config>/]<version>`."""
    if (path / FEATURES).is_file():
        return [path]
    versions = [
        file.parent
        for depth in range(3)
        for file in path.glob("*/" * depth + f"[0-9]*.*.*/{FEATURES}")
    ]
    versions.sort(key=lambda folder: [*map(int, re.findall(r"\d+", folder.name))])
    return sorted({folder.parent: folder for folder in versions}.values())


def read(folder: Path) -> Iterator[Episode]:
    with reading(folder / FEATURES, EXPECTED):
        specs = dict(_specs(json.loads((folder / FEATURES).read_bytes())))
    columns = {key.removeprefix(STEPS): key for key in specs if key.startswith(STEPS)}
    actions = columns[action_key(columns, folder)]
    texts = [key for key, spec in specs.items() if spec.kind == "text"]
    for file, expected in _shards(folder):
        with reading(file, EXPECTED):
            count = 0
            for count, record in enumerate(tfrecord.records(file), 1):
                stored = _Stored(file, specs, tfrecord.features(record))
                yield Episode(
                    f"record {count} of {file.name}",
                    stored.labels(texts),
                    partial(stored.actions, actions),
                    stored.observations,
                )
            if count != expected:
                raise ValueError(f"it has {count} episodes, and {INFO} says {expected}")


def _specs(node: Mapping[str, Any], key: str = "") -> Iterator[tuple[str, Spec]]:
    if "featuresDict" in node:
        for name, child in node["featuresDict"]["features"].items():
            yield from _specs(child, f"{key}/{name}" if key else name)
    elif "sequence" in node:
        yield from _specs(node["sequence"]["feature"], key)
    for kind in node.keys() & {"tensor", "image", "text"}:
        leaf = node[kind]
        shape = tuple(map(int, leaf.get("shape", {}).get("dimensions", ())))
        dtype = leaf.get("dtype", "string")
        encoding = leaf.get("encoding", "none").lower()
        yield key, Spec("text" if dtype == "string" else kind, dtype, shape, encoding)


def _shards(folder: Path) -> list[tuple[Path, int]]:
    """The files of the split `train`, or else of all, each with its number of episodes."""
    with reading(folder / INFO, EXPECTED):
        info = json.loads((folder / INFO).read_bytes())
        if (kind := info.get("fileFormat", "tfrecord")) != "tfrecord":
            raise SweepgateError(f"{folder} is stored as {kind}: build it with the format tfrecord")
        splits = {split["name"]: split["shardLengths"] for split in info["splits"]}
        return [
            (folder / f"{info['name']}-{name}.tfrecord-{n:05d}-of-{len(lengths):05d}", int(length))
            for name, lengths in splits.items()
            if name == "train" or "train" not in splits
            for n, length in enumerate(lengths)
        ]


@dataclass(frozen=True)
class _Stored:
    file: Path
    specs: Mapping[str, Spec]
    features: Mapping[str, memoryview]

    def labels(self, keys: list[str]) -> tuple[str, ...]:
        """The instructions, and the stem of a `file_path`, which LIBERO names after the task."""
        labels = []
        for key in keys:
            for value in dict.fromkeys(map(bytes, tfrecord.strings(self.features[key]))):
                text = value.decode(errors="replace")
                labels.append(Path(text).stem.removesuffix("_demo") if "path" in key else text)
        return tuple(labels)

    def actions(self, key: str, steps: slice) -> Array:
        with reading(self.file, EXPECTED):
            actions = as_actions(self._numbers(key))
        # By the format's rules the last step has no action, but most builders store a real one.
        is_filler = len(actions) and not (actions[-1].any() and np.isfinite(actions[-1]).all())
        return (actions[:-1] if is_filler else actions)[steps]

    def observations(self) -> Observations:
        readings, films = {}, {}
        with reading(self.file, EXPECTED):
            for key, spec in self.specs.items():
                name = key.removeprefix(STEPS)
                if not (name.startswith("observation") and is_observed(name)):
                    continue
                if spec.dtype.startswith("float") and is_reading(spec.shape):
                    readings[name] = self._numbers(key)
                elif is_frame(spec.shape) and (spec.kind == "image" or spec.is_packed):
                    frames = tfrecord.strings(self.features[key])
                    films[name] = StoredFrames(len(frames), partial(self._frame, spec, frames))
        return Observations(readings, films)

    def _numbers(self, key: str) -> Array:
        spec, feature = self.specs[key], self.features[key]
        if spec.is_packed:
            return np.array([_unpack(spec, value) for value in tfrecord.strings(feature)])
        return tfrecord.floats(feature).reshape(-1, *spec.shape)

    def _frame(self, spec: Spec, frames: list[memoryview], step: int) -> Array:
        with reading(self.file, EXPECTED):
            if spec.is_packed:
                return as_frame(_unpack(spec, frames[step]))
            return decode_image(bytes(frames[step]))


def _unpack(spec: Spec, value: memoryview) -> Array:
    try:
        raw = zlib.decompress(value) if spec.encoding == "zlib" else bytes(value)
    except zlib.error as error:
        raise ValueError(error) from error
    return np.frombuffer(raw, spec.dtype).reshape(spec.shape)
