"""The statistics of its training data that ship with a checkpoint, as JSON."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np

from sweepgate.base import hub
from sweepgate.base.files import path_of
from sweepgate.campaign.model import Checkpoint
from sweepgate.contracts.native import Array

PATTERN = "*stat*.json"  # openpi's norm_stats, OpenVLA's dataset_statistics, LeRobot's stats
MAX_FILES, MAX_BYTES = 8, 20_000_000
FIGURES = ("mean", "std", "min", "max", "q01", "q99")
SYNONYMS = {"actions": "action", "proprio": "state", "qpos": "state", "agent_pos": "state"}


@dataclass(frozen=True)
class Statistics:
    """Of one key."""

    name: str
    figures: Mapping[str, Array]
    source: str = ""

    @classmethod
    def of(cls, name: str, values: Array, source: str = "") -> "Statistics":
        measures = {"mean": np.mean, "std": np.std, "min": np.min, "max": np.max}
        return cls(name, {n: np.asarray(f(values, axis=0)) for n, f in measures.items()}, source)  # type: ignore[operator]

    @property
    def size(self) -> int:
        return len(next(iter(self.figures.values())))

    def scaling(self, kind: Literal["deviation", "range"] | str) -> tuple[Array, Array] | None:
        """The centre and the spread that a normalisation of that kind uses."""
        own = self.figures
        if kind == "deviation":
            return (own["mean"], own["std"]) if own.keys() >= {"mean", "std"} else None
        for low, high in ("q01", "q99"), ("min", "max"):
            if own.keys() >= {low, high}:
                return (own[high] + own[low]) / 2, (own[high] - own[low]) / 2
        return None

    @property
    def bounds(self) -> tuple[Array, Array]:
        """Within which nearly all the data lie."""
        if self.figures.keys() >= {"min", "max"}:
            return self.figures["min"], self.figures["max"]
        ranged, spread = self.scaling("range"), self.scaling("deviation")
        assert ranged or spread
        centre, half = ranged or (spread[0], 3 * spread[1])  # type: ignore[index]
        return centre - half, centre + half


def shipped_statistics(checkpoint: Checkpoint) -> list[Statistics]:
    """In the weights' folder, or beside their file. What cannot be read is passed over."""
    if not checkpoint.weights or checkpoint.weights.startswith(hub.SCHEME):
        return []
    path = path_of(checkpoint.weights, "weights")
    files = path.rglob(PATTERN) if path.is_dir() else path.parent.glob(PATTERN)
    return [each for file in sorted(islice(files, MAX_FILES)) for each in _read(file)]


def _read(file: Path) -> list[Statistics]:
    try:
        if file.stat().st_size > MAX_BYTES:
            return []
        return list(_found(json.loads(file.read_bytes()), "", file.name))
    except (OSError, ValueError, TypeError, RecursionError):
        return []


def _found(tree: Any, name: str, source: str) -> Iterator[Statistics]:
    if not isinstance(tree, dict):
        return
    figures = {n: np.ravel(tree[n]).astype(float) for n in FIGURES if isinstance(tree.get(n), list)}
    statistics = Statistics(name, figures, source)
    usable = len({len(each) for each in figures.values()}) == 1
    if usable and (statistics.scaling("range") or statistics.scaling("deviation")):
        if all(np.isfinite(each).all() for each in figures.values()):
            yield statistics
        return
    for key, value in tree.items():
        yield from _found(value, key, source)


def matching(known: Sequence[Statistics], key: str, size: int) -> Statistics | None:
    """Those of a key that is served. None if there are none, or several that differ."""

    def last(name: str) -> str:
        word = re.split(r"[./]", name)[-1]
        return SYNONYMS.get(word, word)

    exact = [each for each in known if each.name == key]
    fitting = [
        Statistics(each.name, {n: values[:size] for n, values in each.figures.items()}, each.source)
        for each in exact or known
        if last(each.name) == last(key)
        and each.size >= size
        and not np.any([values[size:] for values in each.figures.values()])  # padding
    ]
    distinct = {np.array(each.bounds).tobytes() for each in fitting}
    return fitting[0] if len(distinct) == 1 else None
