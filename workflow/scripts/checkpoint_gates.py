from sweepgate.gates.running import raise_if_killed, run_checkpoint_gates
from sweepgate.workflow.job import job

with job(snakemake) as run:
    findings = run_checkpoint_gates(run, snakemake.wildcards.name)
    raise_if_killed(findings)
