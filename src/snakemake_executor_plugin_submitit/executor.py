"""Jobs wait until there is room, and then go to SLURM together.

SLURM limits the running tasks of one array, not of several. So each array holds a share of the
limit, which it gives up as it drains.
"""

import os
import uuid
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo

from snakemake_executor_plugin_submitit import slurm
from sweepgate.base.slurm import Accepted, Refused, ask, queue_states, sbatch
from sweepgate.workflow.slurm.executor import QueueingExecutor, Waiting, name_of

FIXED = {
    "use_srun": False,
    "stderr_to_stdout": True,
    "wckey": None,  # submitit's own is refused where keys are enforced
    # submitit's warning signal would end the job as FAILED before SLURM could call it a TIMEOUT.
    "additional_parameters": {"requeue": True, "signal": "URG@0"},
}
UNSUBMITTED = (f"{'?' * 32}.pkl", ".submission_file_*")  # submitit renames them once SLURM accepts


@dataclass
class Array:
    id: str
    unfinished: set[str]
    share: int  # how many of its tasks may run at once


class Executor(QueueingExecutor):
    def __post_init__(self) -> None:
        settings: Any = self.workflow.executor_settings
        if min(settings.parallelism, settings.array_size) < 1:
            raise WorkflowError("--submitit-parallelism and --submitit-array-size must be positive")
        self._limit = settings.parallelism
        self._size = min([settings.array_size, *slurm.array_limits()])
        self.run_uuid = str(uuid.uuid4())
        self._folder = Path(".snakemake", "submitit", self.run_uuid)
        self._arrays: list[Array] = []
        self._defaults = slurm.take_defaults()

    def request_of(self, job: Any) -> tuple[str, ...]:
        return slurm.directives(job.resources, job.threads, self.gpu_options(job), self._defaults)

    def trial(self, job: Any, *options: str) -> Accepted:
        command = ["sbatch", f"--job-name={self.run_uuid}", "--output=/dev/null", "--nodes=1"]
        return sbatch([*command, *options], "\n".join(["#!/bin/sh", *self.request_of(job), ""]))

    def submit_some(self, request: tuple[str, ...], waiting: Waiting) -> int:
        if not self._room():
            return 0
        batch = waiting[: self._largest_array(waiting[0][0], min(self._size, len(waiting)))]
        self._submit(request, batch, min(self._room(), len(batch)))
        return len(batch)

    async def poll(self, active: list[Any]) -> AsyncIterator[Any]:
        states = queue_states(self.run_uuid)
        for info in active:
            state = "PENDING" if states is None else states.get(str(info.external_jobid))
            if state is None or state in slurm.ENDED:
                self._ended(info, state)
            else:
                yield info
        self._share_out()

    def cancel_jobs(self, active_jobs: list[SubmittedJobInfo]) -> None:
        """`cancel` ends them all, by their name."""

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

    def _share_out(self) -> None:
        with self._guard:
            self._arrays = [array for array in self._arrays if array.unfinished]
            for array in self._arrays:
                array.share = min(array.share, len(array.unfinished))
            for array in self._arrays:
                if (share := min(array.share + self._room(), len(array.unfinished))) > array.share:
                    # It answers with an error for each task that has ended, and still does it.
                    ask("scontrol", "update", f"JobId={array.id}", f"ArrayTaskThrottle={share}")
                    array.share = share

    def _room(self) -> int:
        return int(self._limit - sum(array.share for array in self._arrays))

    def _largest_array(self, job: Any, most: int) -> int:
        """Each task counts against a submit limit, and SLURM takes an array whole or not at all."""
        if most == 1 or not self._limit_against(job, most):
            return most
        if refusal := self._limit_against(job, 1):
            raise refusal
        fits, too_many = 1, most
        while too_many - fits > 1:
            size = min(2 * fits, (fits + too_many) // 2)  # the room is seldom large
            fits, too_many = (fits, size) if self._limit_against(job, size) else (size, too_many)
        return fits

    def _limit_against(self, job: Any, size: int) -> Refused | None:
        try:
            self.trial(job, "--test-only", *([f"--array=0-{size - 1}"] if size > 1 else []))
        except Refused as refusal:
            return refusal if refusal.is_temporary else None  # the real call judges the rest
        return None

    def _submit(self, directives: tuple[str, ...], batch: Waiting, share: int) -> None:
        from submitit import SlurmExecutor

        try:  # without `srun` on PATH, submitit raises a RuntimeError, though it will not use it
            executor = SlurmExecutor(self._folder)
            executor.update_parameters(
                job_name=self.run_uuid,
                time=None,
                exclude=",".join(sorted(self.excluded_nodes)) or None,
                array_parallelism=share,
                setup=list(directives),  # they follow submitit's own, so sbatch reads them too
                **FIXED,
            )
            # The shell replaces submitit's process, and with it a handler that ignores SIGTERM.
            shells = [["sh", "-c", command] for _, command in batch]
            tasks = executor.map_array(os.execvp, ["sh"] * len(batch), shells)
        except (RuntimeError, OSError) as error:
            for path in [path for name in UNSUBMITTED for path in self._folder.glob(name)]:
                path.unlink(missing_ok=True)
            raise Refused(str(error)) from error
        array = Array(tasks[0].job_id.partition("_")[0], {task.job_id for task in tasks}, share)
        self._arrays.append(array)
        self.logger.info(f"Submitted {len(tasks)} job(s) as SLURM job {array.id}.")
        for name, count in Counter(name_of(job) for job, _ in batch).items():
            self.news.submitted(name, array.id, count)
        for (job, _), task in zip(batch, tasks, strict=True):
            self.report_job_submission(SubmittedJobInfo(job, task.job_id, {"paths": task.paths}))
