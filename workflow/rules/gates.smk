rule fidelity_gates:
    output:
        touch(f"{RECEIPTS}/{FIDELITY_JOB}"),
    log:
        f"{LOGS}/{FIDELITY_JOB}.log",
    resources:
        mem_mb=need(FIDELITY_JOB, "mem_mb"),
        runtime=need(FIDELITY_JOB, "runtime"),
        attempt=this_attempt,
    params:
        python=python,
    conda:
        software("conda")
    container:
        software("container")
    shell:
        CPU_JOB


# Also the gates of the whole campaign that draw, under the name `_campaign`.
rule checkpoint_gates:
    output:
        touch(f"{RECEIPTS}/checkpoint_gates/{{name}}"),
    log:
        f"{LOGS}/gates-{{name}}.log",
    threads: need("checkpoint_gates", "threads")
    resources:
        gpu=need("checkpoint_gates", "gpu"),
        mem_mb=need("checkpoint_gates", "mem_mb"),
        runtime=need("checkpoint_gates", "runtime"),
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
