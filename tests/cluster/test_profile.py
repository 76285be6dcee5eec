"""`sweepgate init --profile`, on the answers of sites that the test cluster cannot be."""

import os
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from sweepgate.base import slurm
from sweepgate.cli import main
from sweepgate.workflow.slurm.site import Partition, Site

PARTITIONS = """\
debug*|up|30:00|4|(null)
batch|up|2-00:00:00|100|(null)
closed|inact|infinite|500|(null)
accel|up|1-00:00:00|8|gpu:a100_1g.10gb:28(S:0-1)
accel|up|1-00:00:00|2|gpu:h100:4(S:0,1),shard:h100:16(S:0,1)
accel|up|1-00:00:00|6|gpu:a100-80gb:4(S:0-1)
"""


@pytest.fixture
def init(tmp_path, monkeypatch):
    """Runs it where SLURM's commands are these scripts, and any other fails."""

    def run(*flags, partitions=PARTITIONS, **scripts):
        failing = dict.fromkeys(["sacctmgr", "sshare", "scontrol"], "exit 1")
        scripts = failing | {"sinfo": f"printf '{partitions}'", "sbatch": "true"} | scripts
        (tmp_path / "bin").mkdir(exist_ok=True)
        for name, script in scripts.items():
            (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / "bin" / name).chmod(0o755)
        return main(["init", "--profile", *flags])

    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    Path("mine.yaml").touch()
    return run


def resources(name="slurm"):
    profile = YAML(typ="safe").load(Path(name, "config.yaml"))
    assert profile["set-resources"]["shard"] == profile["set-resources"]["checkpoint_gates"]
    return profile["default-resources"], profile["set-resources"]["shard"]


def test_the_commonest_whole_gpu_and_a_partition_with_enough_time_are_chosen(init):
    assert init() == 0
    assert resources() == (
        {"slurm_partition": "'batch'", "max_runtime": 2880},
        {"slurm_partition": "'accel'", "gpu_model": "'a100-80gb'", "max_runtime": 1440},
    )


def test_accounts_come_from_sshare_where_sacctmgr_is_closed(init):
    needs_account = 'case "$*" in *--account=lab*) ;; *) exit 1;; esac'
    assert init(sshare="printf ' old\\n lab\\n'", sbatch=needs_account) == 0
    assert {each["slurm_account"] for each in resources()} == {"'lab'"}


def test_a_qos_that_gpu_jobs_need_is_found_with_its_limits(init, capsys):
    sacctmgr = """case "$*" in
        *" assoc "*) echo 'lab|||gpu,normal|||';;
        *" qos "*) printf 'normal||500||\\ngpu|04:00:00|8||\\n';;
    esac"""
    needs_qos = 'case "$*" in *--qos=gpu*) ;; *--gres*) exit 1;; esac'
    assert init(sacctmgr=sacctmgr, sbatch=needs_qos) == 0
    cpu, gpu = resources()
    assert "qos" not in cpu and (gpu["qos"], gpu["max_runtime"]) == ("'gpu'", 240)
    assert "jobs: 8\n" in Path("slurm/config.yaml").read_text()
    assert "The site allows 8 jobs at once" in capsys.readouterr().out


def test_a_site_without_gpus_and_one_that_demands_them(init):
    assert init("none", partitions="main*|up|infinite|2|(null)\n") == 0
    assert resources("none")[1] == {"gpu": 0}
    assert init("all", sbatch='case "$*" in *--gres*) ;; *) exit 1;; esac') == 0
    assert resources("all")[0]["gpu"] == 1


def test_an_empty_folder_gets_the_demo_too(init):
    Path("mine.yaml").unlink()
    assert init("--executor", "submitit") == 0
    assert "executor: submitit" in Path("submitit/config.yaml").read_text()
    assert Path("campaign.yaml").exists()


@pytest.mark.parametrize(
    ("scripts", "words"),
    [
        ({"sinfo": "exit 1"}, "login node"),
        ({"sbatch": "echo 'allocation failure: Invalid account' >&2; exit 1"}, "Invalid account"),
    ],
)
def test_nothing_is_written_where_no_job_can_run(init, capsys, scripts, words):
    assert init(**scripts) == 1
    assert words in capsys.readouterr().err
    assert not Path("slurm").exists()


@pytest.mark.parametrize(
    ("access", "tree", "barred"),
    [
        ({"AllowAccounts": ["other"]}, [["lab", "dept"], ["dept", "root"]], True),
        ({"AllowAccounts": ["dept"]}, [["lab", "dept"], ["dept", "root"]], False),
        ({"AllowAccounts": ["other"]}, [], False),  # it may be above lab, for all that is known
        ({"DenyAccounts": ["lab"]}, [], True),
        ({"AllowQos": ["long"]}, [], True),
        ({"AllowQos": ["short"], "DenyAccounts": ["other"]}, [], False),
    ],
)
def test_a_partition_is_called_closed_only_if_that_is_sure(monkeypatch, access, tree, barred):
    monkeypatch.setattr(slurm, "rows", lambda *words: tree if "parentname" in words[-1] else [])
    partition = Partition("gpu", is_default=True, minutes=None, access=access)
    assert bool(Site().obstacle(partition, "Lab", "short", minutes=10)) == barred
