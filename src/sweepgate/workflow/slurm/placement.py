"""Choosing where a site's CPU and GPU jobs go: the likeliest place that SLURM accepts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from sweepgate.base import slurm
from sweepgate.workflow.resources import Needs
from sweepgate.workflow.slurm.site import Limits, Partition, Site

MOST_TRIALS = 60  # calls of sbatch for each kind of job
MIG = re.compile(r"\dg\.\d+gb")  # a slice of a GPU, which cannot draw


@dataclass(frozen=True)
class Placement:
    partition: str
    account: str | None
    qos: str | None  # None: the account's default
    gpu_model: str | None
    limits: Limits


def place(site: Site, needs: Needs) -> Placement:
    """It raises SLURM's refusal of the likeliest place, if none is accepted."""
    refusals = []
    for placement in islice(candidates(site, needs), MOST_TRIALS):
        try:
            slurm.sbatch(["sbatch", "--test-only", *_options(placement, needs)], "#!/bin/sh\n")
        except slurm.Refused as refusal:
            if not refusal.submit_limit or placement.limits.queued == 0:
                refusals.append(f"in {placement.partition}: {refusal}")
                continue
        return placement
    raise slurm.Refused(refusals[0] if refusals else "no partition is open to your accounts")


def candidates(site: Site, needs: Needs) -> Iterator[Placement]:
    partitions = [each for each in site.partitions if each.gpus or not needs.gpu]
    for partition in sorted(partitions, key=lambda each: _merit(each, needs), reverse=True):
        listed = partition.access.get("AllowAccounts", [])
        for association in sorted(site.associations, key=lambda each: each.account not in listed):
            if association.partition not in (None, partition.name):
                continue
            limits = Limits(partition.minutes) & site.qos.get(partition.qos or "", Limits())
            limits &= association.limits
            for position, qos in enumerate(association.qos or [""]):
                if site.obstacle(partition, association.account, qos, minutes=None):
                    continue
                for model in _models(partition) if needs.gpu else [""]:
                    yield Placement(
                        partition.name,
                        association.account,
                        qos if position else None,
                        model or None,
                        limits & site.qos.get(qos, Limits()),
                    )


def _merit(partition: Partition, needs: Needs) -> tuple[int, ...]:
    long_enough = (partition.minutes or needs.runtime) >= needs.runtime
    if needs.gpu:
        whole = sum(count for model, count in partition.gpus.items() if not MIG.search(model))
        return bool(whole), long_enough, partition.is_default, "gpu" in partition.name, whole
    named = "cpu" in partition.name
    return not partition.gpus, long_enough, named, partition.is_default, partition.nodes


def _models(partition: Partition) -> list[str]:
    """One type is named, since a shard's node has to match the one that its gates ran on."""
    common = [model for model, _ in partition.gpus.most_common()]
    return sorted(common, key=lambda model: bool(MIG.search(model)))


def _options(placement: Placement, needs: Needs) -> list[str]:
    gres = ":".join(filter(None, ["gpu", placement.gpu_model, str(needs.gpu)]))
    options = {
        "partition": placement.partition,
        "account": placement.account,
        "qos": placement.qos,
        "gres": needs.gpu and gres,
        "mem": needs.mem_mb,
        "cpus-per-task": needs.threads,
        "time": min(needs.runtime, placement.limits.minutes or needs.runtime),
    }
    return [f"--{option}={value}" for option, value in options.items() if value]
