"""The text of the profile that `sweepgate init --profile` writes."""

import json
import re
from dataclasses import replace

from sweepgate.base import slurm
from sweepgate.base.errors import SweepgateError
from sweepgate.base.shipped import shipped
from sweepgate.campaign.model import SweepSettings
from sweepgate.workflow.resources import FIDELITY_JOB, Needs, cpu_needs, sweep_needs
from sweepgate.workflow.slurm.placement import Placement, place
from sweepgate.workflow.slurm.site import Partition, Site

GPU_RULES = ("checkpoint_gates", "shard")


def profile_for(executor: str) -> tuple[str, list[str]]:
    """The profile, and a line on each choice."""
    if not (site := Site()).partitions:
        raise SweepgateError(
            "`sinfo` shows no partition that takes jobs, or is not there to ask: "
            "run this on a SLURM cluster's login node"
        )
    needs = cpu_needs(FIDELITY_JOB)
    gpu_needs = replace(sweep_needs(SweepSettings().model_dump()), gpu=1)
    gpu = _place(site, gpu_needs, "GPU") if any(each.gpus for each in site.partitions) else None
    try:
        cpu = _place(site, needs, "CPU")
        defaults, choices = _resources(cpu), [f"CPU jobs: {_describe(cpu)}"]
    except SweepgateError as error:
        if gpu is None:
            raise
        cpu, defaults = gpu, {**_resources(gpu), "gpu": 1}
        choices = [f"CPU jobs get a GPU too, since {error}"]
    if gpu:
        # Whatever the defaults set has to be set again, or it would hold for these jobs too.
        if cpu.qos and not gpu.qos:
            gpu = replace(gpu, qos=_default_qos(site, gpu))
        own = _resources(gpu)
        if "max_runtime" in defaults:
            own.setdefault("max_runtime", 0)  # no limit
        choices.append(f"GPU jobs: {_describe(gpu)}")
    else:
        own = {"gpu": 0}
        choices.append("This cluster has no GPUs, so no job asks for one.")

    usual = (shipped() / "profiles" / executor / "config.yaml").read_text(encoding="utf-8")
    _heading, _, shipped_text = usual.partition("\n")
    if queued := (cpu.limits & (gpu or cpu).limits).queued:
        choices.append(f"The site allows {queued} jobs at once; the others wait for room.")
        shipped_text = re.sub(
            r"(?m)^jobs: (\d+)", lambda jobs: f"jobs: {min(queued, int(jobs[1]))}", shipped_text
        )
    first, *others = GPU_RULES
    lines = [
        "# From `sweepgate init --profile`. docs/reference/clusters.md explains the keys.",
        shipped_text,
        *(f"# {line}" for line in _offers(site)),
        "# Names have two pairs of quotes, since Snakemake would read `all` or `1e3` as Python.",
        "default-resources:",
        *_yaml(defaults, indent=2),
        "set-resources:",
        f"  {first}: &gpu",
        *_yaml(own, indent=4),
        *(f"  {rule}: *gpu" for rule in others),
    ]
    return "\n".join([*lines, ""]), choices


def _place(site: Site, needs: Needs, kind: str) -> Placement:
    try:
        return place(site, needs)
    except slurm.Refused as refusal:
        raise SweepgateError(
            f"SLURM takes no {kind} job of {needs.mem_mb:,} MB from you ({refusal}); "
            "ask the site which account and partition to use"
        ) from refusal


def _default_qos(site: Site, placement: Placement) -> str | None:
    own = (each for each in site.associations if each.account == placement.account)
    return next((each.qos[0] for each in own if each.qos), None)


def _resources(placement: Placement) -> dict[str, str | int]:
    resources = {
        "slurm_account": placement.account,
        "slurm_partition": placement.partition,
        "qos": placement.qos,
        "gpu_model": placement.gpu_model,
        "max_runtime": placement.limits.minutes,
    }
    return {name: value for name, value in resources.items() if value}


def _yaml(resources: dict[str, str | int], indent: int) -> list[str]:
    return [
        f"{' ' * indent}{name}: {json.dumps(repr(value)) if isinstance(value, str) else value}"
        for name, value in resources.items()
    ]


def _describe(placement: Placement) -> str:
    parts = {
        "partition {}": placement.partition,
        "account {}": placement.account,
        "QOS {}": placement.qos,
        "GPU type {}": placement.gpu_model,
        "at most {} minutes": placement.limits.minutes,
    }
    return ", ".join(text.format(value) for text, value in parts.items() if value)


def _offers(site: Site) -> list[str]:
    """What else could be chosen."""
    accounts = dict.fromkeys(each.account for each in site.associations if each.account)
    lines = [f"Partition {each.name}: {_contents(each)}" for each in site.partitions]
    return lines + [f"Your accounts: {', '.join(accounts)}"] * bool(accounts)


def _contents(partition: Partition) -> str:
    gpus = [f"{count} {model or 'GPUs'}" for model, count in partition.gpus.most_common()]
    time = f"at most {partition.minutes} minutes" if partition.minutes else "no time limit"
    return ", ".join([f"{partition.nodes} node(s)", *(gpus or ["no GPUs"]), time])
