"""A job's own process: `python -m sweepgate.workflow.job RECEIPT LOG THREADS GPUS ATTEMPT`.

Its receipt's path says which it is. It imports nothing of Snakemake, and only what its rule needs.
"""

import logging
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from sweepgate.base.errors import Killed, SweepgateError, describe
from sweepgate.base.files import write_text
from sweepgate.base.secrets import open_log
from sweepgate.gates import DRAWING_JOB, FIDELITY_JOB, registry, verdicts
from sweepgate.gates.running import gate_checkpoint, raise_if_killed, run_campaign_gates
from sweepgate.rollout.fingerprint import node_name
from sweepgate.run.run import RUNS, Run
from sweepgate.sweep.jobs import NodeFailed, NodeRefused
from sweepgate.sweep.shard import run_shard
from sweepgate.workflow.machines import own_gpus
from sweepgate.workflow.retries import Cause, Note

RECEIPTS = "receipts"  # in the run's folder: a file or a folder for each rule
RETRIES = "retries"  # in the run's folder, on a cluster: how often the head tries a job again


def main(receipt: str, log: str, threads: str, gpus: str, attempt: str) -> None:
    """Send all output, native libraries' too, to the log, and leave a failure's cause."""
    with open_log(Path(log), wait=False) as file:
        for stream in sys.stdout, sys.stderr:
            os.dup2(file.fileno(), stream.fileno())
    logging.basicConfig(format="%(asctime)s %(message)s", force=True)
    logging.getLogger("sweepgate").setLevel(logging.INFO)
    results, _, inside = receipt.partition(f"/{RUNS}/")
    number, _, *job = inside.split("/")
    run = Run.load(Path(results, RUNS, number))
    retries = run.folder / RETRIES
    last = not retries.exists() or int(attempt) > int(retries.read_text())
    Note(node_name()).write(run, log)
    try:
        with own_gpus(run, int(gpus)):
            _work(run, int(threads), last, *job)
    except Exception as error:
        Note(node_name(), cause := _cause(error)).write(run, log)
        # After a last kill, its results hold that as an error, and the next run asks for more.
        if not (cause == Cause.MEMORY and last):
            if cause == Cause.FAULT or last:
                leave_failure(run, rule_of(receipt), f"{describe(error)} (see {log})")
            if isinstance(error, SweepgateError):
                sys.exit(str(error))
            raise
    else:
        Note.take(run, log)
    write_text(Path(receipt), "")


def _work(run: Run, threads: int, last: bool, rule: str, name: str = "", shard: str = "") -> None:
    if rule == "aggregate":
        from sweepgate.report.aggregate import aggregate

        aggregate(run)
    elif rule == "shard":
        if kills := run_shard(run, name, shard, threads, last, psutil.Process().create_time()):
            raise Killed(f"the job seems to lack memory: {kills[0]}")
    elif rule == FIDELITY_JOB:
        raise_if_killed(run_campaign_gates(run, registry.FIDELITY))
    elif name == DRAWING_JOB:
        raise_if_killed(run_campaign_gates(run, verdicts.drawing_gates(run)))
    else:
        raise_if_killed(gate_checkpoint(run, name, threads))


def rule_of(receipt: str) -> str:
    """The rule's own name, which a workflow that uses it as a module may have changed."""
    return receipt.partition(f"/{RUNS}/")[2].split("/")[2]


def kind_of(run: Run, job: Any) -> tuple[str, str | None] | None:
    """The job's rule, and its checkpoint if it has one. None if it is not of this run."""
    if job.is_group() or (job.wildcards.get("campaign"), job.wildcards.get("run")) != (
        run.place,
        run.id,
    ):
        return None
    return rule_of(str(job.output[0])), job.wildcards.get("name")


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


if __name__ == "__main__":
    main(*sys.argv[1:])
