"""The circuit breaker: a checkpoint whose first shards make no sense gets no more of them."""

import math
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa

from sweepgate.gates import BREAKER, verdicts
from sweepgate.gates.finding import Finding
from sweepgate.run.run import Run
from sweepgate.sweep.episodes import NOMINAL
from sweepgate.sweep.store import origin_of, read_shards, shard_files

FIRST_SHARDS = 16  # once more than these have come back, the breaker has had its say
# One shard of errors may be one bad node.
MIN_ERROR_SHARDS = 2
MIN_ERRORS = 10
FALSE_ALARM = 1e-4  # the chance of so many zeros at the lowest rate that the gates allow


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
    floors = verdicts.clearance(run, checkpoint).floors
    message = judge_errors(current) or judge_zeros(shards, floors)
    if message is None:
        return None
    finding = Finding("fail", message, "defect", gate=BREAKER, checkpoint=checkpoint)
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
        f"other shards were not run. Mend it and run the same command again: {errors[0]}"
    )


def judge_zeros(shards: list[pa.Table], floors: Mapping[str, float]) -> str | None:
    """`floors`: for each suite, the lowest plausible rate of success in a first subtask."""
    rows = [row for shard in shards for row in shard.to_pylist() if row["variant"] == NOMINAL]
    if any(row["outcome"] == "success" for row in rows):
        return None
    failed = {(row["suite"], row["sequence"]) for row in rows if row["outcome"] != "error"}
    chance = math.prod(1 - floors.get(suite, 0) for suite, _ in failed)
    if chance >= FALSE_ALARM:
        return None
    return (
        f"the first shards failed on all {len(failed)} sequences, which has a chance of "
        f"{chance:.0e} after what the gates saw, so the other shards were not run. Look for what "
        "differs on the sweep's nodes, then play them again with `sweepgate redo`"
    )


def _path(run: Run, checkpoint: str) -> Path:
    return run.folder / f"breaker-{checkpoint}.parquet"
