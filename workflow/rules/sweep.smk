rule shard:
    output:
        touch(f"{RECEIPTS}/shard/{{name}}/{{shard}}"),
    log:
        f"{LOGS}/shard-{{name}}-{{shard}}.log",
    threads: need("shard", "threads")
    resources:
        gpu=need("shard", "gpu"),
        mem_mb=need("shard", "mem_mb"),
        runtime=need("shard", "runtime"),
        shared_server=shared_server,
        attempt=this_attempt,
    params:
        python=python,
    conda:
        software("conda")
    container:
        software("container")
    shell:
        GPU_JOB


# No later job exists until this has run, since the head plans each round from the ones before.
checkpoint round:
    input:
        jobs_of_round,
    output:
        touch(f"{RECEIPTS}/round/{{stage}}-{{number}}"),
    log:
        f".snakemake/sweepgate/{{campaign}}/{{run}}-{{stage}}-{{number}}.log",
    wildcard_constraints:
        stage="gates|sweep",
    localrule: True
    conda:
        head_environment
    shell:
        "true"
