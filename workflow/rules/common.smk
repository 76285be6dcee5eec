import re

from sweepgate.base.shipped import shipped
from sweepgate.gates import FIDELITY_GATES
from sweepgate.workflow.resources import BASE_MEM_MB, FIDELITY_JOB, saved_campaign, saved_needs

RUN = "results/{campaign}/.runs/{run}"
RECEIPTS = f"{RUN}/receipts"
LOGS = "results/{campaign}/logs/{run}"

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


def need(job, resource, rules_in_job=1):
    """Snakemake asks again for each try, by when the head may have raised it."""

    def amount(wildcards):
        name = wildcards.get("name")
        if HEAD:
            needs = HEAD.ledger.needs(job, name)
        else:
            needs = saved_needs(RUN.format(**wildcards), job, name)
        if resource == "gpu" and HEAD and HEAD.gpu_slots:  # as Snakemake does for threads
            return min(needs.gpu, len(HEAD.gpu_slots))
        return getattr(needs, resource) // rules_in_job

    return amount


def software(key):
    """The campaign's conda environment or container. Snakemake uses it under `--sdm`."""

    def named(wildcards):
        if HEAD:
            return getattr(HEAD.run.campaign.software, key)
        return saved_campaign(RUN.format(**wildcards))["software"][key]

    return named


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


def after(name, needed):
    """No later job exists until the checkpoint has run. Where nothing runs, they are shown."""
    if needed and HEAD.runs_jobs:
        getattr(checkpoints, name).get(**HEAD.wildcards)
    return [receipt(getattr(rules, name))] if needed else []


@in_head
def unpassed_fidelity():
    return [receipt(getattr(rules, FIDELITY_GATES[-1]))] if HEAD.schedule.unpassed else []


@in_head
def unchecked_checkpoints():
    gates = after("fidelity", HEAD.schedule.unpassed)
    names = (HEAD.preview or HEAD.schedule).unchecked
    return gates + [receipt(rules.checkpoint_gates, name=name) for name in names]


@in_head
def missing_shards():
    gates = after("verdict", HEAD.schedule.needs_gates)
    return gates + [receipt(rules.shard, name=name, shard=shard) for name, shard in HEAD.shards()]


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
    after("verdict", HEAD.schedule.needs_gates)
    own = [rules.report_page, *[rules.scores] * HEAD.has_scores]
    return [str(file).format(**HEAD.wildcards) for each in own for file in each.output]


@in_head
def gates_table():
    return [] if HEAD.schedule.up_to_date else receipt(rules.verdict)


@in_head
def passed():
    """As a module: the input of a rule that needs the campaign's tables, with no gate blocking."""
    return str(HEAD.passed_marker)
