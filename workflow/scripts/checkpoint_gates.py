from sweepgate.gates.running import run_checkpoint_gates
from sweepgate.workflow.job import job

with job(snakemake) as run:
    run_checkpoint_gates(run, snakemake.wildcards.name)
