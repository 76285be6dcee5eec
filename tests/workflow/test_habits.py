"""What a user of Snakemake expects of any workflow."""

import os
import shutil
import signal
import subprocess
import time
import zipfile
from pathlib import Path

import pytest
from campaigns import BIN, rows, snakemake, snakemake_command
from toy_campaigns import toy, write, write_policy

pytestmark = pytest.mark.slow

TABLE, PAGE = "results/test/summary.parquet", "results/test/report.html"
CAMPAIGN = toy({"a": {"weights": "a.txt"}}, sweep={"shard_size": 5})
# It runs the command here, and says in which image.
APPTAINER = """#!/bin/sh
[ "$1" = --version ] && echo apptainer version 1.3.0 && exit
until [ "${1%.sif}" != "$1" ]; do shift; done
echo "$1" >> images.txt
shift
exec "$@"
"""


@pytest.fixture
def run(project):
    write_policy()
    write({"a.txt": 0.3})

    def run(*flags, campaign=CAMPAIGN, **options):
        done = snakemake(project, campaign, *flags, "--cores", 2, **options)
        assert done.returncode == 0, done.stdout
        return done.stdout

    return run


def summary(run):
    lines = [line.split("\t") for line in run("--summary").splitlines()]
    return {line[0]: line[-1] for line in lines if line[0] in (TABLE, PAGE)}


def score():
    return rows(Path("results/test"), "summary")[0]["value"]


def test_a_dry_run_a_table_as_target_a_summary_and_a_report(run):
    fresh = run("-n")
    assert (
        "10 episodes to run, in 2 jobs" in fresh and "The gates will measure the true cost" in fresh
    )
    assert fresh.count("rule shard:") == 2 and not Path("results").exists()
    assert summary(run) == {TABLE: "update pending", PAGE: "update pending"}

    assert "Warning: the following" not in run(TABLE)
    assert score() == pytest.approx(0.3)
    assert summary(run) == {TABLE: "no update", PAGE: "no update"}
    assert "Nothing to be done" in run("-n") and "Nothing to be done" in run(TABLE)
    run("--report", "report.zip")
    packed = {Path(name).name for name in zipfile.ZipFile("report.zip").namelist()}
    assert {"overall.csv", "tasks.tex"} <= packed

    shutil.rmtree(".snakemake")  # as in a fresh clone, where Snakemake knows nothing of the files
    more = run("-n", campaign={**CAMPAIGN, "seeds": [0, 1]})
    assert "10 episodes to run, in 2 jobs: about" in more and "checkpoint_gates" not in more
    write({"a.txt": 1.0})
    changed = run("-n")
    assert "To be run again, a: " in changed and "The gates of a would run" in changed
    assert summary(run) == {TABLE: "update pending", PAGE: "update pending"}
    for flags, words in (("--report", "old.zip"), "no current results"), (("--touch",), "no date"):
        refused = snakemake(Path.cwd(), CAMPAIGN, *flags, "--cores", 2)
        assert refused.returncode == 1 and words in refused.stdout
    run(TABLE)
    assert score() == 1


@pytest.mark.parametrize("in_a_job", [False, True])
def test_ctrl_c_is_no_failure(project, in_a_job):
    write_policy(f"""
        import os, time
        def load(weights):
            if {in_a_job} and not os.path.exists("first"):
                return open("first", "w") and Rated(1)
            open("loading", "w"), time.sleep(60)
    """)
    command = snakemake_command(project, toy(), "--cores", 2)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as head:
        while not Path("loading").exists() and head.poll() is None:
            time.sleep(0.2)
        os.killpg(head.pid, signal.SIGINT)
        assert head.communicate()[1].strip().endswith("The same command goes on from here.")
    assert head.returncode == 1


def test_the_jobs_run_in_the_image_that_the_campaign_names(run, project):
    write({"bin/apptainer": APPTAINER, "lab.sif": "an image"})
    Path("bin/apptainer").chmod(0o755)
    Path("bin/singularity").symlink_to("apptainer")
    campaign = {**CAMPAIGN, "software": {"container": "lab.sif"}}
    refused = snakemake(project, campaign)
    assert refused.returncode == 1 and "add `--sdm apptainer`" in refused.stdout
    run(
        "--sdm",
        "apptainer",
        campaign=campaign,
        env={"PATH": f"{project}/bin:{BIN}:{os.environ['PATH']}"},
    )
    assert set(Path("images.txt").read_text().split()) == {str(project / "lab.sif")}
    assert score() == pytest.approx(0.3)


@pytest.mark.skipif(not shutil.which("conda"), reason="needs conda")
def test_the_jobs_run_in_a_conda_environment_with_the_pinned_packages(run):
    write_policy("import sys\ndef load(weights): return Rated('.snakemake/conda' in sys.prefix)")
    run("--sdm", "conda")
    assert score() == 1
