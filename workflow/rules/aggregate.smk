rule aggregate:
    input:
        all_rounds,
    output:
        touch(f"{RECEIPTS}/aggregate"),
    log:
        f"{LOGS}/aggregate.log",
    resources:
        mem_mb=need("aggregate", "mem_mb"),
        runtime=need("aggregate", "runtime"),
        attempt=this_attempt,
    params:
        python=python,
    conda:
        software("conda")
    container:
        software("container")
    shell:
        CPU_JOB


rule join:
    input:
        each_aggregated,
    output:
        touch(f"{RECEIPTS}/join"),
    log:
        f"{LOGS}/join.log",
    wildcard_constraints:
        campaign=WHOLE,
    params:
        python=sys.executable,
    localrule: True
    conda:
        head_environment
    shell:
        "{params.python:q} -P -m sweepgate.report.joined"
        " results/{wildcards.campaign} {wildcards.run} 2> {log:q}"


# Once the marker is there, it has no rule, since its input's name is new in each run.
if HEAD and not HEAD.alone and not HEAD.passed_marker.exists():

    rule mark_passed:
        input:
            aggregated,
        output:
            touch("results/{campaign}/.passed/{identity}"),
        wildcard_constraints:
            campaign=WHOLE,
        params:
            python=sys.executable,
        localrule: True
        conda:
            head_environment
        shell:
            "{params.python:q} -P -m sweepgate.workflow.passed results/{wildcards.campaign}"
