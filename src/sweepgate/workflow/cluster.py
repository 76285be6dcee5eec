"""The head process on a cluster: the checks before the first job, and what a retry gets.

Snakemake retries a job without asking why it failed. The executors in `slurm/` ask the supervisor.
"""

import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from sweepgate.base import slurm
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import write_text
from sweepgate.gates import DRAWING_JOB, FIDELITY_JOB
from sweepgate.sweep import jobs
from sweepgate.workflow import upstream
from sweepgate.workflow.job import RETRIES, failure_path, kind_of, leave_failure
from sweepgate.workflow.paths import check_for_cluster
from sweepgate.workflow.retries import Cause, LearnedNeeds, Note, cause_of
from sweepgate.workflow.slurm.executor import QueueingExecutor
from sweepgate.workflow.slurm.official import OfficialExecutor
from sweepgate.workflow.slurm.requests import minutes
from sweepgate.workflow.slurm.trials import check_jobs

GROWS = {Cause.TIME: ("runtime", "minutes"), Cause.MEMORY: ("mem_mb", "MB")}


def choose_executor() -> None:
    """While the Snakefile is read, since Snakemake makes its executor before `onstart`."""
    upstream.use_subclass("slurm", OfficialExecutor)


def prepare(workflow: Any, needs: list[LearnedNeeds], alone: bool) -> None:
    """Before the first job. Refuse what cannot be submitted."""
    if workflow.local_exec:
        return
    check_for_cluster(Path.cwd(), *upstream.paths_in_job_scripts(workflow))
    if isinstance(executor := upstream.executor_of(workflow), QueueingExecutor):
        if not shutil.which("sbatch"):
            raise SweepgateError(
                "there is no `sbatch` on PATH: run this on a SLURM cluster's login node, "
                "or use `--cores N` in place of the profile to run it on this machine"
            )
        supervisors = [Supervisor(each, executor.excluded_nodes, alone) for each in needs]
        executor.supervisor = Supervisors(supervisors)
        check_jobs(executor, (job for each in supervisors for job in _kinds_of_job(workflow, each)))
        for each in needs:
            write_text(each.run.folder / RETRIES, str(workflow.execution_settings.retries))


def _kinds_of_job(workflow: Any, supervisor: "Supervisor") -> Iterator[Any]:
    """Those too which do not exist until the gates before them have passed."""
    yield from upstream.planned_jobs(workflow, supervisor.owns)
    if any(map(supervisor.owns, workflow.dag.checkpoint_jobs)):
        run = supervisor.run
        wildcards = {"campaign": run.place, "run": run.id}
        for name in run.campaign.checkpoints or [DRAWING_JOB] * bool(run.campaign.diagnostics):
            yield from upstream.later_jobs(workflow, wildcards | {"name": name})
        later = upstream.later_jobs(workflow, wildcards)
        yield from (job for job in later if not job.name.endswith(FIDELITY_JOB))


class Supervisors:
    """Of all the benchmarks. Each passes over the jobs of the others."""

    def __init__(self, each: list["Supervisor"]) -> None:
        self._each = each

    def owns(self, job: Any) -> bool:
        return any(each.owns(job) for each in self._each)

    def command_of(self, executor: Any, job: Any, command: str) -> str:
        """Starting Snakemake in a job takes several times as long as starting the job."""
        direct = any(each.direct and each.owns(job) for each in self._each)
        return upstream.without_snakemake(executor, job, command) if direct else command

    def succeeded(self, info: Any) -> None:
        for each in self._each:
            each.succeeded(info)

    def failed(self, info: Any, message: str | None) -> None:
        for each in self._each:
            each.failed(info, message)


class Supervisor:
    def __init__(self, learned_needs: LearnedNeeds, excluded_nodes: set[str], alone: bool) -> None:
        self.run, self._learned_needs, self._excluded_nodes = (
            learned_needs.run,
            learned_needs,
            excluded_nodes,
        )
        # Only Snakemake can enter an environment, or heed the settings of a workflow around ours.
        self.direct = alone and not any(dict(self.run.campaign.software).values())

    def owns(self, job: Any) -> bool:
        return isinstance(job, upstream.ExampleJob) or kind_of(self.run, job) is not None

    def succeeded(self, info: Any) -> None:
        kind = kind_of(self.run, info.job)
        if kind and (note := self._note(info.job)) and note.cause == Cause.MEMORY:
            self._grow(info, kind, Cause.MEMORY)

    def failed(self, info: Any, message: str | None) -> None:
        if kind := kind_of(self.run, info.job):
            self._prepare_retry(info, kind, message)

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
            self._excluded_nodes.add(note.node)
            what += f"; its node, {note.node}, gets no more jobs"
        elif cause == Cause.FAULT:
            upstream.use_up_tries(job)
        if upstream.has_tries_left(job):
            print(f"sweepgate: trying {kind[0]} again: {what}", file=sys.stderr)
            for log in map(Path, job.log):  # Snakemake deletes it when the next try starts
                with suppress(OSError):
                    shutil.copy(log, log.with_suffix(f".try{job.attempt}.log"))
        elif not failure_path(self.run, kind[0]).exists():
            leave_failure(self.run, kind[0], what)

    def _note(self, job: Any) -> Note | None:
        notes = [Note.take(self.run, str(log)) for log in job.log]
        return next(filter(None, notes), None)

    def _grow(self, info: Any, kind: tuple[str, str | None], cause: Cause) -> str:
        resource, unit = GROWS[cause]
        job, limit = info.job, jobs.partition_limits(info.external_jobid).get(resource)
        if cause == Cause.TIME and (most := job.resources.get("max_runtime")):
            limit = min(int(most), limit or int(most))
        self._learned_needs.grow(*kind, resource, job.resources[resource], limit)
        upstream.renew_resources(job)
        amount = minutes(job.resources) if cause == Cause.TIME else job.resources[resource]
        return f"{amount:,} {unit}"
