from sweepgate.report.aggregate import aggregate
from sweepgate.workflow.job import job

with job(snakemake) as run:
    aggregate(run)
