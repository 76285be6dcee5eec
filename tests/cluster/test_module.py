"""The workflow as a module of another, as docs/reference/install.md shows it."""

import re
import subprocess

import pytest
from campaigns import BIN, lift, rows
from ruamel.yaml import YAML
from support import ROOT

MORE = """
use rule shard from evaluation as evaluation_shard with:
    priority: 1

rule unrelated:
    output: touch("unrelated")

onsuccess:
    print("their hook")
"""


def write_workflow(folder, **campaign):
    manual = (ROOT / "docs/reference/install.md").read_text()
    (folder / "Snakefile").write_text(re.search("```python\n(.*?)```", manual, re.S)[1] + MORE)
    campaign = lift(campaign="my-run", benchmark={"sequences": 1, "max_steps": 2}, **campaign)
    YAML().dump({"evaluation": campaign, "theirs": 1}, folder / "config.yaml")


def snakemake(folder, *flags):
    command = [BIN / "snakemake", *(flags or ("--cores", "2"))]
    done = subprocess.run(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    print(done.stdout)
    return done


@pytest.mark.slow
def test_a_later_rule_runs_once_the_campaign_has_passed(tmp_path):
    write_workflow(tmp_path, checkpoints={"a": {"policy": "scripted"}})
    assert snakemake(tmp_path, "unrelated", "--cores", "1").returncode == 0
    assert not (tmp_path / "results").exists()
    done = snakemake(tmp_path)
    assert done.returncode == 0 and "their hook" in done.stdout
    assert "success_rate" in (tmp_path / "scores.csv").read_text()
    assert len(rows(tmp_path / "results/my-run", "rollouts")) == 1
    assert "Nothing to be done" in snakemake(tmp_path).stdout


@pytest.mark.slow
def test_a_later_rule_does_not_run_after_a_block(tmp_path):
    write_workflow(tmp_path, teacher={"episodes": 1, "export": {"horizon": 8}})
    done = snakemake(tmp_path)
    assert done.returncode == 1 and "BLOCKED by export_horizon" in done.stdout
    assert not (tmp_path / "scores.csv").exists()


@pytest.mark.slow
@pytest.mark.slurm("--nodes", "1", "--no-accounting")
def test_the_module_runs_on_a_cluster(tmp_path):
    write_workflow(tmp_path, checkpoints={"a": {"policy": "scripted"}})
    assert snakemake(tmp_path, "--profile", ROOT / "profiles/slurm").returncode == 0
    assert "success_rate" in (tmp_path / "scores.csv").read_text()
