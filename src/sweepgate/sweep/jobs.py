"""What became of a shard's job, when it could not say so itself."""

import subprocess
from collections.abc import Mapping
from typing import Any

import psutil

from sweepgate.rollout.fingerprint import node_name

QUERY_SECONDS = 20
ACTIVE = ("RUNNING", "COMPLETING", "CONFIGURING")


def job_state(attempt: Mapping[str, Any]) -> str | None:
    """Why the attempt is over, or None if it still runs (or nothing can tell)."""
    if attempt["job"]:
        state = slurm_state(attempt["job"])
        return None if state in (None, *ACTIVE) else f"SLURM job {attempt['job']} is {state}"
    gone = attempt["node"] == node_name() and not psutil.pid_exists(attempt["pid"])
    return "its process was killed" if gone else None


def slurm_state(job: str) -> str | None:
    """From the controller while it remembers the job, then from the accounting."""
    for command in (
        ["squeue", "--noheader", "--states=all", "--format=%T", f"--jobs={job}"],
        ["sacct", "--noheader", "--allocations", "--parsable2", "--format=State", f"--jobs={job}"],
    ):
        try:
            answer = subprocess.run(command, capture_output=True, text=True, timeout=QUERY_SECONDS)
        except (OSError, subprocess.TimeoutExpired):
            continue
        if words := answer.stdout.split():
            return words[0]
    return None
