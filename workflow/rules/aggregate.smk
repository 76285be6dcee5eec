rule aggregate:
    input:
        missing_shards,
    output:
        touch(f"{RECEIPTS}/aggregate"),
    log:
        f"{LOGS}/aggregate.log",
    resources:
        mem_mb=need("aggregate", "mem_mb"),
        runtime=need("aggregate", "runtime"),
        attempt=this_attempt,
    script:
        "../scripts/aggregate.py"
