"""Do the checkpoint's weights, and they alone, decide what the policy does?"""

import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from sweepgate.base.errors import Changed, describe
from sweepgate.contracts.native import Array
from sweepgate.gates.clearance import Clearance
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding, fault, warning
from sweepgate.gates.gate import Gate, NeedsAllGates
from sweepgate.gates.moments import answers_at, gaps, moments_of, size_of
from sweepgate.policies.base import Policy
from sweepgate.policies.host import LOAD_SEED
from sweepgate.policies.hosting import instance_limit, open_policy
from sweepgate.rollout.workers import LOAD_GRACE, heartbeat
from sweepgate.run.answers import KERNELS, NOISE_FACTOR, Answers
from sweepgate.run.guard import ModelGuard

SAME = 1e-4  # of the actions' size: two models differ by more, and float32's rounding by less
MOST = 0.75  # of the moments; rounding can tip a discrete action at one or two


def _loaded(context: Context) -> str | None:
    if context.checkpoint.weights is None or instance_limit(context.checkpoint):
        return "sweepgate loads no weights for this checkpoint"
    return None


def check(context: Context) -> Iterator[Finding]:
    moments = moments_of(context)

    def load(opened: AbstractContextManager[Policy]) -> list[Array]:
        context.evaluator.close()  # two models may not fit the GPU
        heartbeat(LOAD_GRACE)
        with opened as policy:
            return answers_at(context, moments, policy=policy)

    own = answers_at(context)
    calls = float(gaps(own, answers_at(context)).max())
    other = load(context.guard.open(LOAD_SEED + 1, ask=False))
    if judge_loads(own, other, calls).verdict == "fail":  # unless playing has changed the first
        own = load(context.guard.open(ask=False))
    yield judge_loads(own, other, calls)
    if not context.may_have_series:
        return
    with tempfile.TemporaryDirectory() as folder:
        empty = Path(folder) / (Path(str(context.checkpoint.weights)).name or "weights")
        empty.touch()
        try:
            emptied = context.checkpoint.model_copy(update={"weights": str(empty)})
            hollow = load(open_policy(emptied, context.benchmark, context.policy_log))
        except (Exception, SystemExit):
            hollow = None
    if hollow is None or not _same(own, hollow):
        message = "it does not act so with an empty file for weights"
        yield Finding("pass", message, clearance=Clearance(reads_weights=True))
    elif name := _sibling(context):
        try:
            sibling = load(ModelGuard(context.run, name, context.policy_log).open(ask=False))
        except Changed as change:
            yield Finding("skipped", f"not compared with {name}: {change.cause}")
        except (Exception, SystemExit) as error:
            yield Finding(
                "skipped", f"not compared with {name}, which fails with {describe(error)}"
            )
        else:
            yield judge_sibling(name, own, sibling, unread=True)


def further(context: Context) -> Iterator[Finding]:
    """From stored answers. Its files are laid out as its lead's, which were loaded twice."""
    run, lead = context.run, context.lead
    assert context.name and lead
    ours, theirs = Answers.load(run.answers_path(context.name)), lead.answers(run.results)
    if not (ours and theirs and len(ours.answers) == len(theirs.answers)):
        raise NeedsAllGates("its stored answers are not to its lead's questions")
    if run.keys.checkpoints[context.name].weights == lead.keys.weights:
        yield Finding("pass", f"it has the weights of {lead.name}")
    elif _same(ours.answers, theirs.answers) and not lead.clearance.reads_weights:
        raise NeedsAllGates(f"it acts just as {lead.name} does")
    else:
        yield judge_sibling(lead.name, ours.answers, theirs.answers, unread=False)


def _same(own: list[Array], other: list[Array]) -> bool:
    return bool(gaps(own, other).mean() <= SAME * size_of(own))


def _sibling(context: Context) -> str | None:
    """The nearest checkpoint of its series that has other weights."""
    place = context.run.series_of(str(context.name)).checkpoints.index
    own = place(str(context.name))
    return min(context.series, key=lambda name: abs(place(name) - own), default=None)


def judge_loads(first: list[Array], second: list[Array], calls: float) -> Finding:
    """The two loads had different seeds. `calls`: the most that two calls of one load differ."""
    loads = gaps(first, second)
    evidence = {"between_loads": loads, "between_calls": calls}
    seen = f"two loads of the weights differ by {loads.mean():.2g}, two calls by {calls:.2g}"
    if np.mean(loads > max(NOISE_FACTOR * calls, KERNELS * size_of(first))) >= MOST:
        return fault(
            "Part of the model is not loaded from the weights.",
            f"{seen}: part of the model keeps its random initial values",
            "load the weights strictly, and see which names they lack",
            evidence=evidence,
        )
    return Finding("pass", seen, evidence=evidence)


def judge_sibling(sibling: str, own: list[Array], theirs: list[Array], unread: bool) -> Finding:
    """`unread`: it acts the same with an empty file for weights."""
    if not _same(own, theirs):
        gap = gaps(own, theirs).mean()
        return Finding("pass", f"its actions differ from {sibling}'s by {gap:.2g}")
    seen = f"it acts just as {sibling} does at {len(own)} moments, though their weights differ"
    if unread:
        return fault(
            "The policy does not read its weights.",
            f"{seen}, and just so with an empty file for weights",
            "make `load` read the path that it is given",
            evidence={"same_as": sibling},
        )
    return warning(
        "Two checkpoints with different weights act the same.",
        f"{seen}: the files may hold one model, or `load` may skip the part in which they differ",
        "nothing, if their scores differ. Otherwise check that they are not copies, and that "
        "`load` reads all of the weights",
        evidence={"same_as": sibling},
    )


GATE = Gate("weights", "checkpoint", check, further, needs=(_loaded,), explain=check)
