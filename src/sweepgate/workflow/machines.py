"""Where a run's GPU jobs go, and on one machine, which GPU each gets."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sweepgate.base.digests import digest_of
from sweepgate.base.files import write_text
from sweepgate.base.gpus import holding, visible_gpus
from sweepgate.campaign.model import SweepSettings
from sweepgate.rollout.fingerprint import processors
from sweepgate.run.run import Run

GRAPHICS_VARIABLES = ("__EGL_", "EGL_", "LIBGL_", "MESA_", "GALLIUM_", "MUJOCO_EGL_", "VK_")
PLACING_RESOURCES = (
    "slurm_partition",
    "gpu_model",
    "gres",
    "constraint",
    "slurm_extra",
    "clusters",
)
MOST_SPARE_CORES = 4  # each may hold a copy of the model
SLOTS = "gpus"  # in the run's folder, on one machine: a line for each job that may hold a GPU


def site_of(resources: Any | None) -> str:
    """What the head knows of the machines. `resources` are a cluster job's; None is here."""
    graphics = {
        name: value for name, value in os.environ.items() if name.startswith(GRAPHICS_VARIABLES)
    }
    if resources is None:
        return digest_of(processors(), bool(visible_gpus()), graphics)
    return digest_of([str(resources.get(name)) for name in PLACING_RESOURCES], graphics)


def gpu_slots(limit: int | None) -> list[str]:
    """One for each GPU here. `--resources gpu=N` gives fewer, or lets jobs share them evenly."""
    gpus = visible_gpus()
    return [gpus[n % len(gpus)] for n in range(limit or len(gpus))] if gpus else []


def share_out(sweep: SweepSettings, cores: int, slots: list[str]) -> tuple[int, int]:
    """On one machine: how many jobs run at once, and the cores that each may have unasked."""
    jobs = max(cores // sweep.cores, 1)
    if not (slots and sweep.gpus):
        return jobs, 1
    jobs = min(jobs, max(len(slots) // sweep.gpus, 1))
    return jobs, 1 if "cores" in sweep.model_fields_set else min(cores // jobs, MOST_SPARE_CORES)


def save_slots(run: Run, slots: list[str]) -> None:
    write_text(run.folder / SLOTS, "\n".join(slots))


@contextmanager
def own_gpus(run: Run, count: int) -> Iterator[None]:
    """In a job: the model and the renderer both follow `CUDA_VISIBLE_DEVICES`."""
    path = run.folder / SLOTS
    if not (count and path.exists() and (slots := path.read_text().split())):
        yield
        return
    with holding(slots, count, run.id) as gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(gpus)
        yield
