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
    conda:
        software("conda")
    container:
        software("container")
    script:
        "../scripts/shard.py"
