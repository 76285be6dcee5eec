"""What became of a job: the ways in which it fails, and what SLURM says when it could not."""

from collections.abc import Mapping
from typing import Any

import psutil

from sweepgate.base.errors import SweepgateError
from sweepgate.base.slurm import ask
from sweepgate.rollout.fingerprint import node_name

ACTIVE = ("RUNNING", "COMPLETING", "CONFIGURING", "SUSPENDED")
UNFINISHED = (*ACTIVE, "PENDING", "REQUEUED", "REQUEUE_HOLD")


class NodeFailed(SweepgateError):
    """The simulator or the policy did not start here. It may on another try."""


class NodeRefused(NodeFailed):
    """The node does not match the fingerprint."""


class OwnGates(Exception):
    """All gates have to run on the checkpoint, in the job that was to sweep it."""


class OtherMachine(OwnGates):
    """The verdict is from an earlier run and from another kind of machine than this one."""


def job_state(attempt: Mapping[str, Any]) -> str | None:
    """Why the attempt is over, or None if it still runs (or nothing can tell)."""
    if attempt["job"]:
        state = slurm_state(attempt["job"])
        return None if state in (None, *ACTIVE) else f"SLURM job {attempt['job']} is {state}"
    gone = attempt["node"] == node_name() and not psutil.pid_exists(attempt["pid"])
    return "its process was killed" if gone else None


def slurm_state(job: str) -> str | None:
    return _about(job, "%T", "State")


def partition_limits(job: str) -> dict[str, int]:
    """`runtime` and `mem_mb`, where the job's partition limits them."""
    partition = _about(job, "%P", "Partition")
    answer = partition and ask("sinfo", "--noheader", "--exact", "-o%l %m", f"-p{partition}")
    rows = [line.split() for line in (answer or "").splitlines()]
    limits = {"mem_mb": max(int(memory) for _, memory in rows)} if rows else {}
    if rows and (minutes := to_minutes(rows[0][0])):
        limits["runtime"] = minutes
    return limits


def to_minutes(duration: str) -> int | None:
    """From SLURM's `[[days-]hours:]minutes:seconds`; None for `infinite`."""
    if ":" not in duration:
        return None
    days, hours, minutes, _ = [0, 0, *map(int, duration.replace("-", ":").split(":"))][-4:]
    return (days * 24 + hours) * 60 + minutes


def _about(job: str, code: str, field: str) -> str | None:
    """From the controller while it remembers the job, then from the accounting."""
    for command in (
        ["squeue", "--states=all", "--array", f"--format=%A %i {code}"],
        ["sacct", "--allocations", "-P", "--delimiter= ", f"--format=JobIDRaw,JobID,{field}"],
    ):
        # The last task of an array has the array's own number, which brings up all its tasks.
        for line in (ask(*command, "--noheader", f"--jobs={job}") or "").splitlines():
            if job in (words := line.split())[:2] and len(words) > 2:
                return words[2]
    return None
