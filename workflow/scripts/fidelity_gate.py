from sweepgate.gates.running import run_fidelity_gate
from sweepgate.workflow.job import job

with job(snakemake) as run:
    run_fidelity_gate(run, snakemake.rule)
