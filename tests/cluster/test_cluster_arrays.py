"""The submitit executor, on a workflow of one-line jobs."""

import signal
import subprocess
import time
from collections import Counter

import pytest
from campaigns import BIN
from cluster_support import jobs, slurm, until
from support import ROOT

SNAKEFILE = """
rule all:
    input: expand("done/{n}", n=range(config["count"]))

rule one:
    output: "done/{n}"
    resources: gpu=1, runtime=5, mem_mb=100, slurm_extra="'--comment=extra'"
    shell: "sleep 1; test {wildcards.n} != 1; touch {output}"
"""


def start(folder, count, *flags):
    (folder / "Snakefile").write_text(SNAKEFILE)
    command = [BIN / "snakemake", "--profile", ROOT / "profiles/submitit", *map(str, flags)]
    return subprocess.Popen([*command, "--quiet", "--config", f"count={count}"], cwd=folder)


@pytest.mark.slurm("--no-accounting", "--gpus", "4")
def test_the_limit_holds_over_all_arrays_and_a_failed_task_fails_alone(tmp_path):
    limits = ("--submitit-parallelism", 3, "--submitit-array-size", 4)
    head, most = start(tmp_path, 9, *limits, "--keep-going", "--retries", 0), 0
    while head.poll() is None:
        most = max(most, sum(job.state == "RUNNING" for job in jobs()))
        time.sleep(0.2)
    assert head.returncode == 1
    assert most == 3
    assert sorted(Counter(job.array for job in jobs()).values()) == [1, 4, 4]
    assert Counter(job.state for job in jobs()) == {"COMPLETED": 8, "FAILED": 1}
    assert {path.name for path in (tmp_path / "done").iterdir()} == set("02345678")
    assert set(slurm("squeue", "-h", "--states=all", "-o%k").split()) == {"extra"}


@pytest.mark.slurm("--no-accounting")
def test_thousands_of_jobs_take_a_few_calls_and_ctrl_c_cancels_them(tmp_path):
    slurm("scontrol", "update", "PartitionName=gpu", "State=DOWN")  # they queue, and none runs
    head = start(tmp_path, 2500, "--submitit-parallelism", 2500, "--submitit-array-size", 9999)
    until(lambda: len(jobs()) == 2500, head)
    # A thousand at a time; the rate limit may split one hand-over.
    assert len({job.array for job in jobs()}) in (3, 4, 5)
    head.send_signal(signal.SIGINT)
    assert head.wait() != 0
    assert not slurm("squeue", "--noheader")


@pytest.mark.slurm("--no-accounting")
def test_a_users_slurm_variables_are_defaults_and_hide_no_job(tmp_path, monkeypatch):
    users = {"SBATCH_TIMELIMIT": "99", "SBATCH_MEM_PER_CPU": "7", "SBATCH_JOB_NAME": "mine"}
    with monkeypatch.context() as patch:
        for name, value in {
            **users,
            "SBATCH_PARTITION": "urgent",
            "SQUEUE_PARTITION": "cpu",
        }.items():
            patch.setenv(name, value)
        head = start(tmp_path, 1, "--retries", 0, "--seconds-between-status-checks", 1)
    assert head.wait() == 0
    assert [(job.minutes, job.mem_mb, job.partition) for job in jobs()] == [(5, 100, "urgent")]
