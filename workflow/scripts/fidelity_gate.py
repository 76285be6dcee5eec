from sweepgate.gates.running import raise_if_killed, run_fidelity_gate
from sweepgate.workflow.job import job, rule_of

with job(snakemake) as run:
    findings = run_fidelity_gate(run, rule_of(snakemake.output[0]))
    raise_if_killed(findings)
