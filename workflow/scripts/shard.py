from sweepgate.sweep.jobs import raise_if_killed
from sweepgate.sweep.shard import run_shard
from sweepgate.workflow.job import is_last_try, job

with job(snakemake) as run:
    name, shard = snakemake.wildcards.name, snakemake.wildcards.shard
    raise_if_killed(run_shard(run, name, shard, snakemake.threads, is_last_try(run, snakemake)))
