from sweepgate.gates import DRAWING_JOB
from sweepgate.gates.running import raise_if_killed, run_checkpoint_gates, run_drawing_gates
from sweepgate.workflow.job import job

with job(snakemake) as run:
    if (name := snakemake.wildcards.name) == DRAWING_JOB:
        raise_if_killed(run_drawing_gates(run))
    else:
        raise_if_killed(run_checkpoint_gates(run, name, snakemake.threads))
