"""Campaigns in a test's own folder, through Snakemake or through the library."""

import os
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
from ruamel.yaml import YAML
from support import ROOT

from sweepgate.campaign.model import Campaign
from sweepgate.gates import DRAWING_JOB, FIDELITY_GATES, verdicts
from sweepgate.gates.running import (
    findings_of,
    run_checkpoint_gates,
    run_drawing_gates,
    run_fidelity_gate,
)
from sweepgate.report.aggregate import aggregate
from sweepgate.run import planning
from sweepgate.sweep.plan import plan_sweep
from sweepgate.sweep.shard import run_shard
from sweepgate.workflow.schedule import Schedule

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


def pass_gates(run):
    """The gates that the workflow would run."""
    if verdicts.unpassed_gates(run):
        for gate in FIDELITY_GATES:
            run_fidelity_gate(run, gate)
    for name in Schedule(run).unchecked:
        run_gates_job(run, name)


def findings(gate, context):
    """Of one gate, in this process."""
    context.set_up_runner()
    return list(findings_of(gate, context))


def run_gates_job(run, name):
    return run_drawing_gates(run) if name == DRAWING_JOB else run_checkpoint_gates(run, name)


def plan(run):
    """The missing shards, as (checkpoint, shard)."""
    plans = plan_sweep(run)
    for each in plans:
        each.save(run)
    return [(each.checkpoint, shard) for each in plans for shard in each.shards]


def run_campaign(folder, campaign):
    """What the workflow's jobs call, in their order, without the time that each takes to start."""
    run = new_run(folder, campaign)
    pass_gates(run)
    for checkpoint, shard in plan(run):
        run_shard(run, checkpoint, shard, run.campaign.sweep.cores)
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
