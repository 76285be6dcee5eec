"""What is said to SLURM: the same resources as the official plugin's."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from snakemake_interface_common.exceptions import WorkflowError

from sweepgate.base.slurm import ask
from sweepgate.workflow.slurm.requests import minutes

# Snakemake's resource, and sbatch's option.
OPTIONS = {
    "slurm_account": "account",
    "slurm_partition": "partition",
    "constraint": "constraint",
    "qos": "qos",
}
# To sbatch, a variable SBATCH_<name> outranks a script's directives, which are all that submitit
# gives it. So these become defaults for the option named, and those with None are dropped.
VARIABLES = {
    "ACCOUNT": "account",
    "PARTITION": "partition",
    "TIMELIMIT": "time",
    "CONSTRAINT": "constraint",
    "QOS": "qos",
    "MEM_PER_NODE": "mem",
    "MEM_PER_CPU": "mem-per-cpu",
    **dict.fromkeys(("JOB_NAME", "ARRAY_INX", "OUTPUT", "ERROR", "EXPORT", "SIGNAL", "WAIT")),
}
ENDED = {
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
}


def take_defaults() -> dict[str, str]:
    """Clear the environment of what would change a submission, and return the user's defaults."""
    # Started from within a job, its allocation would leak into those that are submitted.
    for variable in [v for v in os.environ if v.startswith("SLURM_") and v != "SLURM_CONF"]:
        del os.environ[variable]
    taken = {option: os.environ.pop(f"SBATCH_{name}", "") for name, option in VARIABLES.items()}
    return {option: value for option, value in taken.items() if option and value}


def directives(
    resources: Mapping[str, Any], threads: int, gpus: Mapping[str, str], defaults: Mapping[str, str]
) -> tuple[str, ...]:
    """Jobs with equal directives can share an array."""
    if any(resources.get(name) for name in ("cluster", "clusters", "slurm_cluster")):
        raise WorkflowError("the submitit executor cannot submit to another cluster; use `slurm`")
    options = {option: resources.get(resource) for resource, option in OPTIONS.items()}
    options["cpus-per-task"] = resources.get("cpus_per_task") or threads
    if per_cpu := resources.get("mem_mb_per_cpu"):
        options["mem-per-cpu"] = per_cpu
    else:
        options["mem"] = resources.get("mem_mb")
    options |= {"time": minutes(resources), **gpus}
    given = {option: value for option, value in options.items() if value}
    if any(option.startswith("mem") for option in given):  # sbatch takes one kind only
        defaults = {o: value for o, value in defaults.items() if not o.startswith("mem")}
    words = [f'--{option}="{value}"' for option, value in {**defaults, **given}.items()]
    return tuple(f"#SBATCH {word}" for word in (*words, resources.get("slurm_extra")) if word)


def array_limits() -> Iterable[int]:
    config = ask("scontrol", "show", "config") or ""
    found = re.findall(r"(?:MaxArraySize\s*=\s*|max_array_tasks=)(\d+)", config)
    return [max(1, int(limit)) for limit in found]  # 0: arrays are switched off
