"""One campaign suffers everything, and its table is that of an undisturbed run.

Each shard is held in its second episode and suffers one thing. Then the head process is killed
while one more shard lives on, and a finished shard's file is cut short.
"""

import os
import resource
import signal
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import campaigns
import psutil
import pytest
from cluster_support import (
    EITHER,
    EXECUTORS,
    cued_campaign,
    jobs,
    shard_files,
    slurm,
    start_head,
    until,
)

EPISODES = 3  # in a shard
MINUTES, PARTITION_MINUTES = 20, 35


@dataclass
class Held:
    path: Path

    def __post_init__(self):
        job, worker, self.node = self.path.name.split()
        self.job, self.worker = int(job), psutil.Process(int(worker))
        [array] = [job.array for job in jobs() if job.id == self.job]
        # An array's last task has the array's own number, by which SLURM would take all its tasks.
        task = self.worker.environ().get("SLURM_ARRAY_TASK_ID")
        self.name = f"{array}_{task}" if task else job


def cancel(held):
    slurm("scancel", held.name)


def preempt(held):
    slurm("sbatch", "-purgent", f"-w{held.node}", "--gpus=1", "-o/dev/null", "--wrap=true")


def run_out_of_time(held):
    slurm("scontrol", "update", f"JobId={held.name}", "EndTime=now+1")


def kill_worker(held):
    held.worker.send_signal(signal.SIGKILL)


def fail_write(held):
    """The journal may grow by a few bytes only, as on a disk that is filling up."""
    size = min(path.stat().st_size for path in Path("results").rglob("*.journal"))
    resource.prlimit(held.worker.ppid(), resource.RLIMIT_FSIZE, (size + 100,) * 2)
    held.path.unlink()


BLOWS = [fail_write, cancel, preempt, run_out_of_time, kill_worker]


@pytest.mark.slurm("--no-accounting", "--nodes", "6", "--gpus", "1")
@pytest.mark.parametrize("executor", EITHER)
def test_interruptions_change_nothing(tmp_path, monkeypatch, executor):
    monkeypatch.chdir(tmp_path)
    shards = len(BLOWS) + 1
    campaign = cued_campaign(tmp_path, shards, EPISODES, runtime=MINUTES)
    undisturbed = campaigns.run_campaign(tmp_path / "undisturbed", campaign).results
    Path("results/test").mkdir(parents=True)
    for stored in "verdicts", "inputs":
        (undisturbed / stored).rename(f"results/test/{stored}")
    slurm("scontrol", "update", "PartitionName=gpu", f"MaxTime={PARTITION_MINUTES}")

    Path("waiting").mkdir()
    Path("hold").touch()
    head = start_head(tmp_path, campaign, executor)
    until(lambda: len(list(Path("waiting").iterdir())) == shards, head)
    Path("hold").unlink()
    orphan, *struck = map(Held, Path("waiting").iterdir())
    for blow, held in zip(BLOWS, struck, strict=True):
        blow(held)
    until(lambda: len(shard_files(tmp_path)) == len(BLOWS), head)

    head.kill()
    head.wait()
    cut = shard_files(tmp_path)[0]
    os.truncate(cut, cut.stat().st_size // 2)
    before = jobs()
    head = start_head(tmp_path, campaign, executor)
    until(lambda: any(job.state == "RUNNING" for job in jobs(after=before[-1].id)), head)
    assert orphan.worker.is_running()
    orphan.path.unlink()
    assert head.wait() == 0

    assert campaigns.untimed(tmp_path / "results/test") == campaigns.untimed(undisturbed)
    starts = Counter(Path("started").read_text().split())
    repeated = starts.total() - len(starts)
    print(f"{len(starts)} episodes, {repeated} repeated")
    assert len(starts) == shards * EPISODES
    # One in flight for each blow, the cut file's own, and perhaps the orphan's one in flight.
    assert repeated - len(BLOWS) - EPISODES in (0, 1)
    assert len(jobs(after=before[-1].id)) == 3  # the orphan's shard, the cut one, the aggregation

    by_id = {job.id: job for job in before}
    ended = {
        blow: (by_id[held.job].state, by_id[held.job].restarts)
        for blow, held in zip(BLOWS, struck, strict=True)
    }
    resubmitted = {fail_write: "FAILED", cancel: "CANCELLED", run_out_of_time: "TIMEOUT"}
    for blow, (state, restarts) in ended.items():
        assert restarts == (blow is preempt)
        assert state == resubmitted.get(blow, state)
    retries = [job for job in before[shards:] if job.partition == "gpu"]
    assert len(retries) == len(resubmitted.keys() & ended.keys())
    assert len(list(Path("results/test/logs").rglob("*.try1.log"))) == len(retries)
    assert {job.mem_mb for job in before if job.partition == "gpu"} == {8000}
    minutes = PARTITION_MINUTES if run_out_of_time in BLOWS else MINUTES
    assert max((job.minutes for job in retries), default=MINUTES) == minutes
    assert {job.minutes for job in jobs(after=before[-1].id) if job.gpus} == {minutes}


@pytest.mark.slurm("--no-accounting")
@pytest.mark.parametrize("executor", EXECUTORS)
def test_ctrl_c_cancels_the_jobs(tmp_path, executor):
    slurm("scontrol", "update", "PartitionName=gpu", "State=DOWN")  # the job stays in the queue
    head = start_head(tmp_path, campaigns.lift(), executor)
    until(jobs, head)
    head.send_signal(signal.SIGINT)
    assert head.wait() != 0
    assert [job.state for job in jobs()] == ["CANCELLED"]


@pytest.mark.thorough
@pytest.mark.slurm("--no-accounting", "--nodes", "1", "--gpus", "1")
def test_a_job_that_is_preempted_for_good_is_submitted_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    campaign = cued_campaign(tmp_path, seeds=1, sequences=2)
    campaigns.pass_gates(campaigns.new_run(tmp_path, campaign))
    Path("waiting").mkdir()
    Path("hold").touch()
    head = start_head(tmp_path, campaign, "slurm")
    [held] = map(Held, until(lambda: list(Path("waiting").iterdir()), head))
    Path("hold").unlink()
    slurm("scontrol", "update", f"JobId={held.name}", "Requeue=0")
    preempt(held)
    until(lambda: head.poll() is not None)
    assert head.returncode == 0
    assert [job.state for job in jobs() if job.gpus and job.partition == "gpu"][-1] == "COMPLETED"
    assert jobs()[0].state == "PREEMPTED"
