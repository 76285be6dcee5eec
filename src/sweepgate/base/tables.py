"""The schemas of the result tables, and their Parquet files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import atomic

FORMAT_VERSION = 1
VERSION_KEY = b"sweepgate.format_version"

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
    }
)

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


def write_table(path: Path, table: pa.Table, metadata: Mapping[str, str] | None = None) -> None:
    """Write atomically, with the format version and a checksum on every page."""
    stamped = table.replace_schema_metadata({VERSION_KEY: str(FORMAT_VERSION), **(metadata or {})})
    with atomic(path) as scratch:
        pq.write_table(stamped, scratch, compression="zstd", write_page_checksum=True)


def read_table(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    """Read a table that `write_table` wrote; a damaged one is an error that names the file."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            version = int((file.schema_arrow.metadata or {}).get(VERSION_KEY, 0))
            table = file.read(columns, use_threads=False)
    except (OSError, ValueError, pa.ArrowException) as error:
        raise SweepgateError(f"{path} cannot be read: {error}") from error
    if version != FORMAT_VERSION:
        raise SweepgateError(
            f"{path} has format version {version}, and this sweepgate reads {FORMAT_VERSION}"
        )
    return table
