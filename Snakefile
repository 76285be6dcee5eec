"""sweepgate: gates, then the sweep, then the tables. See docs/architecture.md."""


include: "workflow/rules/common.smk"
include: "workflow/rules/gates.smk"
include: "workflow/rules/sweep.smk"
include: "workflow/rules/aggregate.smk"
include: "workflow/rules/results.smk"
include: "workflow/rules/handlers.smk"


rule all:
    default_target: True
    input:
        results,


rule gates:
    input:
        [gates_of(each) for each in RUNS],
