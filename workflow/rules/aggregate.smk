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


# Once the marker is there, it has no rule, since its input's name is new in each run.
if HEAD and not HEAD.alone and not HEAD.passed_marker.exists():

    rule mark_passed:
        input:
            outdated_tables,
        output:
            touch("results/{campaign}/.passed/{identity}"),
        localrule: True
        script:
            "../scripts/passed.py"
