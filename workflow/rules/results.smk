# The results as Snakemake's outputs: targets, inputs of other rules, and parts of `--report`.
#
# `aggregate` writes them, since which there are depends on the gates, and since Snakemake would
# delete the outputs of a job that fails. `update` keeps these rules from deleting them too.
RESULTS = "results/{campaign}"
CHECK = (
    "for file in {output:q}; do test -e $file || "
    '{{ echo "$file was not written: the lines at the end of the run say why" | tee {log:q} >&2; exit 1; }}; done'
)


rule report_page:
    input:
        aggregated,
    output:
        update(report(f"{RESULTS}/report.html", category="Report")),
        update(f"{RESULTS}/gates.parquet"),
        update(f"{RESULTS}/manifest.json"),
    log:
        ".snakemake/sweepgate/{campaign}/report_page.log",
    wildcard_constraints:
        campaign=WHOLE,
    localrule: True
    conda:
        head_environment
    shell:
        CHECK


rule scores:
    input:
        aggregated,
    output:
        [update(f"{RESULTS}/{table}.parquet") for table in ("rollouts", "summary", "comparisons")],
        [
            update(report(f"{RESULTS}/tables/{table}.{form}", category="Tables"))
            for table in ("paper", "overall", "tasks")
            for form in ("csv", "md", "tex")
        ],
    log:
        ".snakemake/sweepgate/{campaign}/scores.log",
    wildcard_constraints:
        campaign=WHOLE,
    localrule: True
    conda:
        head_environment
    shell:
        CHECK


rule further_table:
    input:
        aggregated,
    output:
        update(f"{RESULTS}/{{table}}"),
    log:
        ".snakemake/sweepgate/{campaign}/{table}.log",
    wildcard_constraints:
        campaign=WHOLE,
        table=r"(errors|diagnoses|calibration)\.parquet|results\.json",
    localrule: True
    conda:
        head_environment
    shell:
        CHECK
