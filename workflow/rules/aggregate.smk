rule aggregate:
    input:
        missing_shards,
    output:
        touch(f"{RECEIPTS}/aggregate"),
    log:
        f"{LOGS}/aggregate.log",
    resources:
        mem_mb=needs.CPU_JOB_MEM_MB,
        runtime=needs.CPU_JOB_MINUTES,
    script:
        "../scripts/aggregate.py"
