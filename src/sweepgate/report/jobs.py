"""`jobs.parquet`: where the sweep's time went, and the setting that would save most of it."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sweepgate.base.stopwatch import DRAWING, LOADING, MODEL, PARTS, SIMULATING
from sweepgate.benchmarks.renderers import in_software
from sweepgate.campaign.model import SweepSettings
from sweepgate.sweep.store import Collected

JOBS = pa.schema(
    {
        "checkpoint": pa.string(),
        "shard": pa.string(),
        "run": pa.string(),
        "node": pa.string(),
        "gpu": pa.string(),
        "renderer": pa.string(),
        "simulators": pa.int64(),
        "batched": pa.bool_(),
        "seconds": pa.float64(),  # summed over its simulators
        **{part: pa.float64() for part in PARTS},  # shares of that
    }
)
WORTH_SAYING = 0.2  # of the time, that a setting would save
MOST_CORES = 8  # that are advised: a GPU node seldom has more for each GPU
MODEL_IN_USE = 0.1  # of the time; below that, a job without a GPU has no model to keep busy


def jobs_of(swept: Mapping[str, Collected]) -> pa.Table:
    rows = []
    for name, collected in swept.items():
        for path, origin in collected.origins.items():
            if total := sum((seconds := origin.get("seconds", {})).values()):
                shares = {part: seconds.get(part, 0) / total for part in PARTS}
                own = {"checkpoint": name, "shard": path.name.partition(".")[0], "seconds": total}
                rows.append(origin | own | shares)
    return pa.Table.from_pylist(rows, JOBS)


def time_spent(jobs: pa.Table, sweep: SweepSettings) -> dict[str, Any]:
    """The shares of all jobs together, and the advice, if there is any."""
    total = pc.sum(jobs["seconds"]).as_py()
    shares = {p: pc.sum(pc.multiply(jobs[p], jobs["seconds"])).as_py() / total for p in PARTS}
    latest = max(jobs.to_pylist(), key=lambda job: (job["run"], job["seconds"]))
    saved, advice = max(_savings(shares, latest, sweep), default=(0, None))
    return {"shares": shares, "advice": advice if saved >= WORTH_SAYING else None}


def _savings(
    shares: Mapping[str, float], job: Mapping[str, Any], sweep: SweepSettings
) -> Iterator[tuple[float, str]]:
    """Each setting, with the most that it could save."""
    count, model, playing = job["simulators"], shares[MODEL], 1 - shares[LOADING]
    if sweep.shard_size:
        yield shares[LOADING], "raise or remove `sweep.shard_size`, so that jobs start less often"
    if in_software(job["renderer"]):
        asking = "" if sweep.gpus else ", and set `sweep.gpus: 1`"
        yield shares[DRAWING], f"draw on a GPU: run on a machine with NVIDIA's drivers{asking}"
    if not sweep.fast:
        yield (shares[SIMULATING] + shares[DRAWING]) / 2, "remove `sweep.fast: false`"
    if count * model < playing and sweep.gpus and (job["gpu"] or model >= MODEL_IN_USE):
        cores = min(math.ceil(playing / max(model, 1e-9)), MOST_CORES)
        saved = playing * (1 - max(count / cores, count * model / playing))
        yield saved, f"set `sweep.cores: {cores}`, so that simulators step while the model answers"
    if not job["batched"]:
        yield model / 2, "set `sweep.cores` to 4 or more, with a policy that has `act_batch`"
    else:
        yield model / 2, "raise `sweep.cores`, so that the model gets larger batches"
