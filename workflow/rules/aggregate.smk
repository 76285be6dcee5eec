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
    conda:
        software("conda")
    container:
        software("container")
    script:
        "../scripts/aggregate.py"


# Once the marker is there, it has no rule, since its input's name is new in each run.
if HEAD and not HEAD.alone and not HEAD.passed_marker.exists():

    rule mark_passed:
        input:
            aggregated,
        output:
            touch("results/{campaign}/.passed/{identity}"),
        localrule: True
        conda:
            head_environment
        script:
            "../scripts/passed.py"
