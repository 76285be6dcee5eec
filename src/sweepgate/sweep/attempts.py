"""Attempts that ended in an error. Each stays on record, in `errors/` beside the shards.

Playing an episode again until it does not fail selects: if lost episodes crash more often, the
attempts that stand hold too many successes. So the rollouts of a later attempt are `uncertain`,
unless the error came before the episode began, or the later attempt is the same episode again.
"""

import uuid
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from sweepgate.base import tables
from sweepgate.base.digests import digest_of
from sweepgate.gates import verdicts
from sweepgate.rollout.fingerprint import node_name
from sweepgate.rollout.record import unpack_chunks
from sweepgate.run.run import Run
from sweepgate.sweep.episodes import Episode, Row, episode_of, errored
from sweepgate.sweep.store import renamed, shard_folder

ATTEMPT = tables.ERRORS.append(pa.field("actions", pa.list_(pa.binary())))  # of each subtask


class Attempts:
    def __init__(self, run: Run, checkpoint: str) -> None:
        self._run, self._checkpoint = run, checkpoint
        self._folder = _folder(run, checkpoint)

    def account(self, episode: Episode, rows: list[Row]) -> list[Row]:
        """Put an error on record, and mark the rows with what earlier attempts mean for them."""
        files = self._folder.glob(f"{digest_of(episode)}.*.parquet")
        earlier = [row for file in files for row in tables.read_table(file).to_pylist()]
        selected = any(each["began"] and not self._repeats(each, rows) for each in earlier)
        began = rows[-1]["uncertain"]
        if errored(rows):
            more = {"run": self._run.id, "node": node_name(), "began": began or len(rows) > 1}
            attempt = rows[-1] | more | {"actions": [row["actions"] for row in rows]}
            path = self._folder / f"{digest_of(episode)}.{uuid.uuid4().hex[:8]}.parquet"
            tables.write_table(path, pa.Table.from_pylist([attempt], ATTEMPT))
        return [
            r | {"earlier_errors": len(earlier), "uncertain": selected or r["uncertain"]}
            for r in rows
        ]

    @cached_property
    def _repeatable(self) -> bool:
        return verdicts.clearance(self._run, self._checkpoint).repeats

    def _repeats(self, earlier: Row, rows: list[Row]) -> bool:
        """Whether the policy's seed fixes the episode, and it went the same way up to the error."""
        then, now = _actions(earlier["actions"]), _actions([row["actions"] for row in rows])
        return self._repeatable and np.array_equal(then, now[: len(then)])


def error_files(run: Run, checkpoint: str) -> list[Path]:
    return sorted(_folder(run, checkpoint).glob("*.parquet"))


def read_errors(run: Run, checkpoint: str, wanted: Collection[Episode]) -> pa.Table:
    files = error_files(run, checkpoint)
    rows = [
        row for file in files for row in tables.read_table(file, tables.ERRORS.names).to_pylist()
    ]
    rows = sorted(
        (r for r in rows if episode_of([r]) in wanted), key=lambda r: (episode_of([r]), r["run"])
    )
    return renamed(pa.Table.from_pylist(rows, tables.ERRORS), checkpoint)


def _folder(run: Run, checkpoint: str) -> Path:
    return shard_folder(run, checkpoint) / "errors"


def _actions(packed: list[bytes]) -> np.ndarray:
    chunks = [chunk.actions.ravel() for each in packed for chunk in unpack_chunks(each)]
    return np.concatenate(chunks) if chunks else np.empty(0)
