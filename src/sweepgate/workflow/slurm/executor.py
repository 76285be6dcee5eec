"""What both executors do: keep jobs until SLURM has room, and say what goes on.

Every start of Snakemake imports this, so it imports nothing heavy.
"""

import asyncio
import os
import re
import threading
import time
from abc import abstractmethod
from collections import defaultdict
from collections.abc import AsyncIterator, Hashable
from typing import Any, Protocol

from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor

from sweepgate.base import slurm
from sweepgate.workflow.slurm import requests
from sweepgate.workflow.slurm.news import QueueOutput

# One query covers all jobs. The pause is a share of the age of the youngest, so that waiting adds
# at most that share to a job, and long jobs cost the controller two queries a minute.
PAUSE_SHARE = 0.1
PAUSE_SECONDS = (2, 30)

Waiting = list[tuple[Any, str]]  # jobs, each with its shell command


class Supervision(Protocol):
    """A campaign's say in its jobs. It hears of a job's end before Snakemake does."""

    def owns(self, job: Any) -> bool: ...

    def command_of(self, executor: Any, job: Any, command: str) -> str:
        """In the place of Snakemake's own."""

    def succeeded(self, info: Any) -> None: ...

    def failed(self, info: Any, message: str | None) -> None: ...


class QueueingExecutor(RemoteExecutor):
    run_uuid: str  # the name of every job

    def __init__(self, workflow: Any, logger: Any) -> None:
        # All this comes first, since the base class starts the thread that polls.
        self.supervisor: Supervision | None = None
        self.excluded_nodes: set[str] = set()
        self.news = QueueOutput()
        self._waiting: dict[Any, Waiting] = defaultdict(list)
        self._cancelled = False
        self._guard = threading.RLock()  # the scheduler's thread adds jobs, the poller's ends them
        self._default_gres = requests.take_default_gres()
        self._variables = {
            key: os.environ.get(f"SBATCH_{key.upper()}") for key in ("account", "qos")
        }
        for name in [name for name in os.environ if name.startswith(slurm.FILTERS)]:
            del os.environ[name]  # for the official plugin's own queries
        super().__init__(workflow, logger)

    @abstractmethod
    def request_of(self, job: Any) -> Hashable:
        """What the job asks of SLURM. Jobs with equal requests wait in one line."""

    @abstractmethod
    def trial(self, job: Any, *options: str) -> slurm.Accepted:
        """Call `sbatch` with the job's request, these options and an empty script."""

    @abstractmethod
    def submit_some(self, request: Any, waiting: Waiting) -> int:
        """Submit the first of these jobs, or several. Return how many, or raise `Refused`."""

    @abstractmethod
    def poll(self, active: list[Any]) -> AsyncIterator[Any]:
        """Report the jobs that have ended, and yield the others."""

    def is_ours(self, job: Any) -> bool:
        """A campaign's, and not of a workflow that uses sweepgate as a module."""
        return self.supervisor is not None and self.supervisor.owns(job)

    def gpu_options(self, job: Any) -> dict[str, str]:
        return requests.gpu_options(job.resources, self._default_gres, self.is_ours(job))

    def option_of(self, job: Any, option: str) -> str | None:
        """The job's `account` or `qos`, however it is given; None for the user's default."""
        extra = re.findall(rf"--{option}[= ]([\w.-]+)", str(job.resources.get("slurm_extra") or ""))
        setting = getattr(self.workflow.executor_settings, option, None)  # `slurm-qos`
        resource = job.resources.get("slurm_account" if option == "account" else option)
        value = (extra and extra[-1]) or setting or resource or self._variables[option]
        return re.split(r"[,\s]+", str(value).strip())[0] if value else None

    def run_jobs(self, jobs: list[Any]) -> None:
        for job in jobs:
            self.run_job_pre(job)
            self.run_job(job)
        self._submit_what_fits()

    def run_job(self, job: Any) -> None:
        request, command = self.request_of(job), self.format_job_exec(job)
        if self.supervisor:
            command = self.supervisor.command_of(self, job, command)
        with self._guard:
            self._waiting[request].append((job, command))

    async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
        if active_jobs:
            async for info in self.poll(active_jobs):
                yield info
            with self._guard:
                self.news.tell_pending(self.run_uuid)
        self._submit_what_fits()

    async def sleep(self) -> None:
        """The official plugin's pauses grow by 10 s each time, and nothing can cut one short."""
        began, (least, most) = time.monotonic(), PAUSE_SECONDS
        while self.wait:
            now = time.monotonic()
            age = now - self.news.last_submission
            if now - began >= min(max(least, PAUSE_SHARE * age), most):
                return
            await asyncio.sleep(0.2)

    def cancel(self) -> None:
        """By name, since the list of active jobs lacks those being submitted or asked about."""
        with self._guard:
            self._cancelled = True
        try:
            super().cancel()
        finally:
            slurm.ask("scancel", f"--name={self.run_uuid}")

    def report_job_success(self, job_info: SubmittedJobInfo) -> None:
        if self.supervisor:
            self.supervisor.succeeded(job_info)
        super().report_job_success(job_info)

    def report_job_error(self, job_info: Any, msg: str | None = None, **details: Any) -> None:
        if self.supervisor:
            self.supervisor.failed(job_info, msg)
        super().report_job_error(job_info, msg=msg, **details)

    def _submit_what_fits(self) -> None:
        """A full queue is no failure of a job: it stays here, with all its tries."""
        with self._guard:
            no_room = None
            for request, waiting in self._waiting.items():
                while waiting and not self._cancelled:
                    try:
                        if not (taken := self.submit_some(request, waiting)):
                            break
                        del waiting[:taken]
                    except slurm.Refused as refusal:
                        if refusal.is_temporary:
                            no_room = refusal
                            break
                        self._fail(waiting, refusal)
            self.news.tell_submitted()
            if no_room:
                self.news.tell_unsubmitted(sum(map(len, self._waiting.values())), no_room)

    def _fail(self, waiting: Waiting, refusal: slurm.Refused) -> None:
        """They all ask for the same, so SLURM would refuse each."""
        for job, _ in waiting:
            self.report_job_error(SubmittedJobInfo(job), f"SLURM refused the job: {refusal}\n")
        waiting.clear()


def name_of(job: Any) -> str:
    """Its rule or its group."""
    return str(job.groupid if job.is_group() else job.name)
