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
            "fidelity_gates"
        resources:
            mem_mb=needs.CPU_JOB_MEM_MB,
            runtime=needs.CPU_JOB_MINUTES,
        script:
            "../scripts/fidelity_gate.py"


checkpoint fidelity:
    input:
        f"{RECEIPTS}/{FIDELITY_GATES[-1]}",
    output:
        touch(f"{RECEIPTS}/fidelity"),
    log:
        f"{LOGS}/fidelity.log",
    localrule: True
    resources:
        mem_mb=needs.BASE_MEM_MB,
    script:
        "../scripts/gates_table.py"


rule checkpoint_gates:
    output:
        touch(f"{RECEIPTS}/checkpoint_gates/{{name}}"),
    log:
        f"{LOGS}/gates-{{name}}.log",
    threads: lambda wildcards: sweep_of(wildcards).cores
    resources:
        gpu=lambda wildcards: sweep_of(wildcards).gpus,
        mem_mb=lambda wildcards: needs.sweep_mem_mb(sweep_of(wildcards)),
        runtime=lambda wildcards: sweep_of(wildcards).runtime,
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
        mem_mb=needs.BASE_MEM_MB,
    script:
        "../scripts/gates_table.py"
