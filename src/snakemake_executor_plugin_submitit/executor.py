"""Jobs wait here until there is room, and then go to SLURM together.

SLURM limits the running tasks of one array, not of several. So each array holds a share of the
limit, which it gives up as it drains.
"""

import os
import threading
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor

from snakemake_executor_plugin_submitit import slurm
from sweepgate.base.slurm import ask, queue_states

FIXED = {
    "use_srun": False,
    "stderr_to_stdout": True,
    "wckey": None,  # submitit's own is refused where keys are enforced
    # submitit's warning signal would end the job as FAILED before SLURM could call it a TIMEOUT.
    "additional_parameters": {"requeue": True, "signal": "URG@0"},
}


@dataclass
class Array:
    id: str
    unfinished: set[str]
    share: int  # how many of its tasks may run at once


class Executor(RemoteExecutor):
    def __post_init__(self) -> None:
        settings: Any = self.workflow.executor_settings
        if min(settings.parallelism, settings.array_size) < 1:
            raise WorkflowError("--submitit-parallelism and --submitit-array-size must be positive")
        self._limit = settings.parallelism
        self._size = min([settings.array_size, *slurm.array_limits()])
        # These two are named as in the official plugin, so that a workflow can treat both alike.
        self.run_uuid = str(uuid.uuid4())
        self._failed_nodes: set[str] = set()
        self._folder = Path(".snakemake", "submitit", self.run_uuid)
        self._waiting: dict[tuple[str, ...], list[tuple[Any, str]]] = defaultdict(list)
        self._arrays: list[Array] = []
        self._cancelled = False
        self._guard = threading.Lock()  # the scheduler's thread adds jobs, the poller's ends them
        self._defaults = slurm.take_defaults()

    def run_jobs(self, jobs: list[Any]) -> None:
        super().run_jobs(jobs)
        self._submit_what_fits()

    def run_job(self, job: Any) -> None:
        command = self.format_job_exec(job)
        directives = slurm.directives(job.resources, job.threads, self._defaults)
        with self._guard:
            self._waiting[directives].append((job, command))

    async def check_active_jobs(
        self, active_jobs: list[SubmittedJobInfo]
    ) -> AsyncIterator[SubmittedJobInfo]:
        states = queue_states(self.run_uuid) if active_jobs else None
        for info in active_jobs:
            state = "PENDING" if states is None else states.get(str(info.external_jobid))
            if state is None or state in slurm.ENDED:
                self._ended(info, state)
            else:
                yield info
        if active_jobs:
            self._submit_what_fits()

    def cancel(self) -> None:
        with self._guard:
            self._cancelled = True
        super().cancel()

    def cancel_jobs(self, active_jobs: list[SubmittedJobInfo]) -> None:
        ask("scancel", f"--name={self.run_uuid}")

    def _ended(self, info: Any, state: str | None) -> None:
        """`state` is None when the controller has forgotten the job."""
        with self._guard:
            for array in self._arrays:
                array.unfinished.discard(info.external_jobid)
        paths = info.aux["paths"]
        paths.submitted_pickle.unlink(missing_ok=True)
        if state == "COMPLETED" or (state is None and all(map(os.path.exists, info.job.output))):
            paths.stdout.unlink(missing_ok=True)
            self.report_job_success(info)
        else:
            message = f"SLURM job {info.external_jobid} is {state or 'gone'}. "
            self.report_job_error(info, msg=message, aux_logs=[str(paths.stdout)])

    def _submit_what_fits(self) -> None:
        with self._guard:
            self._arrays = [array for array in self._arrays if array.unfinished]
            for array in self._arrays:
                array.share = min(array.share, len(array.unfinished))
            for array in self._arrays:
                if (share := min(array.share + self._room(), len(array.unfinished))) > array.share:
                    # It answers with an error for each task that has ended, and still does it.
                    ask("scontrol", "update", f"JobId={array.id}", f"ArrayTaskThrottle={share}")
                    array.share = share
            for directives, waiting in self._waiting.items():
                while waiting and self._room() and not self._cancelled:
                    batch, waiting[:] = waiting[: self._size], waiting[self._size :]
                    self._submit(directives, batch, min(self._room(), len(batch)))

    def _room(self) -> int:
        return int(self._limit - sum(array.share for array in self._arrays))

    def _submit(
        self, directives: tuple[str, ...], batch: list[tuple[Any, str]], share: int
    ) -> None:
        from submitit import SlurmExecutor

        try:  # without `srun` on PATH, submitit raises a RuntimeError, though it will not use it
            executor = SlurmExecutor(self._folder)
            executor.update_parameters(
                job_name=self.run_uuid,
                time=None,
                exclude=",".join(sorted(self._failed_nodes)) or None,
                array_parallelism=share,
                setup=list(directives),  # they follow submitit's own, so sbatch reads them too
                **FIXED,
            )
            # The shell replaces submitit's process, and with it a handler that ignores SIGTERM.
            shells = [["sh", "-c", command] for _, command in batch]
            tasks = executor.map_array(os.execvp, ["sh"] * len(batch), shells)
        except (RuntimeError, OSError) as error:
            for job, _ in batch:
                self.report_job_error(SubmittedJobInfo(job), msg=f"sbatch failed: {error}\n")
            return
        array = Array(tasks[0].job_id.partition("_")[0], {task.job_id for task in tasks}, share)
        self._arrays.append(array)
        self.logger.info(f"Submitted {len(tasks)} job(s) as SLURM job {array.id}.")
        for (job, _), task in zip(batch, tasks, strict=True):
            self.report_job_submission(SubmittedJobInfo(job, task.job_id, {"paths": task.paths}))
