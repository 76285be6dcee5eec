"""The executor that `executor: slurm` gets in a campaign: the official plugin's, mended."""

import shlex
import time
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

from snakemake_executor_plugin_slurm import Executor
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo

from sweepgate.base import slurm
from sweepgate.workflow import upstream
from sweepgate.workflow.slurm import requests
from sweepgate.workflow.slurm.executor import QueueingExecutor, Waiting, name_of

LOST_SECONDS = 60  # between looks for jobs that SLURM has dropped
NO_LOG = Path("/dev/null")


class OfficialExecutor(QueueingExecutor, Executor):
    def __post_init__(self) -> None:
        super().__post_init__()
        self._looked = time.monotonic()
        self._lost: set[str] = set()
        self._reported: set[str | None] = set()

    def run_jobs(self, jobs: list[Any]) -> None:
        """`slurm-array-jobs` holds for the rules of a workflow that uses ours as a module."""
        arrays = {job for job in jobs if self._goes_in_array(job)}
        Executor.run_jobs(self, list(arrays))
        super().run_jobs([job for job in jobs if job not in arrays])

    def get_account_arg(self, job: Any) -> Iterator[str]:
        """`sbatch` judges the account. The plugin asks sacctmgr, which many sites keep closed."""
        account = self.option_of(job, "account")
        yield f" -A {shlex.quote(account)}" if account else ""

    def format_job_exec(self, job: Any) -> str:
        """A GPU job runs in its batch script: the plugin's `srun` would ask for `--gpus` again."""
        command: str = super().format_job_exec(job)
        if job.resources.get("gpu"):
            return command.replace(self.additional_general_args(), "", 1)
        return command

    def request_of(self, job: Any) -> str:
        return self._sbatch(job, NO_LOG, comment="sweepgate")

    def trial(self, job: Any, *options: str) -> slurm.Accepted:
        call = f"{self.request_of(job)} {shlex.join(options)}"
        return slurm.sbatch(["sh", "-c", call], "#!/bin/sh\n")

    def submit_some(self, request: str, waiting: Waiting) -> int:
        job, command = waiting[0]
        log, comment = upstream.log_and_comment(self, job)
        log.parent.mkdir(parents=True, exist_ok=True)
        call = self._sbatch(job, log, comment)
        self.logger.debug(f"sbatch call: {call}")
        slurm_id = upstream.job_id(slurm.sbatch(["sh", "-c", call], f"#!/bin/sh\n{command}\n"))
        log = log.with_name(log.name.replace("%j", slurm_id))
        self.logger.info(f"Job {job.jobid} is SLURM job {slurm_id} (log: {log}).")
        self.news.submitted(name_of(job), slurm_id)
        self.report_job_submission(SubmittedJobInfo(job, slurm_id, {"slurm_logfile": log}))
        return 1

    async def poll(self, active: list[Any]) -> AsyncIterator[Any]:
        """The plugin forgets every job when a query fails, and waits for ever for a dropped one."""
        self._reported.clear()
        async for _ in Executor.check_active_jobs(self, active):
            pass
        active = [info for info in active if info.external_jobid not in self._reported]
        lost = self._look_for_lost({info.external_jobid for info in active})
        for info in active:
            if info.external_jobid not in lost:
                yield info
            elif all(Path(receipt).exists() for receipt in info.job.output):
                self.report_job_success(info)
            else:
                self.report_job_error(info, f"SLURM has dropped job {info.external_jobid}. ")

    def report_job_success(self, job_info: SubmittedJobInfo) -> None:
        self._reported.add(job_info.external_jobid)
        super().report_job_success(job_info)

    def report_job_error(self, job_info: Any, msg: str | None = None, **details: Any) -> None:
        self._reported.add(job_info.external_jobid)
        super().report_job_error(job_info, msg, **details)

    def _goes_in_array(self, job: Any) -> bool:
        chosen = not self.array_jobs.isdisjoint({"all", job.name})
        return chosen and not (self.is_ours(job) or job.is_group())

    def _sbatch(self, job: Any, log: Path, comment: str) -> str:
        options: dict[str, Any] = {**self.gpu_options(job), "time": requests.minutes(job.resources)}
        words = [f"--{option}={value}" for option, value in options.items() if value]
        return f"{upstream.sbatch_command(self, job, log, comment)} {shlex.join(words)}"

    def _look_for_lost(self, ids: set[str]) -> set[str]:
        """Preempted for good, or forgotten. Seen so twice, since a requeue takes a while."""
        if not ids or time.monotonic() - self._looked <= LOST_SECONDS:
            return set()
        self._looked = time.monotonic()
        if (states := slurm.queue_states(self.run_uuid)) is None:
            return set()
        ended = {job for job in ids if states.get(job) in (None, "PREEMPTED", "NODE_FAIL")}
        lost, self._lost = ended & self._lost, ended
        return lost
