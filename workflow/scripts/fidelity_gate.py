from sweepgate.gates.running import run_fidelity_gate
from sweepgate.sweep.jobs import raise_if_killed
from sweepgate.workflow.job import job

with job(snakemake) as run:
    findings = run_fidelity_gate(run, snakemake.rule)
    raise_if_killed(finding.message for finding in findings if finding.blocks)
