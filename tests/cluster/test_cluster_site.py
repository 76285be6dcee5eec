"""A site with rules: enforced accounts, typed GPUs, time limits and a limit on queued jobs."""

import os
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import campaigns
import pytest
from cluster_support import (
    EITHER,
    EXECUTORS,
    PATIENCE,
    cued_campaign,
    jobs,
    on_cluster,
    slurm,
    until,
)
from ruamel.yaml import YAML
from support import ROOT

from sweepgate.cli import main

TYPES = ("--gpu-types", "v100,a100-80gb")
ONE_LINERS = """
if workflow.is_main_process:
    from sweepgate.workflow.cluster import choose_executor
    choose_executor()

rule all:
    input: expand("done/{n}", n=range(config["count"]))

rule one:
    output: "done/{n}"
    resources: gpu=1, runtime=5, mem_mb=100
    shell: "echo $SECRET > {output}"
"""


def start(folder, executor, campaign, *flags):
    """The head process, and the file with all that the terminal would show."""
    flags = ("--profile", ROOT / "profiles" / executor, "--logger", "sweepgate", *flags)
    if isinstance(campaign, int):
        (folder / "Snakefile").write_text(ONE_LINERS)
        command = [campaigns.BIN / "snakemake", *flags, "--config", f"count={campaign}"]
    else:
        command = campaigns.snakemake_command(folder, campaign, *flags)
    with (folder / "terminal").open("w") as out:
        head = subprocess.Popen(command, cwd=folder, stdout=out, stderr=subprocess.STDOUT)
    return head, folder / "terminal"


def break_commands(folder, monkeypatch, **scripts):
    (folder / "bin").mkdir()
    for name, script in scripts.items():
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder / 'bin'}:{os.environ['PATH']}")


def gates_passed(folder, **sweep):
    campaign = cued_campaign(folder, seeds=1, sequences=1, **sweep)
    campaigns.pass_gates(campaigns.new_run(folder, campaign))
    return campaign


@pytest.mark.slurm("--accounts", "lab", *TYPES)
def test_a_request_that_cannot_run_fails_at_once_with_slurms_reason(tmp_path):
    slurm("scontrol", "update", "PartitionName=cpu", "MaxTime=60")
    slurm("scontrol", "update", "PartitionName=urgent", "AllowAccounts=closed")
    slurm("sacctmgr", "-i", "add", "account", "closed")
    slurm("sacctmgr", "-i", "add", "user", "root", "account=closed", "MaxSubmitJobs=0")
    campaign = campaigns.lift(checkpoints={"a": {"policy": "scripted"}})
    everywhere, only = "--default-resources", "--set-resources"
    for executor, flags, words in [
        ("slurm", (everywhere, "slurm_account=nope"), "fidelity_gates: Invalid account"),
        ("submitit", (everywhere, "slurm_account=nope"), "fidelity_gates: Invalid account"),
        ("slurm", (only, "shard:slurm_partition=nope"), "shard: invalid partition specified: nope"),
        ("submitit", (only, "aggregate:slurm_partition=nope"), "aggregate: invalid partition"),
        ("slurm", (everywhere, "gpu_model=h100"), "checkpoint_gates: Requested node configuration"),
        (
            "slurm",
            (only, "shard:slurm_partition=urgent"),
            "shard: the partition urgent has AllowAc",
        ),
        ("submitit", ("--set-threads", "shard=99"), "shard: Requested node configuration"),
        ("submitit", (only, "shard:slurm_partition=cpu"), "shard: the partition cpu allows 60 min"),
        ("slurm", (everywhere, "slurm_account=closed"), "fidelity_gates: AssocMaxSubmitJobLimit"),
    ]:
        began = time.monotonic()
        done = on_cluster(tmp_path, campaign, executor, *flags)
        print(f"{flags} took {(seconds := time.monotonic() - began):.1f} s")
        assert done.returncode == 1 and seconds < 15
        assert f"sweepgate: SLURM would not run {words}" in done.stdout
        assert "Traceback" not in done.stdout
    assert not [job for job in jobs() if job.node or job.state == "PENDING"]


@pytest.mark.slurm("--no-accounting", "--cons-res", *TYPES)
@pytest.mark.parametrize(
    ("executor", "resource"),
    [
        ("slurm", "gres=gpu:a100-80gb:1"),
        ("submitit", "gres=gpu:a100-80gb:1"),
        *((name, "gpu_model=a100-80gb") for name in EXECUTORS),
    ],
)
def test_a_typed_gpu_goes_to_gpu_jobs_alone(tmp_path, monkeypatch, executor, resource):
    """On a site that refuses `--gpus`, and where the account cannot be looked up."""
    monkeypatch.chdir(tmp_path)
    no_gpus = 'case "$*" in *--gpus*) exit 1;; esac; exec /usr/bin/srun "$@"'
    break_commands(tmp_path, monkeypatch, sacctmgr="exit 1", sshare="exit 1", srun=no_gpus)
    flags = ("--default-resources", resource, "slurm_account=lab")
    done = on_cluster(tmp_path, gates_passed(tmp_path), executor, *flags)
    assert done.returncode == 0
    shard, aggregate = jobs()
    assert (shard.gpus, shard.node, aggregate.gpus) == ("gpu:a100-80gb:1", "node2", "")
    assert set(slurm("squeue", "-h", "--states=all", "-o%a").split()) == {"lab"}


@pytest.mark.slurm("--submit-limit", "5", "--gpus", "4")
@pytest.mark.parametrize("executor", EITHER)
def test_forty_jobs_finish_under_a_submit_limit_with_no_second_try(tmp_path, monkeypatch, executor):
    monkeypatch.setenv("SECRET", "only in the environment")
    head, terminal = start(tmp_path, executor, 40, "--retries", "0")
    assert head.wait() == 0, terminal.read_text()
    assert Counter(job.state for job in jobs()) == {"COMPLETED": 40}
    assert "Submitted 5 jobs of one to SLURM" in terminal.read_text()
    assert "Waiting to submit 35 jobs: QOSMaxSubmitJobPerUserLimit" in terminal.read_text()
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    told = [path for path in files if b"only in the environment" in path.read_bytes()]
    assert sorted(told) == sorted(tmp_path / "done" / str(n) for n in range(40))


@pytest.mark.slurm("--submit-limit", "1", *TYPES)
def test_a_full_queue_and_drained_nodes_are_waited_for_and_named(tmp_path):
    campaign = campaigns.lift(checkpoints={"a": {"policy": "scripted"}})
    slurm("scontrol", "update", "NodeName=node[1-2]", "State=DRAIN", "Reason=repairs")
    other = slurm("sbatch", "--parsable", "--hold", "-o/dev/null", "--wrap=true").strip()
    head, terminal = start(tmp_path, "slurm", campaign, "--retries", "0")
    until(lambda: "Waiting to submit 1 job: QOSMaxSubmitJobPer" in terminal.read_text(), head)
    slurm("scancel", other)
    until(lambda: "Submitted 1 job of fidelity_gates" in terminal.read_text(), head)
    head.send_signal(signal.SIGINT)
    head.wait()

    head, terminal = start(tmp_path, "submitit", campaign)
    until(lambda: "(the nodes that fit are down or reserved)" in terminal.read_text(), head)
    head.send_signal(signal.SIGINT)
    head.wait()
    assert {job.state for job in jobs()} == {"CANCELLED"}


@pytest.mark.slurm("--no-accounting")
def test_a_controller_that_does_not_answer_loses_no_job(tmp_path, monkeypatch):
    def silent_at_first(name, times):
        return (
            f"echo >> {tmp_path}/{name}.calls\n"
            f'[ $(wc -l < {tmp_path}/{name}.calls) -gt {times} ] && exec /usr/bin/{name} "$@"\n'
            "echo 'error: Socket timed out on send/recv operation' >&2; exit 1"
        )

    scripts = {"sbatch": silent_at_first("sbatch", 1), "squeue": silent_at_first("squeue", 5)}
    monkeypatch.setenv("SECRET", "")
    with monkeypatch.context() as patch:
        break_commands(tmp_path, patch, **scripts)
        head, terminal = start(tmp_path, "slurm", 1, "--retries", "0")
    assert head.wait(timeout=120) == 0
    assert "Waiting to submit 1 job: Socket timed out" in terminal.read_text()
    assert [job.state for job in jobs()] == ["COMPLETED"]


@pytest.mark.slurm("--accounts", "lab,007", "--submit-limit", "5", "--nodes", "3", *TYPES)
@pytest.mark.parametrize("executor", EITHER)
def test_the_profile_from_init_runs_a_campaign(tmp_path, monkeypatch, capsys, executor):
    monkeypatch.chdir(tmp_path)
    # Names that Snakemake would read as Python, and a default account that may not use the GPUs.
    slurm(
        "scontrol", "create", "PartitionName=all", "Nodes=ALL", "AllowAccounts=007", "Default=YES"
    )
    slurm("scontrol", "update", "PartitionName=cpu", "MaxTime=200")
    slurm("sacctmgr", "-i", "modify", "qos", "normal", "set", "MaxWall=20", "Flags=DenyOnLimit")
    campaign = cued_campaign(tmp_path, seeds=1, sequences=1)
    YAML().dump(campaign, tmp_path / "mine.yaml")

    assert main(["init", "--profile", executor]) == 0
    assert f"sweepgate run CAMPAIGN.yaml --profile {executor}" in capsys.readouterr().out
    assert {path.name for path in Path().iterdir()} == {"cued.py", "mine.yaml", executor}
    print(profile := Path(executor, "config.yaml").read_text())
    assert YAML().load(profile)["jobs"] == (5 if executor == "slurm" else "unlimited")
    assert main(["init", "--profile", executor]) == 1

    command = [campaigns.BIN / "sweepgate", "run", "mine.yaml", "--profile", executor]
    assert subprocess.run(command, timeout=PATIENCE).returncode == 0
    cpu, gpu = ("cpu", "", 20), ("all", "gpu:v100:1", 20)
    assert [(job.partition, job.gpus, job.minutes) for job in jobs()] == [cpu, gpu, gpu, cpu]
