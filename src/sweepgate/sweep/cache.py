"""A checkpoint's many shards, read once: by the round that follows them, and not again for the
tables or by a later run, for as long as no file of them is touched."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from sweepgate.base import tables
from sweepgate.base.digests import digest_of
from sweepgate.base.errors import SweepgateError
from sweepgate.base.recording.sweepgate_recorder import signature
from sweepgate.run.run import Run
from sweepgate.sweep import store
from sweepgate.sweep.order import Planned

FOLDER = ".collected"
WORTH_KEEPING = 8  # files
FIELDS = ("file", "first", "length", "error")  # of `Found`, kept as columns beside the rollouts
NOTE = "sweepgate.collected"


def collect_planned(run: Run, name: str, planned: Planned) -> store.Collected:
    files = store.shard_files(run, name)
    if len(files) < WORTH_KEEPING:
        return store.collect(files, planned, name)
    path = run.results / FOLDER / f"{name}.parquet"
    key = digest_of(name, planned.digest, [(file.name, signature(str(file))) for file in files])
    with suppress(SweepgateError):
        table = tables.read_table(path)
        if (note := json.loads(table.schema.metadata[NOTE.encode()]))["key"] == key:
            return _restored(table, note, planned, files[0].parent)
    collected = store.collect(files, planned, name)
    if run.folder.exists():  # a dry run writes nothing
        with suppress(OSError):
            _keep(collected, path, key)
    return collected


def _keep(collected: store.Collected, path: Path, key: str) -> None:
    found, table = collected.episodes, collected.rollouts
    have = found.file >= 0
    for field in FIELDS:
        values = np.repeat(getattr(found, field)[have], found.length[have])
        table = table.append_column(f"_{field}", pa.array(values))
    origins = {file.name: origin for file, origin in collected.origins.items()}
    note = {"key": key, "files": [file.name for file in found.paths], "origins": origins}
    tables.write_table(path, table, {NOTE: json.dumps(note)})


def _restored(table: pa.Table, note: dict, planned: Planned, folder: Path) -> store.Collected:
    found = store.Found(planned, [folder / name for name in note["files"]])
    places = planned.places(table)
    for field in FIELDS:
        getattr(found, field)[places] = table[f"_{field}"].to_numpy()
    rollouts = table.select(tables.ROLLOUTS.names).replace_schema_metadata()
    origins = {folder / name: origin for name, origin in note["origins"].items()}
    return store.Collected(rollouts, found, origins)
