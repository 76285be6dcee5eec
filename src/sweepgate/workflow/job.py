"""What every job's script does round its one call."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sweepgate.base.errors import Killed, SweepgateError, describe
from sweepgate.base.files import write_text
from sweepgate.base.secrets import open_log
from sweepgate.rollout.fingerprint import node_name
from sweepgate.run.run import RESULTS, RUNS, Run
from sweepgate.sweep.jobs import NodeFailed, NodeRefused
from sweepgate.workflow.machines import own_gpus
from sweepgate.workflow.retries import Cause, Note

RECEIPTS = "receipts"  # in the run's folder: a file or a folder for each rule
RETRIES = "retries"  # in the run's folder, on a cluster: how often the head tries a job again


@contextmanager
def job(snakemake: Any) -> Iterator[Run]:
    """Send all output, native libraries' too, to the job's log, and leave a failure's cause."""
    log = snakemake.log[0]
    with open_log(Path(log), wait=False) as file:
        for stream in sys.stdout, sys.stderr:
            os.dup2(file.fileno(), stream.fileno())
    logging.basicConfig(format="%(asctime)s %(message)s", force=True)
    logging.getLogger("sweepgate").setLevel(logging.INFO)
    run = Run.load(RESULTS / snakemake.wildcards.campaign / RUNS / snakemake.wildcards.run)
    Note(node_name()).write(run, log)
    try:
        with own_gpus(run, snakemake.resources.get("gpu", 0)):
            yield run
    except Exception as error:
        cause, last = _cause(error), is_last_try(run, snakemake)
        Note(node_name(), cause).write(run, log)
        if cause == Cause.MEMORY and last:
            return  # its results hold the kill as an error, and the next run asks for more
        if cause == Cause.FAULT or last:
            leave_failure(run, rule_of(snakemake.output[0]), f"{describe(error)} (see {log})")
        if isinstance(error, SweepgateError):
            sys.exit(str(error))
        raise
    Note.take(run, log)


def rule_of(receipt: str) -> str:
    """The rule's own name, which a workflow that uses it as a module may have changed."""
    return receipt.partition(f"/{RUNS}/")[2].split("/")[2]


def kind_of(run: Run, job: Any) -> tuple[str, str | None] | None:
    """The job's rule or group, and its checkpoint if it has one. None if it is not of this run."""
    first = next(iter(job)) if job.is_group() else job
    if first.wildcards.get("run") != run.id:
        return None
    if job.is_group():
        return job.groupid, None
    return rule_of(str(job.output[0])), job.wildcards.get("name")


def is_last_try(run: Run, snakemake: Any) -> bool:
    path = run.folder / RETRIES
    return not path.exists() or snakemake.resources.get("attempt", 1) > int(path.read_text())


def leave_failure(run: Run, rule: str, text: str) -> None:
    """For the last words of the run."""
    with suppress(OSError):
        write_text(failure_path(run, rule), f"{rule} failed: {text}")


def failure_path(run: Run, rule: str) -> Path:
    return run.folder / f"{rule}.failure"


def _cause(error: Exception) -> Cause:
    match error:
        case Killed():
            return Cause.MEMORY
        case NodeRefused():
            return Cause.NODE
        case SweepgateError() if not isinstance(error, NodeFailed):
            return Cause.FAULT
    return Cause.OTHER
