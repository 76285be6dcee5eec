"""Whole campaigns on a real SLURM cluster."""

from pathlib import Path

import campaigns
import pytest
from cluster_support import EITHER, EXECUTORS, cued_campaign, jobs, on_cluster, shard_files
from ruamel.yaml import YAML
from toy_campaigns import toy, write_policy
from watch_support import follow

from sweepgate.base.digests import digest_of
from sweepgate.campaign.model import Campaign
from sweepgate.gates import FIDELITY_GATES
from sweepgate.run.inputs import Places, Record
from sweepgate.run.planning import new_run
from sweepgate.sweep.episodes import Episode
from sweepgate.sweep.store import origin_of, read_shards, shard_folder

AWKWARD = "a \"b\" 'c' $(touch marker) `touch marker`"


@pytest.mark.slurm("--no-accounting")
@pytest.mark.parametrize("executor", ["slurm", "submitit"])
def test_a_failed_shard_stops_no_other_and_all_text_stays_text(tmp_path, monkeypatch, executor):
    folder = tmp_path / "my campaigns"
    folder.mkdir()
    monkeypatch.chdir(folder)
    campaign = cued_campaign(folder, seeds=3, sequences=1, source=f"{AWKWARD}.py", cores=2)
    (tmp_path / AWKWARD).write_text("weights")
    campaign["checkpoints"]["a"]["weights"] = f"../{AWKWARD}"
    file = folder / f"{AWKWARD}.yaml"
    YAML().dump(campaign, file)
    # A folder lies where the second shard's file belongs, so that shard cannot be written.
    run = new_run(Campaign.model_validate(campaign))
    for history in run.history("a"), run.plugin_history:  # so that the next run has this folder
        history.add(Record(places=Places(work=str(folder))))
    shards = shard_folder(run, "a")
    obstacle = shards / f"{digest_of([Episode(1, 'Lift', 0)])}.parquet"
    obstacle.mkdir(parents=True)
    flags = [
        *("--retries", 1, "--default-resources", "slurm_partition=cpu", "--set-resources"),
        *("checkpoint_gates:slurm_partition=gpu", "shard:slurm_partition=gpu"),
    ]

    first = on_cluster(folder, file, executor, *flags)
    assert first.returncode == 1
    assert "A shard of a failed: IsADirectoryError" in first.stdout
    fidelity, *others = jobs()
    assert (fidelity.gpus, fidelity.cores, fidelity.partition) == ("", 1, "cpu")
    assert {(job.gpus, job.cores, job.partition, job.mem_mb) for job in others} == {
        ("gpu:1", 2, "gpu", 12000)
    }
    assert sorted(job.state for job in others) == ["COMPLETED"] * 3 + ["FAILED"] * 2

    obstacle.rmdir()
    assert on_cluster(folder, file, executor, *flags).returncode == 0
    again = jobs(after=others[-1].id)
    assert [(job.gpus, job.partition) for job in again] == [("gpu:1", "gpu"), ("", "cpu")]
    origins = [origin_of(shard) for _, shard in read_shards(shard_files(folder), actions=False)]
    assert len(origins) == 3
    assert all(origin["gpus"] in ("0", "1") for origin in origins)
    gates = [row["gate"] for row in campaigns.rows(folder / "results/test", "gates")]
    assert tuple(dict.fromkeys(gates))[: len(FIDELITY_GATES)] == FIDELITY_GATES
    rollouts = campaigns.rows(folder / "results/test", "rollouts")
    assert [(row["seed"], row["outcome"]) for row in rollouts] == [(s, "failure") for s in range(3)]
    assert all("cube's $(touch marker) `touch marker` ../" in r["instruction"] for r in rollouts)
    assert not list(tmp_path.rglob("marker"))


@pytest.mark.slurm("--no-accounting")
def test_a_blocked_campaign_gets_no_gpu(tmp_path):
    campaign = campaigns.lift(
        teacher={"source": "scripted", "export": {"horizon": 8}},
        checkpoints={"a": {"policy": "scripted"}},
    )
    assert on_cluster(tmp_path, campaign, "slurm").returncode == 1
    # The gates, and the job that writes the report.
    assert [(job.state, job.gpus) for job in jobs()] == [("COMPLETED", "")] * 2
    findings = campaigns.rows(tmp_path / "results/test", "gates")
    assert ("export_horizon", "defect") in {(row["gate"], row["kind"]) for row in findings}


@pytest.mark.slurm("--no-accounting")
@pytest.mark.parametrize("executor", EXECUTORS)
def test_a_working_directory_that_a_shell_would_read_is_refused(tmp_path, executor):
    folder = tmp_path / "it's $(touch marker)"
    folder.mkdir()
    done = on_cluster(folder, campaigns.lift(), executor)
    assert done.returncode == 1
    assert f"sweepgate: the path of the working directory, {folder}, holds" in done.stdout
    assert not jobs()
    assert not list(tmp_path.rglob("marker"))


@pytest.mark.slurm("--no-accounting", "--gpus", "0")
@pytest.mark.parametrize("executor", EITHER)
def test_a_killed_worker_gets_more_memory_now_and_in_later_runs(tmp_path, monkeypatch, executor):
    monkeypatch.chdir(tmp_path)
    campaign = cued_campaign(tmp_path, seeds=1, sequences=2, gpus=0, mem_mb=1000)
    run = campaigns.new_run(tmp_path, campaign)
    for gate in FIDELITY_GATES:
        campaigns.run_fidelity_gate(run, gate)
    hungry = Path("hungry")

    hungry.write_text("2000")
    assert on_cluster(tmp_path, campaign, executor, "gates").returncode == 0
    assert [(job.state, job.mem_mb) for job in jobs()] == [("FAILED", 1000), ("COMPLETED", 2000)]

    hungry.write_text("4000")
    assert on_cluster(tmp_path, campaign, executor).returncode == 0
    _, _, *shards, _ = jobs()
    assert [(job.state, job.mem_mb) for job in shards] == [("FAILED", 2000), ("COMPLETED", 4000)]
    assert not any(job.gpus for job in jobs())


@pytest.mark.slurm("--cpus", "2")
@pytest.mark.parametrize("executor", EITHER)
def test_a_refused_node_gets_no_second_try(tmp_path, monkeypatch, executor):
    monkeypatch.chdir(tmp_path)
    campaign = cued_campaign(tmp_path, seeds=1, sequences=1)
    campaigns.pass_gates(campaigns.new_run(tmp_path, campaign))
    Path("odd-node").write_text("node1")
    done = on_cluster(tmp_path, campaign, executor)
    assert done.returncode == 0
    assert "its node, node1, gets no more jobs" in done.stdout
    tries = [(job.state, job.node, job.mem_mb, job.minutes) for job in jobs() if job.gpus]
    assert tries == [("FAILED", "node1", 8000, 120), ("COMPLETED", "node2", 8000, 120)]


@pytest.mark.slow
@pytest.mark.parametrize("executor", EXECUTORS)
def test_no_sbatch_is_one_line(tmp_path, executor):
    (tmp_path / "bin").mkdir()
    for program in "bash", "which":
        (tmp_path / "bin" / program).symlink_to(f"/usr/bin/{program}")
    path = {"PATH": str(tmp_path / "bin")}
    done = campaigns.snakemake(tmp_path, campaigns.lift(), "--profile", executor, env=path)
    assert done.returncode == 1
    assert "sweepgate: there is no `sbatch` on PATH" in done.stdout
    assert "Traceback" not in done.stdout


@pytest.mark.slow
@pytest.mark.slurm("--nodes", "1", "--no-accounting")
def test_the_best_is_found_on_a_cluster_as_the_checkpoints_come(project):
    facts = follow(5, 3, "--profile", "slurm", sweep={"goal": "best"})
    [best] = facts["best"]
    scores = {row["checkpoint"]: (row["value"], row["n"]) for row in facts["scores"]}
    assert len(scores) == 5 and scores[best] == (1, 30)
    # The first is stopped at the first look, or at the last if it was alone when its run began.
    assert scores["step-0010"] in ((0, 8), (0, 21))


@pytest.mark.slurm("--no-accounting")
def test_several_benchmarks_get_their_own_resources_and_one_table(project):
    write_policy("def load(weights): return Rated(0.9)")
    campaign = toy()
    small = campaign.pop("benchmark")
    campaign["benchmarks"] = {"small": small, "big": small | {"sweep": {"mem_mb": 4321}}}
    assert on_cluster(project, campaign, "slurm").returncode == 0
    assert sorted(job.mem_mb for job in jobs() if job.gpus) == [4321, 4321, 8000, 8000]
    assert (project / "results/test/tables/paper.md").read_text().count("90.0 [") == 2
