"""The head process on a cluster: what Snakemake and its SLURM executors leave undone.

Snakemake retries a job without asking why it failed, and has no hook for that. So this takes the
place of a few of the executor's methods. tests/cluster runs each on a real SLURM.
"""

import asyncio
import os
import shutil
import sys
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from sweepgate.base import slurm
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import write_text
from sweepgate.run.run import Run
from sweepgate.sweep import jobs
from sweepgate.workflow.job import RETRIES, failure_path, kind_of, leave_failure
from sweepgate.workflow.paths import check_for_cluster
from sweepgate.workflow.retries import Cause, Ledger, Note, cause_of

EXECUTORS = ("slurm", "submitit")
# One query covers all jobs. The pause is a share of the age of the youngest, so that waiting adds
# at most that share to a job, and long jobs cost the controller two queries a minute.
PAUSE_SHARE = 0.1
PAUSE_SECONDS = (2, 30)
LOST_SECONDS = 60  # between looks for jobs that SLURM has dropped
REPLACED = (
    "run_jobs",
    "sleep",
    "check_active_jobs",
    "report_job_success",
    "report_job_error",
    "cancel",
)
GROWS = {Cause.TIME: ("runtime", "minutes"), Cause.MEMORY: ("mem_mb", "MB")}


def prepare(workflow: Any, run: Run, ledger: Ledger) -> None:
    """Before the first job. Refuse what cannot be submitted."""
    if workflow.local_exec:
        return
    check_for_cluster(Path.cwd(), Path(workflow.main_snakefile), workflow.sourcecache.cache_path)
    if workflow.executor_plugin.name in EXECUTORS:
        if not shutil.which("sbatch"):
            raise SweepgateError(
                "there is no `sbatch` on PATH: run this on a SLURM cluster's login node, "
                "or use `--cores N` in place of the profile to run it on this machine"
            )
        for name in [name for name in os.environ if name.startswith(slurm.FILTERS)]:
            del os.environ[name]  # for the official plugin's own queries
        write_text(run.folder / RETRIES, str(workflow.execution_settings.retries))
        Supervisor(workflow.scheduler._executor, run, ledger)


class Supervisor:
    def __init__(self, executor: Any, run: Run, ledger: Ledger) -> None:
        self._executor, self._run, self._ledger = executor, run, ledger
        self._submitted = self._looked = time.monotonic()
        self._lost: set[str] = set()
        self._own: dict[str, Any] = {}
        for name in REPLACED:
            self._own[name] = getattr(executor, name)
            setattr(executor, name, getattr(self, name))

    def run_jobs(self, ready: list[Any]) -> None:
        self._submitted = time.monotonic()
        self._own["run_jobs"](ready)

    async def sleep(self) -> None:
        """The official plugin's pauses grow by 10 s each time, and nothing can cut one short."""
        began, (least, most) = time.monotonic(), PAUSE_SECONDS
        while self._executor.wait:
            now = time.monotonic()
            if now - began >= min(max(least, PAUSE_SHARE * (now - self._submitted)), most):
                return
            await asyncio.sleep(0.2)

    def cancel(self) -> None:
        """The official plugin misses the jobs that it is just submitting, or asking about."""
        try:
            self._own["cancel"]()
        finally:
            slurm.ask("scancel", f"--name={self._executor.run_uuid}")

    async def check_active_jobs(self, active: list[Any]) -> AsyncIterator[Any]:
        """The official plugin waits for ever for a job that is preempted for good, or forgotten."""
        active = [info async for info in self._own["check_active_jobs"](active)]
        lost: set[str] = set()
        if active and time.monotonic() - self._looked > LOST_SECONDS:
            self._looked = time.monotonic()
            if (states := slurm.queue_states(self._executor.run_uuid)) is not None:
                ids = {info.external_jobid for info in active} - {None}
                ended = {job for job in ids if states.get(job) in (None, "PREEMPTED", "NODE_FAIL")}
                lost, self._lost = ended & self._lost, ended  # twice, since a requeue takes a while
        for info in active:
            if info.external_jobid not in lost:
                yield info
            elif all(Path(receipt).exists() for receipt in info.job.output):
                self.report_job_success(info)
            else:
                self.report_job_error(info, f"SLURM has dropped job {info.external_jobid}. ")

    def report_job_success(self, info: Any) -> None:
        kind = kind_of(self._run, info.job)
        if kind and (note := self._note(info.job)) and note.cause == Cause.MEMORY:
            self._grow(info, kind, Cause.MEMORY)
        self._own["report_job_success"](info)

    def report_job_error(self, info: Any, msg: str | None = None, **details: Any) -> None:
        if kind := kind_of(self._run, info.job):
            self._prepare_retry(info, kind, msg)
        self._own["report_job_error"](info, msg=msg, **details)

    def _prepare_retry(self, info: Any, kind: tuple[str, str | None], msg: str | None) -> None:
        job, note = info.job, self._note(info.job)
        state = info.external_jobid and jobs.slurm_state(info.external_jobid)
        if state in jobs.UNFINISHED:  # requeued since the executor looked: one copy is enough
            slurm.ask("scancel", info.external_jobid)
        cause = cause_of(state, note)
        what = f"SLURM job {info.external_jobid} is {state or 'gone'}"
        if not info.external_jobid:
            what = (msg or "sbatch failed").strip().splitlines()[0]
        if cause in GROWS:
            what += f", for lack of {cause}; the next try gets {self._grow(info, kind, cause)}"
        elif cause == Cause.NODE and note:
            self._executor._failed_nodes.add(note.node)
            what += f"; its node, {note.node}, gets no more jobs"
        elif cause == Cause.FAULT:
            job.attempt = job.restart_times + 1
        if job.attempt <= job.restart_times:
            print(f"sweepgate: trying {kind[0]} again: {what}", file=sys.stderr)
            for log in map(Path, job.log):  # Snakemake deletes it when the next try starts
                with suppress(OSError):
                    shutil.copy(log, log.with_suffix(f".try{job.attempt}.log"))
        elif not failure_path(self._run, kind[0]).exists():
            leave_failure(self._run, kind[0], what)

    def _note(self, job: Any) -> Note | None:
        notes = [Note.take(self._run, str(log)) for log in job.log]
        return next(filter(None, notes), None)

    def _grow(self, info: Any, kind: tuple[str, str | None], cause: Cause) -> str:
        resource, unit = GROWS[cause]
        limit = jobs.partition_limits(info.external_jobid).get(resource)
        job = info.job
        self._ledger.grow(*kind, resource, job.resources[resource], limit)
        job.attempt = job.attempt  # this has Snakemake ask for the resources anew
        return f"{job.resources[resource]:,} {unit}"
