from sweepgate.gates.running import run_checkpoint_gates
from sweepgate.sweep.jobs import raise_if_killed
from sweepgate.workflow.job import job

with job(snakemake) as run:
    findings = run_checkpoint_gates(run, snakemake.wildcards.name)
    raise_if_killed(finding.message for finding in findings if finding.blocks)
