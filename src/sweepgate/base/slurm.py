"""Asking SLURM's commands."""

import os
import subprocess

QUERY_SECONDS = 60
# A user's defaults, such as SQUEUE_PARTITION, would hide jobs, which then count as gone.
FILTERS = ("SQUEUE_", "SCANCEL_", "SINFO_", "SACCT_")


def ask(*command: str) -> str | None:
    """What one of SLURM's commands prints; None if it fails."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(FILTERS)}
    try:
        return subprocess.run(
            command, env=env, capture_output=True, text=True, timeout=QUERY_SECONDS, check=True
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None


def queue_states(name: str) -> dict[str, str] | None:
    """Of every task of that name, in one query that needs no accounting; None without an answer."""
    answer = ask("squeue", "-ah", "--states=all", "--array", "-o%i %T", f"--name={name}")
    return None if answer is None else dict(line.split() for line in answer.splitlines())
