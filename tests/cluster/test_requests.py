"""What a job asks for, and what SLURM's answers mean. No cluster is needed."""

import os

import pytest

from sweepgate.base import slurm
from sweepgate.workflow.slurm import news
from sweepgate.workflow.slurm.requests import gpu_options, minutes, take_default_gres

POLICY = "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"


@pytest.mark.parametrize(
    ("resources", "default", "gres"),
    [
        ({"gpu": 1}, "", "gpu:1"),
        ({"gpu": 2, "gpu_model": "a100-80gb"}, "", "gpu:a100-80gb:2"),
        ({"gpu": 1, "gpu_model": 3090}, "", "gpu:3090:1"),
        ({"gpu": 1, "gres": "gpu:a100-80gb:2"}, "", "gpu:a100-80gb:2"),
        ({"gpu": 2, "gres": "gpu:v100"}, "", "gpu:v100:2"),
        ({"gpu": 1, "gres": "gpu:1", "gpu_model": "v100"}, "", "gpu:v100:1"),
        ({"gpu": 1, "gres": "lscratch:10"}, "", "gpu:1,lscratch:10"),
        ({"gpu": 1}, "gpu:v100:4", "gpu:v100:1"),
        ({"gpu": 1, "gpu_model": "a100"}, "gpu:v100:4", "gpu:a100:1"),
        ({"gpu": 1, "slurm_extra": "--gpus-per-node=1"}, "", None),
        ({"gpu": 1, "slurm_extra": "--gres-flags=enforce-binding"}, "", "gpu:1"),
        ({"gpu": 0, "gpu_model": "a100"}, "", None),
        ({"gpu_model": "a100"}, "gpu:1", None),
        ({"gres": "gpu:a100:1,lscratch:10"}, "", "lscratch:10"),
    ],
)
def test_a_campaigns_job_asks_for_its_gpus_once(resources, default, gres):
    assert gpu_options(resources, default, ours=True) == ({"gres": gres} if gres else {})


@pytest.mark.parametrize(
    ("resources", "options"),
    [
        ({}, {}),
        ({"gres": "gpu:a100:2"}, {"gres": "gpu:a100:2"}),
        ({"gpu_model": "a100"}, {"gres": "gpu:a100:1"}),
        ({"gpu": 8, "nodes": 2}, {"gpus": "8"}),
    ],
)
def test_another_workflows_job_gets_what_the_official_plugin_gives(resources, options):
    assert gpu_options(resources, "", ours=False) == options


def test_variables_that_would_give_every_job_a_gpu_become_a_default(monkeypatch):
    monkeypatch.setenv("SBATCH_GRES", "lscratch:10")
    monkeypatch.setenv("SBATCH_GPUS", "v100:2")
    assert take_default_gres() == "lscratch:10,gpu:v100:2"
    assert not {"SBATCH_GRES", "SBATCH_GPUS"} & os.environ.keys()


def test_max_runtime_only_shortens():
    assert [minutes({"runtime": 90, "max_runtime": most}) for most in (60, 120, 0)] == [60, 90, 90]


@pytest.mark.parametrize(
    ("first_line", "temporary"),
    [
        ("QOSMaxSubmitJobPerUserLimit", True),
        ("AssocGrpSubmitJobsLimit", True),
        ("MaxSubmitJobsPerAccount", True),
        ("QOSMaxWallDurationPerJobLimit", False),
    ],
)
def test_only_a_limit_on_queued_jobs_is_waited_for(first_line, temporary):
    refusal = slurm.Refused(f"sbatch: error: {first_line}\nallocation failure: {POLICY}\n")
    assert str(refusal) == f"{first_line}; {POLICY}"
    assert refusal.is_temporary == temporary


def test_jobs_that_go_one_by_one_share_a_line(capsys):
    now = 0
    lines = news.QueueOutput(clock=lambda: now)
    for now in range(31):
        lines.submitted("shard", str(100 + now))
        lines.tell_submitted()
    assert capsys.readouterr().err.splitlines() == [
        "Submitted 1 job of shard to SLURM (100)",
        "Submitted 30 jobs of shard to SLURM (101, ..., 130)",
    ]


def test_a_reason_to_wait_is_given_once_in_ten_minutes(monkeypatch, capsys):
    now, asked = 0, []
    pending = [["Priority"], ["Priority"], ["None"], ["QOSMaxWallDurationPerJobLimit"]]
    monkeypatch.setattr(slurm, "rows", lambda *_: asked.append(now) or pending)
    lines = news.QueueOutput(clock=lambda: now)
    for now in range(0, 600, 2):  # noqa: B007
        lines.tell_pending("name")
    ahead, too_long = capsys.readouterr().err.splitlines()
    assert ahead == "Waiting for SLURM to start 2 jobs: Priority (other jobs are ahead)"
    assert "will not end" in too_long and "max_runtime" in too_long
    assert asked[:7] == [10, 20, 30, 40, 50, 110, 170]
