"""The circuit breaker: a checkpoint whose first shards hold only errors gets no more of them."""

from pathlib import Path

import pyarrow as pa

from sweepgate.gates import BREAKER, verdicts
from sweepgate.gates.finding import Finding, fault
from sweepgate.run.run import Run
from sweepgate.sweep.store import origin_of, read_shards, shard_files

FIRST_SHARDS = 16  # once more than these have come back, the breaker has had its say
# One shard of errors may be one bad node.
MIN_ERROR_SHARDS = 2
MIN_ERRORS = 10


def tripped(run: Run, checkpoint: str) -> Finding | None:
    """Judge the checkpoint's first shards, and keep the finding for the tables."""
    if finding := finding_of(run, checkpoint):
        return finding
    files = shard_files(run, checkpoint)
    if len(files) > FIRST_SHARDS:
        return None
    shards = [shard for _, shard in read_shards(files, actions=False)]
    # Errors of an earlier run are being tried again, and their cause may be mended.
    current = [shard for shard in shards if origin_of(shard)["run"] == run.id]
    if (seen := judge_errors(current)) is None:
        return None
    headline = "The sweep's first episodes all ended in an error."
    next_step = "mend that error, and run the same command again"
    finding = fault(headline, seen, next_step, gate=BREAKER, checkpoint=checkpoint)
    verdicts.write_verdict(_path(run, checkpoint), [finding])
    return finding_of(run, checkpoint)


def finding_of(run: Run, checkpoint: str) -> Finding | None:
    findings = verdicts.stored(run, _path(run, checkpoint), checkpoint)
    return findings[0] if findings else None


def judge_errors(shards: list[pa.Table]) -> str | None:
    errors = [error for shard in shards for error in shard["error"].to_pylist()]
    if len(shards) < MIN_ERROR_SHARDS or len(errors) < MIN_ERRORS or None in errors:
        return None
    return (
        f"all {len(errors)} episodes of the first {len(shards)} shards ended in an error, so the "
        f"other shards were not run. The first: {errors[0]}"
    )


def _path(run: Run, checkpoint: str) -> Path:
    return run.folder / f"breaker-{checkpoint}.parquet"
