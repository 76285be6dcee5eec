"""The GPUs and the time that a job asks for, the same with either executor."""

import os
import re
from collections.abc import Mapping
from typing import Any

# The first holds a value of `--gres`, the others `[type:]count`.
GPU_VARIABLES = ("SBATCH_GRES", "SBATCH_GPUS", "SBATCH_GPUS_PER_NODE")
GPU_OPTION = re.compile(r"(^|\s)(--gpus|--gres[=\s]|-G)")


def take_default_gres() -> str:
    """Clear the variables with which `sbatch` would add GPUs to every job, and return them."""
    gres, *counts = (os.environ.pop(name, "") for name in GPU_VARIABLES)
    return ",".join(filter(None, [gres, *(f"gpu:{count}" for count in counts if count)]))


def gpu_options(resources: Mapping[str, Any], default_gres: str, ours: bool) -> dict[str, str]:
    """One request from `gpu`, `gpu_model` and `gres`.

    It is made with `--gres`, which every site takes. Some refuse `--gpus`, and SLURM refuses it
    beside a typed `--gres`. A job of `ours` gets a GPU only if its `gpu` says so, so that a type
    among a profile's defaults gives none to the CPU jobs.
    """
    given = resources.get("gres")
    entries = [entry for entry in str(given or default_gres).split(",") if entry]
    gpus = [entry for entry in entries if entry.split(":")[0] == "gpu"]
    others = [entry for entry in entries if entry not in gpus]
    model, count = _parts(gpus[0] if gpus else "gpu")
    wanted = resources.get("gpu")
    if wanted is None and not ours:
        wanted = (count or 1) if gpus or resources.get("gpu_model") else 0
    if given:
        model, count = model or resources.get("gpu_model"), count or wanted
    else:
        model, count = resources.get("gpu_model") or model, wanted
    options = {}
    if wanted and not GPU_OPTION.search(str(resources.get("slurm_extra") or "")):
        request = f"{model}:{count}" if model else str(count)
        if not (given and gpus) and (resources.get("mpi") or (resources.get("nodes") or 1) > 1):
            options["gpus"] = request  # `gpu` counts over all nodes, and `--gres` for each
        else:
            others = [f"gpu:{request}", *(gpus[1:] if given else []), *others]
    return options | ({"gres": ",".join(others)} if others else {})


def minutes(resources: Mapping[str, Any]) -> int | None:
    """`runtime`, unless the profile's `max_runtime` is less."""
    runtime, most = resources.get("runtime"), resources.get("max_runtime")
    return min(runtime, int(most)) if runtime and most else runtime


def _parts(entry: str) -> tuple[str | None, int | None]:
    """The type and the count in `gpu[:type][:count]`."""
    parts = entry.split(":")[1:]
    count = int(parts.pop()) if parts and parts[-1].isdecimal() else None
    return ":".join(parts) or None, count
