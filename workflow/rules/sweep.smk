rule shard:
    output:
        touch(f"{RECEIPTS}/shard/{{name}}/{{shard}}"),
    log:
        f"{LOGS}/shard-{{name}}-{{shard}}.log",
    threads: lambda wildcards: sweep_of(wildcards).cores
    resources:
        gpu=lambda wildcards: sweep_of(wildcards).gpus,
        mem_mb=lambda wildcards: needs.sweep_mem_mb(sweep_of(wildcards)),
        runtime=lambda wildcards: sweep_of(wildcards).runtime,
    script:
        "../scripts/shard.py"
