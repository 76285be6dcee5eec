"""Finished shards, `shards/<checkpoint>/<key>/<shard><label>.parquet`, written atomically."""

import json
import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from random import Random
from typing import Any

import pyarrow as pa

from sweepgate.base import tables
from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.base import Subtask
from sweepgate.gates import verdicts
from sweepgate.gates.clearance import Clearance
from sweepgate.rollout.record import Rollout, unpack_chunks
from sweepgate.run.run import Run
from sweepgate.sweep.episodes import NOMINAL, Episode, Row

logger = logging.getLogger(__name__)

SHARD = tables.ROLLOUTS.append(pa.field("actions", pa.binary()))
ORIGIN_KEY = "sweepgate.origin"
SAMPLE = 500  # rollouts whose actions are looked at: enough to show what strikes one in thirty


@dataclass(frozen=True)
class Stored:
    """Where an episode's rows are."""

    path: Path
    rows: range
    error: bool


@dataclass(frozen=True)
class Collected:
    """Each wanted episode that the shards hold, exactly once."""

    rollouts: pa.Table
    episodes: dict[Episode, Stored]
    origins: dict[Path, dict[str, Any]]  # of the files that were used

    @classmethod
    def empty(cls) -> "Collected":
        return cls(tables.ROLLOUTS.empty_table(), {}, {})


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
    for path in sorted(shard_folder(run, checkpoint).glob("*.parquet")):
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
    schema = SHARD if actions else tables.ROLLOUTS
    for path in paths:
        try:
            shard = tables.read_table(path, schema.names)
            origin_of(shard)
        except (SweepgateError, KeyError, ValueError) as error:
            logger.warning("Ignoring the damaged shard %s: %s", path, error)
        else:
            yield path, shard


def episodes_in(path: Path, shard: pa.Table) -> Iterator[tuple[Episode, Stored]]:
    """The whole episodes: each subtask once, up to the last or one that did not succeed."""
    keys = zip(*(shard[field].to_pylist() for field in Episode._fields), strict=True)
    subtask, length, outcome = (shard[c].to_pylist() for c in ("subtask", "subtasks", "outcome"))
    end = 0
    for key, group in groupby(keys):
        start, end = end, end + len(list(group))
        ended = outcome[end - 1] != "success" or end - start == length[start]
        if ended and subtask[start:end] == list(range(end - start)):
            yield Episode(*key), Stored(path, range(start, end), outcome[end - 1] == "error")


def finished_episodes(paths: Iterable[Path]) -> set[Episode]:
    """Those with a result, from files that are sound to the last page. An error is no result."""
    return {
        episode
        for path, shard in read_shards(paths, actions=True)
        for episode, stored in episodes_in(path, shard)
        if not stored.error
    }


def sample(collected: Collected) -> list[Rollout]:
    """Nominal rollouts with their actions, from files spread over the sweep."""
    by_file: dict[Path, list[int]] = {}
    for episode, stored in collected.episodes.items():
        if episode.variant == NOMINAL and not stored.error:
            by_file.setdefault(stored.path, []).extend(stored.rows)
    rows: list[Row] = []
    for path in Random(0).sample(list(by_file), len(by_file)):
        if len(rows) < SAMPLE:
            rows += tables.read_table(path).take(by_file[path][:SAMPLE]).to_pylist()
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


def collect(paths: Iterable[Path], wanted: Iterable[Episode], checkpoint: str) -> Collected:
    """The wanted episodes, in their order, under the name that their checkpoint has now.

    Two files hold one episode when an error was tried again, or when a job outlived the run that
    started it. The first result stands, whatever its outcome; failing that, the latest error.
    """
    shards = sorted(read_shards(paths, actions=False), key=lambda item: origin_of(item[1])["run"])
    found: dict[Episode, Stored] = {}
    offsets, offset = {}, 0
    for path, shard in shards:
        offsets[path], offset = offset, offset + len(shard)
        for episode, stored in episodes_in(path, shard):
            if episode not in found or found[episode].error:
                found[episode] = stored
    episodes = {episode: found[episode] for episode in wanted if episode in found}
    rows = [offsets[stored.path] + row for stored in episodes.values() for row in stored.rows]
    everything = pa.concat_tables([tables.ROLLOUTS.empty_table(), *(shard for _, shard in shards)])
    used = {stored.path for stored in episodes.values()}
    taken = everything.take(pa.array(rows, pa.int64()))
    return Collected(
        renamed(taken, checkpoint),
        episodes,
        {path: origin_of(shard) for path, shard in shards if path in used},
    )
