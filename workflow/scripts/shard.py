from sweepgate.base.errors import Killed
from sweepgate.sweep.shard import run_shard
from sweepgate.workflow.job import is_last_try, job

with job(snakemake) as run:
    name, shard = snakemake.wildcards.name, snakemake.wildcards.shard
    if kills := run_shard(run, name, shard, snakemake.threads, is_last_try(run, snakemake)):
        raise Killed(f"the job seems to lack memory: {kills[0]}")
