"""Finished shards, `shards/<checkpoint>/<key>/<shard><label>.parquet`, written atomically."""

import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweepgate.base import tables
from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.base import Subtask
from sweepgate.contracts.native import Array
from sweepgate.gates import verdicts
from sweepgate.gates.clearance import Clearance
from sweepgate.rollout.record import Rollout, unpack_chunks
from sweepgate.run.run import Run
from sweepgate.sweep.episodes import NOMINAL, Episode, Row
from sweepgate.sweep.order import Episodes

logger = logging.getLogger(__name__)

SHARD = tables.ROLLOUTS.append(pa.field("actions", pa.binary()))
ORIGIN_KEY = "sweepgate.origin"
SAMPLED = ["task", "instruction", "outcome", "steps", "actions"]
SAMPLE = 500  # rollouts whose actions are looked at: enough to show what strikes one in thirty


@dataclass(frozen=True)
class Stored:
    """Where an episode's rows are."""

    path: Path
    rows: range
    error: bool


class Found(Mapping[Episode, Stored]):
    """Where each wanted episode is, as arrays by its place: a sweep has millions.

    Attributes:
        file: Its number in `paths`; -1 if it is missing.
        first, length: Its rows in that file.
        error: It ended in one.
    """

    def __init__(self, wanted: Episodes, paths: Sequence[Path] = ()) -> None:
        self.wanted, self.paths = wanted, paths
        self.file = np.full(len(wanted), -1, np.int32)
        self.first, self.length = np.zeros((2, len(wanted)), np.int32)
        self.error = np.zeros(len(wanted), bool)

    def __len__(self) -> int:
        return int((self.file >= 0).sum())

    def __iter__(self) -> Iterator[Episode]:
        return (self.wanted.all[place] for place in np.flatnonzero(self.file >= 0))

    def __getitem__(self, episode: Episode) -> Stored:
        if self.file[place := self.wanted.place_of[episode]] < 0:
            raise KeyError(episode)
        rows = range(self.first[place], self.first[place] + self.length[place])
        return Stored(self.paths[self.file[place]], rows, bool(self.error[place]))


@dataclass(frozen=True)
class Collected:
    """Each wanted episode that the shards hold, exactly once."""

    rollouts: pa.Table
    episodes: Found
    origins: dict[Path, dict[str, Any]]  # of the files that were used

    @classmethod
    def empty(cls) -> "Collected":
        return cls(tables.ROLLOUTS.empty_table(), Found(Episodes([])), {})


def shard_folder(run: Run, checkpoint: str) -> Path:
    keys = run.keys.checkpoints[checkpoint]
    return run.results / "shards" / keys.filed_as / keys.episodes


def label_of(clearance: Clearance) -> str:
    """How its episodes are played. A score never mixes two ways."""
    renderer = re.sub(r"\W+", "-", clearance.machine.renderer or "").strip("-")
    return "".join(f".{word}" for word in (renderer, "isolated" * clearance.isolate) if word)


def shard_path(run: Run, checkpoint: str, shard: str, label: str) -> Path:
    return shard_folder(run, checkpoint) / f"{shard}{label}.parquet"


def shard_files(run: Run, checkpoint: str) -> list[Path]:
    """Those of one label: the gates', or else for a checkpoint that is gone, the one with most."""
    by_label: dict[str, list[Path]] = {}
    for path in sorted(shard_folder(run, checkpoint).glob("*.parquet"), key=str):
        by_label.setdefault("".join(path.suffixes[:-1]), []).append(path)
    clearance = verdicts.clearance(run, checkpoint)
    own = by_label.get(label_of(clearance), [])
    if checkpoint in run.gone and not (own and clearance.machine.run):
        return max(by_label.values(), key=len, default=[])
    return own


def write_shard(path: Path, episodes: Iterable[list[Row]], origin: dict[str, Any]) -> None:
    table = pa.Table.from_pylist([row for rows in episodes for row in rows], SHARD)
    tables.write_table(path, table, {ORIGIN_KEY: json.dumps(origin)})


def origin_of(shard: pa.Table) -> dict[str, Any]:
    origin: dict[str, Any] = json.loads(shard.schema.metadata[ORIGIN_KEY.encode()])
    return origin


def read_shards(paths: Iterable[Path], actions: bool) -> Iterator[tuple[Path, pa.Table]]:
    """A damaged file is passed over, so that its episodes count as missing."""
    names = (SHARD if actions else tables.ROLLOUTS).names
    for path in paths:
        try:
            shard = tables.read_table(path, names)
            origin_of(shard)
        except (SweepgateError, KeyError, ValueError) as error:
            logger.warning("Ignoring the damaged shard %s: %s", path, error)
        else:
            yield path, shard


def sample(collected: Collected) -> list[Rollout]:
    """Nominal rollouts with their actions, from files spread over the sweep."""
    found, rows = collected.episodes, list[Row]()
    used = np.unique(found.file[found.file >= 0]).tolist()
    for file in Random(0).sample(used, len(used)):
        if len(rows) >= SAMPLE:
            break
        places = np.flatnonzero((found.file == file) & ~found.error)
        nominal = [place for place in places if found.wanted.all[place].variant == NOMINAL]
        own = _ranges(found.first[nominal], found.length[nominal])[:SAMPLE]
        rows += tables.read_table(found.paths[file], SAMPLED).take(own).to_pylist()
    return [
        Rollout(
            Subtask(row["task"], row["instruction"]),
            row["outcome"],
            row["steps"],
            tuple(unpack_chunks(row["actions"])),
        )
        for row in rows
    ]


def renamed(table: pa.Table, checkpoint: str) -> pa.Table:
    return table.set_column(0, "checkpoint", pa.repeat(pa.scalar(checkpoint), len(table)))


def collect(
    paths: Iterable[Path], wanted: Episodes, checkpoint: str, actions: bool = False
) -> Collected:
    """The wanted episodes, in their order, under the name that their checkpoint has now.

    Two files hold one episode when an error was tried again, or when a job outlived the run that
    started it. The first result stands, whatever its outcome; failing that, the latest error.
    """
    schema = SHARD if actions else tables.ROLLOUTS
    names = schema.names
    # The actions are read in any case, since a file counts only if it is sound to its last page.
    shards = sorted(
        ((path, origin_of(shard), shard.select(names)) for path, shard in read_shards(paths, True)),
        key=lambda each: each[1]["run"],
    )
    found = Found(wanted, [path for path, _, _ in shards])
    everything = pa.concat_tables([schema.empty_table(), *(s for _, _, s in shards)])
    if not len(everything):
        return Collected(everything, found, {})
    everything, sizes = everything.combine_chunks(), [len(shard) for _, _, shard in shards]
    files, places = np.repeat(np.arange(len(sizes)), sizes), wanted.places(everything)
    first, length = _whole_episodes(everything, files, places)
    error = pc.equal(everything["outcome"], "error").to_numpy()[first + length - 1]
    preferred = np.lexsort((np.where(error, -first, first), error))
    own, chosen = np.unique(places[first][preferred], return_index=True)
    first, length, error = (each[preferred[chosen]] for each in (first, length, error))
    found.file[own], found.length[own], found.error[own] = files[first], length, error
    found.first[own] = first - np.cumsum([0, *sizes])[files[first]]
    return Collected(
        renamed(everything.take(_ranges(first, length)), checkpoint),
        found,
        dict(shards[file][:2] for file in np.unique(files[first])),
    )


def _whole_episodes(rows: pa.Table, files: Array, places: Array) -> tuple[Array, Array]:
    """The first row and the length of each that is wanted, and has each subtask once, up to the
    last or to one that did not succeed."""
    subtask, subtasks = (rows[column].to_numpy() for column in ("subtask", "subtasks"))
    first = np.flatnonzero(np.append(True, (np.diff(places) != 0) | (np.diff(files) != 0)))
    length = np.diff(first, append=len(rows))
    counted = np.logical_and.reduceat(subtask == _ranges(0 * first, length), first)
    goes_on = pc.equal(rows["outcome"], "success").to_numpy()[first + length - 1]
    whole = counted & (~goes_on | (length == subtasks[first])) & (places[first] >= 0)
    return first[whole], length[whole]


def _ranges(first: Array, length: Array) -> Array:
    """All the numbers of these ranges, end to end."""
    ends = np.cumsum(length)
    return np.asarray(np.repeat(first - ends + length, length) + np.arange(length.sum()))
