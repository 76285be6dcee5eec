"""The schemas of the result tables, and their Parquet files."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import atomic

FORMAT_VERSION = 4
READABLE = (1, 2, 3, 4)
ADDED_IN = {
    "earlier_errors": 2,
    "uncertain": 2,
    "return": 3,
}  # the format that gave the rollouts each
BENCHMARK = "benchmark"  # the first column of each table of a campaign, from format 4 on
VERSION_KEY = b"sweepgate.format_version"

TABLES = (
    *("gates", "rollouts", "errors", "jobs"),
    *("summary", "comparisons", "best", "calibration", "diagnoses"),
)

GATES = pa.schema(
    {
        "gate": pa.string(),
        "checkpoint": pa.string(),
        "task": pa.string(),
        "verdict": pa.string(),
        "kind": pa.string(),
        "message": pa.string(),
        "evidence": pa.string(),
        "rollouts": pa.int64(),
        "seconds": pa.float64(),
        "waiver": pa.string(),
        "tested_on": pa.string(),  # the checkpoint of its series from which it has the finding
        "headline": pa.string(),
        "seen": pa.string(),  # this and the next step make the message
        "next_step": pa.string(),
    }
)

ROLLOUTS = pa.schema(
    {
        "checkpoint": pa.string(),
        "seed": pa.int64(),
        "suite": pa.string(),
        "sequence": pa.int64(),
        "variant": pa.string(),
        "subtask": pa.int64(),
        "subtasks": pa.int64(),  # the length of the sequence
        "task": pa.string(),
        "instruction": pa.string(),
        "outcome": pa.string(),
        "steps": pa.int64(),
        "queries": pa.int64(),
        "start_digest": pa.string(),
        "trace_digest": pa.string(),
        "error": pa.string(),
        "seconds": pa.float64(),
        "stages": pa.list_(pa.string()),
        "reached": pa.list_(pa.bool_()),
        "due": pa.list_(pa.bool_()),  # the stages before it were reached
        "stopped_at": pa.string(),
        "coarse": pa.bool_(),
        "replaces": pa.string(),
        "old_task": pa.bool_(),
        "smoothness": pa.float64(),
        "jerk": pa.float64(),
        "earlier_errors": pa.int64(),  # attempts at its episode that ended in an error before this
        "uncertain": pa.bool_(),  # an error may have hidden another outcome than this row's
        "return": pa.float64(),  # the sum of its rewards, where the simulator gives any
    }
)

# Every attempt that ended in an error, whatever became of its episode later.
ERRORS = pa.schema(
    {
        **{name: ROLLOUTS.field(name).type for name in ROLLOUTS.names[:5]},
        "run": pa.string(),
        "node": pa.string(),
        "subtask": pa.int64(),
        "steps": pa.int64(),
        "error": pa.string(),
        "began": pa.bool_(),  # the policy had been given the episode
    }
)
NOTES = "notes"  # the last column of a table of figures: how they are not the official protocol's

SUMMARY = pa.schema(
    {
        "checkpoint": pa.string(),
        "suite": pa.string(),
        "task": pa.string(),
        "variant": pa.string(),
        "metric": pa.string(),
        "value": pa.float64(),
        "low": pa.float64(),
        "high": pa.float64(),
        "n": pa.int64(),
    }
)

DIAGNOSES = pa.schema(
    {
        "checkpoint": pa.string(),
        "suite": pa.string(),
        "task": pa.string(),
        "aspect": pa.string(),
        "diagnosis": pa.string(),
        "message": pa.string(),
        "value": pa.float64(),
        "low": pa.float64(),
        "high": pa.float64(),
        "n": pa.int64(),
        "threshold": pa.float64(),  # the whole interval lies beyond it
        "evidence": pa.string(),
    }
)


def labelled(table: pa.Table, label: str) -> pa.Table:
    return table.add_column(0, BENCHMARK, pa.repeat(pa.scalar(label, pa.string()), len(table)))


def write_table(path: Path, table: pa.Table, metadata: Mapping[str, str] | None = None) -> None:
    with table_writer(path, table.schema, metadata) as write:
        write(table)


@contextmanager
def table_writer(
    path: Path, schema: pa.Schema, metadata: Mapping[str, str] | None = None
) -> Iterator[Callable[[pa.Table], None]]:
    """Write part by part, atomically, with the format version and a checksum on every page."""
    stamped = schema.with_metadata({VERSION_KEY.decode(): str(FORMAT_VERSION), **(metadata or {})})
    with (
        atomic(path) as scratch,
        pq.ParquetWriter(scratch, stamped, compression="zstd", write_page_checksum=True) as writer,
    ):
        yield writer.write_table


def read_table(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    """Read a table that `write_table` wrote; a damaged one is an error that names the file.

    Of `columns`, one that its format lacks is null.
    """
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            schema = file.schema_arrow
            version, names = int((schema.metadata or {}).get(VERSION_KEY, 0)), schema.names
            known = [name for name in columns or names if name in names]
            table = file.read(None if known == names else known, use_threads=False)
    except (OSError, ValueError, pa.ArrowException) as error:
        raise SweepgateError(f"{path} cannot be read: {error}") from error
    if version not in READABLE:
        raise SweepgateError(
            f"{path} has format version {version}, and this sweepgate reads 1 to {FORMAT_VERSION}"
        )
    if columns is None or len(known) == len(columns):
        return table
    for name in (name for name in columns if version < ADDED_IN.get(name, 0)):
        table = table.append_column(name, pa.nulls(len(table), ROLLOUTS.field(name).type))
    if missing := set(columns) - set(table.column_names):
        raise SweepgateError(f"{path} lacks the columns {', '.join(sorted(missing))}")
    return table.select(columns)
