from sweepgate.gates.verdicts import findings_so_far, write_gates_table
from sweepgate.workflow.job import job

with job(snakemake) as run:
    write_gates_table(run, findings_so_far(run))
