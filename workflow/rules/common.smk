import re

from sweepgate.base.shipped import shipped
from sweepgate.gates import FIDELITY_GATES
from sweepgate.workflow.resources import BASE_MEM_MB, FIDELITY_JOB, saved_needs

RUN = "results/{campaign}/.runs/{run}"
RECEIPTS = f"{RUN}/receipts"
LOGS = "results/{campaign}/logs/{run}"

# Only the head process reads the campaign; a cluster job reads the run that the head has saved.
HEAD = None
if workflow.is_main_process:
    from sweepgate.workflow.head import open_head

    # Snakemake would merge the demo into the user's campaign, so it is read only if there is none.
    if not workflow.overwrite_configfiles and "benchmark" not in config:

        configfile: shipped() / "config/config.yaml"

    HEAD = open_head(workflow, config)
    if HEAD.shared_servers and workflow.global_resources.get("shared_server").value is None:
        workflow.register_resource("shared_server", 1)


# The user's own image, in the working directory. It is used only with `--sdm apptainer`.
container: "sweepgate.sif"


wildcard_constraints:
    campaign=re.escape(HEAD.wildcards["campaign"]) if HEAD else "[^/]+",
    run="[^/]+",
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
        return getattr(needs, resource) // rules_in_job

    return amount


def shared_server(wildcards):
    """Two jobs must not interleave their episodes on a running server that may hold state."""
    return int(bool(HEAD) and wildcards.name in HEAD.shared_servers)


def this_attempt(wildcards, attempt):
    """As a resource, since that is all that a script can see of it."""
    return attempt


def unpassed_fidelity(wildcards):
    if not HEAD or set(HEAD.unpassed).isdisjoint(FIDELITY_GATES):
        return []
    return [receipt(getattr(rules, FIDELITY_GATES[-1]))]


def unpassed_variants(wildcards):
    """A campaign without variants has no job for their gate."""
    return [receipt(rules.variants)] if HEAD and "variants" in HEAD.unpassed else []


def unchecked_checkpoints(wildcards):
    """No checkpoint's gates exist until the fidelity gates have passed."""
    if not HEAD:
        return []
    if HEAD.needs_fidelity:
        checkpoints.fidelity.get(**HEAD.wildcards)
    return [receipt(rules.checkpoint_gates, name=name) for name in HEAD.unchecked]


def missing_shards(wildcards):
    """No shard exists until the gates have passed."""
    if not HEAD:
        return []
    if HEAD.needs_gates:
        checkpoints.verdict.get(**HEAD.wildcards)
    return [receipt(rules.shard, name=name, shard=shard) for name, shard in HEAD.shards()]


def outdated_tables(wildcards):
    return [] if not HEAD or HEAD.up_to_date else receipt(rules.aggregate)


def gates_table(wildcards):
    return [] if not HEAD or HEAD.up_to_date else receipt(rules.verdict)


def passed(wildcards):
    """As a module: the input of a rule that needs the campaign's tables, with no gate blocking."""
    return str(HEAD.passed_marker) if HEAD else []
