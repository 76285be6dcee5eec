import re
import sys
from itertools import count

from sweepgate.base.shipped import shipped
from sweepgate.gates import FIDELITY_JOB
from sweepgate.workflow.resources import saved_campaign, saved_needs

RUN = "results/{campaign}/.runs/{run}"
RECEIPTS = f"{RUN}/receipts"
LOGS = "results/{campaign}/logs/{run}"
COMMAND = "{params.python:q} -P -m sweepgate.workflow.job {output:q} {log:q} {threads}"
CPU_JOB = COMMAND + " 0 {resources.attempt}"
GPU_JOB = COMMAND + " {resources.gpu} {resources.attempt}"

# Only the head process reads the campaign; a cluster job reads the run that the head has saved.
HEAD = None
if workflow.is_main_process:
    from sweepgate.workflow.head import open_head
    from sweepgate.workflow.upstream import force

    # Snakemake would merge the demo into the user's campaign, so it is read only if there is none.
    if not workflow.overwrite_configfiles and "benchmark" not in config:

        configfile: shipped() / "config/config.yaml"

    HEAD = open_head(workflow, config)
    if HEAD.shared_servers and workflow.global_resources.get("shared_server").value is None:
        workflow.register_resource("shared_server", 1)


wildcard_constraints:
    campaign=re.escape(HEAD.wildcards["campaign"]) if HEAD else "[^/]+",
    run=re.escape(HEAD.wildcards["run"]) if HEAD else "[^/]+",
    name="[^/]+",
    shard="[0-9a-f]+",


def receipt(rule, **wildcards):
    return str(rule.output[0]).format(**HEAD.wildcards, **wildcards)


def need(job, resource):
    """Snakemake asks again for each try, by when the head may have raised it."""

    def amount(wildcards):
        name = wildcards.get("name")
        needs = HEAD.needs(job, name) if HEAD else saved_needs(RUN.format(**wildcards), job, name)
        return getattr(needs, resource)

    return amount


def software(key):
    """The campaign's conda environment or container. Snakemake uses it under `--sdm`."""

    def named(wildcards):
        if HEAD:
            return getattr(HEAD.run.campaign.software, key)
        return saved_campaign(RUN.format(**wildcards))["software"][key]

    return named


def python(wildcards):
    """That of the job's own environment, if it has one."""
    return "python" if any(software(k)(wildcards) for k in ("conda", "container")) else sys.executable


def head_environment(wildcards):
    """None, for the rules that run beside the head process."""


def shared_server(wildcards):
    """Two jobs must not interleave their episodes on a running server that may hold state."""
    return int(bool(HEAD) and wildcards.name in HEAD.shared_servers)


def this_attempt(wildcards, attempt):
    """As a resource, since that is all that a script can see of it."""
    return attempt


def in_head(inputs):
    """An input function. In a cluster job it gives nothing, since the head has seen to that."""

    def function(wildcards):
        if not HEAD:
            return []
        HEAD.settle(workflow)
        return inputs()

    return function


def receipts_of(jobs):
    return [
        *[receipt(rules.fidelity_gates)] * jobs.fidelity,
        *(receipt(rules.checkpoint_gates, name=name) for name in jobs.gates),
        *(receipt(rules.shard, name=name, shard=shard) for name, shard in jobs.shards),
    ]


def jobs_of_round(wildcards):
    return receipts_of(HEAD.round(wildcards.stage, int(wildcards.number))) if HEAD else []


def after(*stages):
    """The rounds that are through. Snakemake asks again when the next has run."""
    through = []
    for stage in stages if HEAD.runs_jobs else ():
        for number in count():
            if not HEAD.round(stage, number):
                break
            checkpoints.round.get(**HEAD.wildcards, stage=stage, number=str(number))
            through.append(receipt(rules.round, stage=stage, number=number))
    return through


@in_head
def all_rounds():
    """A dry run shows the jobs that can be foreseen."""
    return receipts_of(HEAD.preview.jobs) if HEAD.preview else after("gates", "sweep")


@in_head
def aggregated():
    if not HEAD.schedule.up_to_date:
        force(workflow, rules.aggregate)
        return receipt(rules.aggregate)
    return ancient(str(HEAD.last_receipt)) if HEAD.last_receipt.exists() else []


@in_head
def results():
    """A campaign in which the gates block every checkpoint has a report, and no scores."""
    if HEAD.runs_jobs and HEAD.schedule.up_to_date:
        return []  # then `all` runs, and the handlers print the scores
    after("gates", "sweep")
    own = [rules.report_page, *[rules.scores] * HEAD.has_scores]
    return [str(file).format(**HEAD.wildcards) for each in own for file in each.output]


@in_head
def all_gates():
    if HEAD.schedule.up_to_date:
        return []
    return after("gates") + receipts_of(HEAD.last_gates())


@in_head
def passed():
    """As a module: the input of a rule that needs the campaign's tables, with no gate blocking."""
    return str(HEAD.passed_marker)
