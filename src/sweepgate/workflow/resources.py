"""What each kind of job asks of the cluster at first.

Under `--sdm`, Snakemake starts in every cluster job and loads this, so it imports nothing heavy.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sweepgate.gates import FIDELITY_GATES, FIDELITY_JOB

BASE_MEM_MB = 4000
SIMULATOR_MEM_MB = 4000  # twice what a LIBERO worker takes
CPU_JOB_MEM_MB = BASE_MEM_MB + SIMULATOR_MEM_MB
CPU_MINUTES = 30  # of the aggregation, and of each fidelity gate


@dataclass(frozen=True)
class Needs:
    """The fields are Snakemake's names."""

    mem_mb: int
    runtime: int  # minutes
    threads: int = 1
    gpu: int = 0


def cpu_needs(job: str) -> Needs:
    parts = len(FIDELITY_GATES) if job == FIDELITY_JOB else 1
    return Needs(CPU_JOB_MEM_MB, CPU_MINUTES * parts)


def sweep_needs(sweep: Mapping[str, Any]) -> Needs:
    mem_mb = sweep["mem_mb"] or BASE_MEM_MB + SIMULATOR_MEM_MB * sweep["cores"]
    return Needs(mem_mb, sweep["runtime"], sweep["cores"], sweep["gpus"])


def saved_campaign(run_folder: str) -> Any:
    return json.loads(Path(run_folder, "run.json").read_bytes())["campaign"]


def saved_needs(run_folder: str, job: str, checkpoint: str | None) -> Needs:
    """Inside a job, where only its cores and GPUs still matter."""
    if checkpoint is None:
        return cpu_needs(job)
    return sweep_needs(saved_campaign(run_folder)["sweep"])
