"""The conda environment and the image in which Snakemake's `--sdm` runs the jobs."""

import platform
import shlex
from collections.abc import Collection
from pathlib import Path

from sweepgate.base.digests import digest_file
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import locate, write_text
from sweepgate.base.recording.sweepgate_recorder import SWEEPGATE
from sweepgate.base.shipped import shipped
from sweepgate.campaign.model import Campaign, Software

METHODS = {"conda": "conda", "container": "apptainer"}  # the campaign's key, and Snakemake's word
DEFAULT_IMAGE = "sweepgate.sif"
GENERATED = Path(".snakemake", "sweepgate")


def with_software(campaign: Campaign, methods: Collection[str]) -> Campaign:
    """With what the jobs will really run in, given the `--sdm` methods that are on."""
    given = campaign.software
    for key, method in METHODS.items():
        if getattr(given, key) and method not in methods:
            raise SweepgateError(
                f"software.{key} is set, and Snakemake would not use it: add `--sdm {method}`"
            )
    conda = container = None
    if "conda" in methods:
        conda = given.conda or _pinned_environment(campaign.benchmark.name)
        if conda.endswith((".yaml", ".yml")) or "/" in conda:  # else it is an environment's name
            conda = str(locate(conda, "software.conda"))
    if "apptainer" in methods:
        container = given.container or DEFAULT_IMAGE
        if "://" not in container:
            container = str(locate(container, "software.container"))
    return campaign.model_copy(update={"software": Software(conda=conda, container=container)})


def _pinned_environment(benchmark: str) -> str:
    """Python from conda-forge, the benchmark's pinned packages, and this very sweepgate."""
    pins = {file.stem: file for file in (shipped() / "envs").glob("*.txt")}
    pinned = pins.get(benchmark, pins["robosuite"])  # which holds all that sweepgate itself needs
    python = ".".join(platform.python_version_tuple()[:2])
    file = GENERATED / f"{pinned.stem}.yaml"
    texts = {
        file: f"# {pinned.name} {digest_file(pinned)}\n"
        f"channels: [conda-forge]\ndependencies: [python={python}, pip]\n",
        file.with_suffix(".post-deploy.sh"): "#!/bin/sh\nset -e\n"
        f"python -m pip install --quiet --no-deps -r {shlex.quote(str(pinned))}\n"
        f"echo {shlex.quote(str(Path(SWEEPGATE).parent))} "
        f'> "$CONDA_PREFIX/lib/python{python}/site-packages/sweepgate.pth"\n',
    }
    for path, text in texts.items():
        write_text(path, text)
    return str(file)
