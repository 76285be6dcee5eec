from sweepgate.sweep.shard import run_shard
from sweepgate.workflow.job import job

with job(snakemake) as run:
    run_shard(run, snakemake.wildcards.name, snakemake.wildcards.shard, snakemake.threads)
