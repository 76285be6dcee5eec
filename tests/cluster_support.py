"""For tests that run inside the throw-away SLURM cluster."""

import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import campaigns
import pytest
from support import ROOT

from sweepgate.sweep.jobs import to_minutes

EXECUTORS = ["slurm", "submitit"]
# For what the two executors do with the same code.
EITHER = ["slurm", pytest.param("submitit", marks=pytest.mark.thorough)]
PATIENCE = 600  # seconds; only a broken test waits so long


@dataclass(frozen=True)
class Job:
    id: int
    array: int
    state: str
    minutes: int | None
    mem_mb: int
    cores: int
    gpus: str
    restarts: int
    node: str
    partition: str


def slurm(*command):
    return subprocess.check_output(list(map(str, command)), text=True)


def jobs(after=0):
    """All that the cluster has seen, in the order submitted."""
    fields = "JobID ArrayJobID State TimeLimit MinMemory NumCPUs tres-per-node RestartCnt NodeList"
    columns = ",".join(f"{field}:|" for field in [*fields.split(), "Partition"])
    found = []
    for line in slurm("squeue", "-hr", "--states=all", "--noconvert", "-O", columns).splitlines():
        job, array, state, limit, memory, cores, gpus, restarts, *place, _ = line.split("|")
        amounts = to_minutes(limit), int(memory.rstrip("M")), int(cores)
        gpus = gpus.replace("N/A", "").removeprefix("gres:")
        found.append(Job(int(job), int(array), state, *amounts, gpus, int(restarts), *place))
    return sorted((job for job in found if job.id > after), key=lambda job: job.id)


def until(condition, head=None):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        assert head is None or head.poll() is None, "the head process has ended"
        time.sleep(0.5)
    return value


def cued_campaign(folder, seeds, sequences, source="cued.py", **sweep):
    """A shard for each seed, with the policy and the benchmark of tests/cluster/cued.py."""
    shutil.copy(ROOT / "tests/cluster/cued.py", folder / source)
    return campaigns.lift(
        benchmark={"name": f"{folder / source}:Lift", "sequences": sequences, "max_steps": 2},
        seeds=list(range(seeds)),
        checkpoints={"a": {"policy": f"{source}:load"}},
        sweep={"shard_size": sequences, **sweep},
    )


def on_cluster(folder, campaign, executor, *flags):
    done = campaigns.snakemake(folder, campaign, "--profile", executor, *flags, timeout=PATIENCE)
    print(done.stdout)
    return done


def start_head(folder, campaign, executor, *flags):
    command = campaigns.snakemake_command(folder, campaign, "--profile", executor, *flags)
    return subprocess.Popen(command, cwd=ROOT)


def shard_files(folder):
    return sorted(Path(folder, "results/test/shards").glob("*/*/*.parquet"))
