"""Campaigns in a test's own folder, through Snakemake or through the library."""

import os
import subprocess
import sys
from itertools import count, takewhile
from pathlib import Path

import pyarrow.parquet as pq
from ruamel.yaml import YAML
from support import ROOT

from sweepgate.campaign.model import Campaign
from sweepgate.gates import DRAWING_JOB, registry, verdicts
from sweepgate.gates.running import findings_of, gate_checkpoint, run_campaign_gates
from sweepgate.report.aggregate import aggregate
from sweepgate.run import planning
from sweepgate.sweep.planner import Planner
from sweepgate.sweep.shard import run_shard
from sweepgate.workflow.schedule import Round, Schedule

BIN = Path(sys.executable).parent
SHIPPED_DEMONSTRATIONS = "package://robosuite/models/assets/demonstrations/lift/demo.hdf5"


def lift(**overrides):
    """A small campaign on Lift that draws nothing; `benchmark` is merged, the rest replaced."""
    benchmark = {"name": "robosuite", "suites": ["Lift"], "sequences": 4, "cameras": []}
    benchmark |= overrides.pop("benchmark", {})
    return {"campaign": "test", "benchmark": benchmark, **overrides}


def new_run(folder, campaign):
    run = planning.new_run(Campaign.model_validate(campaign), folder / "results")
    run.save()
    run.logs.mkdir(parents=True)
    return run


def run_fidelity_gate(run, name):
    return run_campaign_gates(run, [registry.BY_ID[name]])


def pass_gates(run):
    """The jobs that `snakemake gates` would run."""
    schedule = Schedule(run)
    for jobs in takewhile(bool, map(schedule.gate_round, count())):
        run_round(run, jobs)
    run_round(run, Round(gates=schedule.ungated, following=schedule.ungated))


def run_round(run, jobs, told=lambda job: None, cores=None):
    """`cores` gives a job's, from its rule and its checkpoint."""
    cores = cores or (lambda *_: run.campaign.sweep.cores)
    jobs.save(run)
    if jobs.fidelity:
        told("fidelity")
        run_campaign_gates(run, registry.FIDELITY)
    for name in jobs.gates:
        told(f"gates {name}")
        if name == DRAWING_JOB:
            run_campaign_gates(run, verdicts.drawing_gates(run))
        else:
            gate_checkpoint(run, name, cores("checkpoint_gates", name))
    for name, shard in jobs.shards:
        told(f"shard {name}")
        run_shard(run, name, shard, cores("shard", name))


def findings(gate, context):
    """Of one gate, in this process."""
    context.set_up_runner()
    return list(findings_of(gate, context))


def plan(run):
    """The jobs of the missing episodes, each as its first checkpoint and shard."""
    jobs = Round(plans=Planner(run).next_round(trials=False))
    jobs.save(run)
    return jobs.shards


def run_campaign(folder, campaign):
    """What the workflow's jobs call, in their order, without the time that each takes to start."""
    run = new_run(folder, campaign)
    for jobs in Schedule(run).rounds():
        run_round(run, jobs)
    aggregate(run)
    return run


def snakemake_command(folder, campaign, *flags):
    """`campaign` is a dict, a file, or None for the demo."""
    command = [str(BIN / "snakemake"), *map(str, flags), "-s", ROOT / "Snakefile", "-d", folder]
    if isinstance(campaign, dict):
        YAML().dump(campaign, folder / "campaign.yaml")
        campaign = folder / "campaign.yaml"
    return [*map(str, command), *(["--configfile", str(campaign)] if campaign else [])]


def snakemake(folder, campaign, *flags, **options):
    """Run the real workflow; `.stdout` holds all that the terminal would show."""
    return subprocess.run(
        snakemake_command(folder, campaign, *(flags or ("--cores", 2))),
        cwd=ROOT,
        env={**os.environ, **options.pop("env", {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )


def rows(results, table):
    return pq.read_table(results / f"{table}.parquet").to_pylist()


def untimed(results):
    """The rollouts, without what tells how long and how many attempts they took."""
    table = pq.read_table(results / "rollouts.parquet")
    return table.drop_columns(["seconds", "earlier_errors"]).to_pylist()
