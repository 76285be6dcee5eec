"""What is said to SLURM: the same resources as the official plugin's, and a few commands."""

import re
import subprocess
from collections.abc import Iterable, Mapping
from typing import Any

QUERY_SECONDS = 60
# Snakemake's resource, and sbatch's option.
OPTIONS = {
    "slurm_account": "account",
    "slurm_partition": "partition",
    "runtime": "time",
    "constraint": "constraint",
    "qos": "qos",
    "gres": "gres",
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


def directives(resources: Mapping[str, Any], threads: int) -> tuple[str, ...]:
    """Jobs with equal directives can share an array."""
    options = {option: resources.get(resource) for resource, option in OPTIONS.items()}
    options["cpus-per-task"] = resources.get("cpus_per_task") or threads
    if per_cpu := resources.get("mem_mb_per_cpu"):
        options["mem-per-cpu"] = per_cpu
    else:
        options["mem"] = resources.get("mem_mb")
    if gpus := resources.get("gpu"):
        options["gpus"] = ":".join(str(part) for part in (resources.get("gpu_model"), gpus) if part)
    words = [f'--{option}="{value}"' for option, value in options.items() if value]
    return tuple(f"#SBATCH {word}" for word in (*words, resources.get("slurm_extra")) if word)


def states(name: str) -> dict[str, str] | None:
    """Of every task of that name, in one query that needs no accounting; None without an answer."""
    answer = ask("squeue", "-ah", "--states=all", "--array", "-o%i %T", f"--name={name}")
    return None if answer is None else dict(line.split() for line in answer.splitlines())


def array_limits() -> Iterable[int]:
    config = ask("scontrol", "show", "config") or ""
    found = re.findall(r"(?:MaxArraySize\s*=\s*|max_array_tasks=)(\d+)", config)
    return [max(1, int(limit)) for limit in found]  # 0: arrays are switched off


def ask(*command: str) -> str | None:
    try:
        return subprocess.run(
            command, capture_output=True, text=True, timeout=QUERY_SECONDS, check=True
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
