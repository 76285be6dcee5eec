import re
import sys
from dataclasses import replace
from itertools import count

from sweepgate.base.shipped import shipped
from sweepgate.gates import FIDELITY_JOB
from sweepgate.workflow.resources import saved_campaign, saved_needs

RUN = "results/{campaign}/.runs/{run}"
RECEIPTS = f"{RUN}/receipts"
LOGS = "results/{campaign}/logs/{run}"
COMMAND = "{params.python:q} -P -m sweepgate.workflow.job {output:q} {log:q} {threads}"
CPU_JOB = f"{COMMAND} 0 {{resources.attempt}}"
GPU_JOB = f"{COMMAND} {{resources.gpu}} {{resources.attempt}}"

# Only the head process reads the campaign; a cluster job reads the run that the head has saved.
HEAD = None
if workflow.is_main_process:
    from sweepgate.workflow.head import open_head
    from sweepgate.workflow.upstream import force

    # Snakemake would merge the demo into the user's campaign, so it is read only if there is none.
    if not workflow.overwrite_configfiles and not {"benchmark", "benchmarks"} & set(config):

        configfile: shipped() / "config/config.yaml"

    HEAD = open_head(workflow, config)
    shares = any(each.shared_servers for each in HEAD.runs)
    if shares and workflow.global_resources.get("shared_server").value is None:
        workflow.register_resource("shared_server", 1)


# `campaign` is a folder within results/: the whole campaign's, or that of one of its benchmarks.
RUNS = HEAD.runs if HEAD else []
WHOLE = re.escape(HEAD.wildcards["campaign"]) if HEAD else "[^/]+"
EACH = "|".join(re.escape(each.run.place) for each in RUNS) or "[^/]+(?:/benchmarks/[^/]+)?"


wildcard_constraints:
    campaign=EACH,
    run=re.escape(HEAD.wildcards["run"]) if HEAD else "[^/]+",
    name="[^/]+",
    shard="[0-9a-f]+",


def receipt(rule, of, **wildcards):
    return str(rule.output[0]).format(**of.wildcards, **wildcards)


def need(job, resource):
    """Snakemake asks again for each try, by when the head may have raised it."""

    def amount(wildcards):
        name = wildcards.get("name")
        if HEAD:
            return getattr(HEAD.of(wildcards).needs(job, name), resource)
        return getattr(saved_needs(RUN.format(**wildcards), job, name), resource)

    return amount


def software(key):
    """The campaign's conda environment or container. Snakemake uses it under `--sdm`."""

    def named(wildcards):
        if HEAD:
            return getattr(HEAD.of(wildcards).run.campaign.software, key)
        return saved_campaign(RUN.format(**wildcards))["software"][key]

    return named


def python(wildcards):
    """That of the job's own environment, if it has one."""
    return "python" if any(software(k)(wildcards) for k in ("conda", "container")) else sys.executable


def head_environment(wildcards):
    """None, for the rules that run beside the head process."""


def shared_server(wildcards):
    """Two jobs must not interleave their episodes on a running server that may hold state."""
    return int(bool(HEAD) and wildcards.name in HEAD.of(wildcards).shared_servers)


def this_attempt(wildcards, attempt):
    """As a resource, since that is all that a script can see of it."""
    return attempt


def in_head(inputs):
    """An input function. In a cluster job it gives nothing, since the head has seen to that."""

    def function(wildcards):
        if not HEAD:
            return []
        HEAD.settle(workflow)
        return inputs(wildcards)

    return function


def receipts_of(jobs, head):
    return [
        *[receipt(rules.fidelity_gates, head)] * jobs.fidelity,
        *(receipt(rules.checkpoint_gates, head, name=name) for name in jobs.gates),
        *(receipt(rules.shard, head, name=name, shard=shard) for name, shard in jobs.shards),
    ]


@in_head
def jobs_of_round(wildcards):
    head = HEAD.of(wildcards)
    return receipts_of(head.round(wildcards.stage, int(wildcards.number)), head)


def after(head, *stages):
    """The rounds that are through. Snakemake asks again when the next has run."""
    through = []
    for stage in stages if HEAD.runs_jobs else ():
        for number in count():
            if not head.round(stage, number):
                break
            checkpoints.round.get(**head.wildcards, stage=stage, number=str(number))
            through.append(receipt(rules.round, head, stage=stage, number=number))
    return through


@in_head
def all_rounds(wildcards):
    """A dry run shows the jobs that can be foreseen."""
    head = HEAD.of(wildcards)
    return receipts_of(head.preview.jobs, head) if head.preview else after(head, "gates", "sweep")


@in_head
def each_aggregated(wildcards):
    force(workflow, rules.aggregate)
    return [receipt(rules.aggregate, each) for each in RUNS if not each.schedule.up_to_date]


@in_head
def aggregated(wildcards):
    if not HEAD.up_to_date:
        force(workflow, last := rules.join if HEAD.joins else rules.aggregate)
        return receipt(last, HEAD)
    return ancient(str(HEAD.last_receipt)) if HEAD.last_receipt.exists() else []


@in_head
def results(wildcards):
    """A campaign in which the gates block every checkpoint has a report, and no scores."""
    if HEAD.runs_jobs and HEAD.up_to_date:
        return []  # then `all` runs, and the handlers print the scores
    if HEAD.runs_jobs and HEAD.joins:  # waiting here for one benchmark would hold up the others
        own = [rules.report_page]
    else:
        after(RUNS[0], "gates", "sweep")
        own = [rules.report_page, *[rules.scores] * HEAD.has_scores]
    return [str(file).format(**HEAD.wildcards) for each in own for file in each.output]


def gates_of(head):
    @in_head
    def inputs(wildcards):
        if head.schedule.up_to_date or not (HEAD.runs_jobs or head.preview):
            return []
        if head.preview:
            return receipts_of(replace(head.preview.jobs, plans=[]), head)
        return after(head, "gates") + receipts_of(head.last_gates(), head)

    return inputs


@in_head
def passed(wildcards):
    """As a module: the input of a rule that needs the campaign's tables, with no gate blocking."""
    return str(HEAD.passed_marker)
