# The fidelity gates: a rule each, in a fixed order, and together one CPU job on a cluster.
for position, gate in enumerate(FIDELITY_GATES):

    rule:
        name:
            gate
        input:
            [f"{RECEIPTS}/{earlier}" for earlier in FIDELITY_GATES[:position]],
        output:
            touch(f"{RECEIPTS}/{gate}"),
        log:
            f"{LOGS}/{gate}.log",
        group:
            FIDELITY_JOB
        resources:
            mem_mb=need(FIDELITY_JOB, "mem_mb"),
            runtime=need(FIDELITY_JOB, "runtime", rules_in_job=len(FIDELITY_GATES)),
            attempt=this_attempt,
        conda:
            software("conda")
        container:
            software("container")
        script:
            "../scripts/fidelity_gate.py"


checkpoint fidelity:
    input:
        unpassed_fidelity,
    output:
        touch(f"{RECEIPTS}/fidelity"),
    log:
        f"{LOGS}/fidelity.log",
    localrule: True
    resources:
        mem_mb=BASE_MEM_MB,
    conda:
        head_environment
    script:
        "../scripts/gates_table.py"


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
    conda:
        software("conda")
    container:
        software("container")
    script:
        "../scripts/checkpoint_gates.py"


checkpoint verdict:
    input:
        unchecked_checkpoints,
    output:
        touch(f"{RECEIPTS}/verdict"),
    log:
        f"{LOGS}/verdict.log",
    localrule: True
    resources:
        mem_mb=BASE_MEM_MB,
    conda:
        head_environment
    script:
        "../scripts/gates_table.py"
