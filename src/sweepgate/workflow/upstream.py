"""All that sweepgate uses of Snakemake and its SLURM plugin that is not their public interface.

pyproject.toml pins both to one minor release, and tests/cluster/test_upstream.py fails when the
code that this file relies on changes.
"""

import logging
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from snakemake_executor_plugin_slurm.submit_string import get_submit_command
from snakemake_executor_plugin_slurm.utils import get_job_wildcards
from snakemake_executor_plugin_slurm.validation import (
    validate_or_get_slurm_job_id,
    validate_slurm_extra,
)
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from sweepgate.base.slurm import Accepted

# As Snakemake sets them for a job's command.
THREAD_VARIABLES = (
    *(f"{library}_NUM_THREADS" for library in ("OMP", "GOTO", "OPENBLAS", "MKL", "NUMEXPR")),
    "VECLIB_MAXIMUM_THREADS",
)


def is_module(workflow: Any) -> bool:
    """Ask while the Snakefile is being read."""
    return not workflow.modifier.is_main_snakefile()


def add_handlers(workflow: Any, start: Callable[[], None], finish: Callable[[bool], None]) -> None:
    """For a module, whose `onstart`, `onsuccess` and `onerror` Snakemake ignores.

    They join those of the main Snakefile once that has been read. `finish` learns whether a job
    failed. It comes last, since it may end the process.
    """
    execute = workflow.execute

    def before(theirs: Callable[[Any], None], log: Any) -> None:
        start()
        theirs(log)

    def after(theirs: Callable[[Any], None], failed: bool, log: Any) -> None:
        try:
            theirs(log)
        finally:
            finish(failed)

    def execute_with_handlers(*arguments: Any, **keywords: Any) -> Any:
        workflow._onstart = partial(before, workflow._onstart)
        workflow._onsuccess = partial(after, workflow._onsuccess, False)
        workflow._onerror = partial(after, workflow._onerror, True)
        return execute(*arguments, **keywords)

    workflow.execute = execute_with_handlers


def use_subclass(plugin: str, executor: type) -> None:
    """A plugin of another name would have other keys, and users' profiles name this one."""
    ExecutorPluginRegistry().get_plugin(plugin).executor = executor


def executor_of(workflow: Any) -> Any:
    return workflow.scheduler._executor


def keep_going(workflow: Any) -> None:
    """As `--keep-going`, which a Snakefile cannot set."""
    workflow.scheduler.keepgoing = True


def forget_killed_runs(workflow: Any) -> None:
    """As `--nolock --ignore-incomplete`. The results folder has a lock that ends with its run."""
    workflow.persistence.lock = workflow.persistence.unlock = workflow.persistence.noop
    workflow.dag.ignore_incomplete = True


def force(workflow: Any, rule: Any) -> None:
    """As `--forcerun`. A missing input alone does not outdate a file that exists."""
    workflow.dag.forcerules.add(rule.rule)


def runs_jobs(workflow: Any) -> bool:
    """Not so for a dry run, `--summary` or `--report`. Ask while the DAG is being built."""
    return workflow.executor_plugin is not None and not workflow.dryrun


def deployment_methods(workflow: Any) -> set[str]:
    return {method.item_to_choice() for method in workflow.deployment_settings.deployment_method}


def before_report(workflow: Any, check: Callable[[], None]) -> None:
    """`--report` has no handler, and packs whatever files there are."""
    create = workflow.create_report

    def checked(*arguments: Any, **keywords: Any) -> Any:
        check()
        return create(*arguments, **keywords)

    workflow.create_report = checked


def hush_updates() -> None:
    """Snakemake warns that the outputs of results.smk were written by another rule, as is meant."""
    expected = re.compile(
        r"Warning: the following output files of rule \w*(report_page|scores|further_table) were"
        r"|Cannot restore results/"
    )
    logging.getLogger("snakemake.logging").addFilter(
        lambda record: not expected.match(record.getMessage())
    )


def keep_config_from_jobs(workflow: Any) -> None:
    workflow.config_settings.configfiles = []
    workflow.config_settings.config_args = None


def paths_in_job_scripts(workflow: Any) -> tuple[Path, Path]:
    """The Snakefile, and Snakemake's cache."""
    return Path(workflow.main_snakefile), workflow.sourcecache.cache_path


def has_tries_left(job: Any) -> bool:
    return bool(job.attempt <= job.restart_times)


def use_up_tries(job: Any) -> None:
    job.attempt = job.restart_times + 1


def renew_resources(job: Any) -> None:
    job.attempt = job.attempt  # setting it has Snakemake ask the rule again


@dataclass(frozen=True)
class ExampleJob:
    """As much of a job as is needed to ask SLURM about it."""

    name: str
    resources: Any

    @property
    def threads(self) -> int:
        return int(self.resources["_cores"])


def planned_jobs(workflow: Any, wanted: Callable[[Any], bool]) -> Iterator[ExampleJob]:
    """One of each rule in the DAG, among the `wanted` jobs that go to the cluster."""
    jobs = (job for job in workflow.dag.needrun_jobs() if not job.is_local and wanted(job))
    for job in {job.rule.name: job for job in jobs}.values():
        yield ExampleJob(job.name, job.resources)


def later_jobs(workflow: Any, wildcards: Mapping[str, str]) -> Iterator[ExampleJob]:
    """One of each lone rule of ours that takes these wildcards, though a checkpoint hides it."""
    for rule in workflow.rules:
        fits = set(rule.wildcard_names) - {"shard"} == wildcards.keys()
        if fits and "attempt" in rule.resources and not (rule.group or workflow.is_local(rule)):
            values, no_input = {"shard": "0", **wildcards}, type(rule.input)()
            yield ExampleJob(rule.name, rule.expand_resources(values, no_input, attempt=1))


def without_snakemake(executor: Any, job: Any, command: str) -> str:
    """The job's own command, after all that the executor puts before its call of Snakemake."""
    before, _, _ = command.partition(f"{executor.get_python_executable()} -m snakemake ")
    variables = dict.fromkeys(THREAD_VARIABLES, job.threads)
    if folder := job.resources.get("tmpdir"):  # unless it is left to the node
        variables["TMPDIR"] = folder
    settings = shlex.join(f"{name}={value}" for name, value in variables.items())
    return f"{before} env {settings} {job.shellcmd}"


def sbatch_command(executor: Any, job: Any, log: Path, comment: str) -> str:
    """The plugin's call, for a shell, without the GPUs and the script."""
    validate_slurm_extra(job)
    for name in "cluster", "clusters", "slurm_cluster":
        if job.resources.get(name):  # so that the plugin cancels jobs there too
            executor._submitted_job_clusters.add(job.resources.get(name))
    parts = {
        "run_uuid": executor.run_uuid,
        "slurm_logfile": log,
        "comment_str": comment,
        "account": next(executor.get_account_arg(job)),
        "partition": executor.get_partition_arg(job),
        "workdir": executor.workflow.workdir_init,
    }
    excluded = sorted(executor._failed_nodes | executor.excluded_nodes)
    return str(get_submit_command(job, parts, executor.workflow.executor_settings, excluded))


def log_and_comment(executor: Any, job: Any) -> tuple[Path, str]:
    """As the plugin names them; its efficiency report reads the comment."""
    wildcards = get_job_wildcards(job)
    folder = executor.slurm_logdir / f"{'group' if job.is_group() else 'rule'}_{job.name}"
    comment = f"rule_{job.name}" + (f"_wildcards_{wildcards}" if wildcards else "")
    return folder / wildcards / "%j.log", comment


def job_id(answer: Accepted) -> str:
    """Some sites print more than the number."""
    return str(validate_or_get_slurm_job_id(answer.stdout.strip().split(";")[0], answer.stdout))
