"""Asking SLURM, before the first job, whether it would take each kind."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from snakemake_interface_common.exceptions import WorkflowError

from sweepgate.base import slurm
from sweepgate.base.errors import SweepgateError
from sweepgate.workflow.slurm import requests
from sweepgate.workflow.slurm.executor import QueueingExecutor
from sweepgate.workflow.slurm.site import Site

NO_NODE = "node configuration is not available|Required node not available"
OWN_LIMITS = ("QOSMaxSubmitJobPerUserLimit", "AssocMaxSubmitJobLimit")  # no other user fills these
SHOWN = ("slurm_account", "slurm_partition", "qos", "constraint", "mem_mb", "slurm_extra")


def check_jobs(executor: QueueingExecutor, jobs: Iterable[Any]) -> None:
    """Raise with SLURM's own reason, unless all these jobs can run."""
    site, tried = Site(), set()
    for job in jobs:
        try:
            if (request := executor.request_of(job)) not in tried:
                tried.add(request)
                _check_partition(site, executor, job, _try(executor, job))
        except (slurm.Refused, WorkflowError) as reason:
            raise SweepgateError(
                f"SLURM would not run {job.name}: {str(reason).rstrip('.')}. "
                f"The job asks for {_describe(executor, job)}. No job was started. Change the "
                "profile, or the campaign's `sweep`; `sweepgate init --profile` writes a profile "
                "from what this cluster offers"
            ) from reason


def _try(executor: QueueingExecutor, job: Any) -> str | None:
    """The partition that it would run in, if SLURM says."""
    try:
        answer = _unless_full(lambda: executor.trial(job, "--test-only"))
    except slurm.Refused as refusal:
        if not re.search(NO_NODE, str(refusal)):
            raise
        # `--test-only` says so too of nodes that are only drained, for which a real job would wait.
        # So an empty one is submitted. SLURM would not look at the request of a held job.
        name = f"--name={executor.run_uuid}"
        try:
            answer = _unless_full(lambda: executor.trial(job))
            reasons = slurm.rows("squeue", "-ah", "--states=PENDING", "-o%r", name)
        finally:
            slurm.ask("scancel", name)
        if ["PartitionConfig"] in reasons:  # taken, but no node of the partition is that large
            raise
    found = answer and re.search(r"in partition (\S+)", answer.stderr)
    return found[1] if found else None


def _unless_full(attempt: Callable[[], slurm.Accepted]) -> slurm.Accepted | None:
    """A full queue is no fault, but a limit of 0, with which sites close an account, is."""
    for last in False, True:  # the user's last job may have ended between the two questions
        try:
            return attempt()
        except slurm.Refused as refusal:
            if not refusal.submit_limit:
                raise
            if refusal.submit_limit not in OWN_LIMITS or not slurm.user_has_no_job():
                break
            if last:
                raise slurm.Refused(f"{refusal.submit_limit}, though you have no job") from refusal
    return None


def _check_partition(site: Site, executor: QueueingExecutor, job: Any, chosen: str | None) -> None:
    """Of several partitions, one that is open to the job is enough."""
    asked = job.resources
    names = str(asked.get("slurm_partition") or chosen).split(",")
    account, qos = executor.option_of(job, "account"), executor.option_of(job, "qos")
    obstacles = [
        site.obstacle(partition, account, qos, requests.minutes(asked))
        for partition in site.partitions
        if partition.name in names
    ]
    if len(obstacles) == len(names) and all(obstacles):
        raise slurm.Refused(f"{obstacles[0]}, so the job would wait for ever")


def _describe(executor: QueueingExecutor, job: Any) -> str:
    asked = {name: job.resources.get(name) for name in SHOWN}
    asked |= {"runtime": requests.minutes(job.resources), "cores": job.threads}
    asked |= executor.gpu_options(job)
    return ", ".join(f"{name}={value}" for name, value in asked.items() if value)
