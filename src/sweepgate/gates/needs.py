"""What several gates need, for `Gate.needs`. Each says why it is missing, or gives None."""

from sweepgate.base.files import locate
from sweepgate.gates.context import Context
from sweepgate.gates.spread import spread
from sweepgate.policies.hosting import SCRIPTED
from sweepgate.teachers.exports import find_export


def declared_teacher(context: Context) -> str | None:
    if context.campaign.teacher is not None:
        return None
    benchmark = context.benchmark
    if benchmark.can("teacher") or benchmark.can("demonstrations"):
        return "the campaign has no teacher; add `teacher: {source: scripted}`, or a path"
    return f"{benchmark.settings.name} has no teacher, and reads no demonstrations"


def teacher(context: Context) -> str | None:
    """Episodes of a teacher that can be replayed."""
    if context.campaign.teacher is None or context.episodes:
        return declared_teacher(context)
    source = context.campaign.teacher.source
    if source != "scripted":
        data = find_export(locate(source, "teacher.source"), context.benchmark)
        if data.is_stateless:
            return (
                f"{data.format} keeps no simulator states, so {source} cannot be replayed: "
                "give it as teacher.export.path, and the data it was made from as the source"
            )
    return f"{source} holds no episode of this campaign's tasks"


def bare_replay(context: Context) -> str | None:
    if context.benchmark.can("replay_bare"):
        return None
    return "the benchmark's adapter has no `replay_bare`"


def success(context: Context) -> str | None:
    """Only an episode tells, since some environments report it at their last step alone."""
    first = context.play(spread(context.benchmark.sequences())[0])[0]
    return "the benchmark reports no success" if first.outcome == "completed" else None


def own_policy(context: Context) -> str | None:
    if context.checkpoint.policy != SCRIPTED:
        return None
    return "the benchmark's own teacher may plan from the start, not from what it observes"


def contract(context: Context) -> str | None:
    return "the contract is refused" if context.evaluator.resolution.status == "refused" else None


def frames(context: Context) -> str | None:
    return (
        None if context.evaluator.resolution.view.cameras else "the checkpoint is served no frames"
    )
