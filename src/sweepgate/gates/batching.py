"""Does `act_batch` answer each observation as `act` does?"""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from sweepgate.base.errors import describe
from sweepgate.contracts.native import Array, Observation
from sweepgate.gates import inputs
from sweepgate.gates.clearance import Clearance
from sweepgate.gates.context import GATE_SEED, Context
from sweepgate.gates.finding import Finding, fault, warning
from sweepgate.gates.gate import Gate
from sweepgate.gates.moments import answers_at, moments_of, probe_of, with_one_input_changed
from sweepgate.rollout.probe import NoAnswer
from sweepgate.rollout.queries import act_batch
from sweepgate.rollout.workers import heartbeat
from sweepgate.run.answers import gap

# An answer is another action if its mean distance from `act`'s passes all three of these.
SPREAD_SHARE = 0.2  # of the distance between the answers to different observations
ROUNDING = 0.03  # of the actions' size: a few units in bfloat16's last place
NOISE_FACTOR = 3  # times the furthest that `act` is from itself
# Below ROUNDING, it still is one if it is this many times nearer to another observation's answer.
NEARER = 100
MOVED_SHARE = 0.5  # of the moments, at which another member's input has to change the answer
DEFECT_SHARE = 0.25  # of the answers; rounding can flip one discrete action, but not this many


@dataclass(frozen=True)
class Answers:
    """Each row is one answer's actions, flat."""

    alone: Array  # from `act`, for each observation
    reseeded: Array  # the same, under another seed
    batched: Array  # from `act_batch`
    asked: Array  # for each row of `batched`, the number of its observation


ALONE = "a job has one simulator, so it has no queries to batch"


def _useful(context: Context) -> str | None:
    return ALONE if context.cores == 1 and not context.may_have_series else None


def _act_batch(context: Context) -> str | None:
    if hasattr(probe_of(context).policy, "act_batch"):
        return None
    own = f"the policy has no act_batch, so each of a job's {context.cores} simulators has its own"
    return ALONE if context.cores == 1 else own


def check(context: Context) -> Iterator[Finding]:
    """Unless the campaign asks for several simulators, a job can do without batches."""
    finding = _judged(context, max(context.cores, 2))
    if context.cores == 1:
        yield Finding("skipped", ALONE, clearance=Clearance(stateless=finding.clearance.batch))
    elif finding.verdict == "fail" and context.campaign.sweep.cores == 1:
        seen = f"each simulator loads its own policy, since {finding.seen}"
        yield replace(finding, seen=seen).blocking_if(False)
    else:
        yield finding


def _judged(context: Context, cores: int) -> Finding:
    moments = moments_of(context)
    try:
        answers = measure(context, moments, cores)
        mixed = mixed_inputs(context, answers)
    except Exception as error:
        context.evaluator.close()
        return fault(
            "The policy fails when it is asked in batches.",
            f"asked alone and in batches of up to {cores}, the policy failed with "
            f"{describe(error)}",
            "mend act_batch or remove it; if memory ran out, lower sweep.cores",
        )
    finding = judge(answers)
    # Answers that are another observation's whole, or that follow a memory, show as the state.
    alone = len(mixed) == 1 and mixed != ["the state"]
    return judge_mixed(mixed) if alone or (mixed and not finding.blocks) else finding


def mixed_inputs(context: Context, answers: Answers) -> list[str]:
    """The inputs that change an answer when only the other member of its batch has them changed."""
    moments, probe = moments_of(context), context.probe()
    noise = np.abs(answers.reseeded - answers.alone).mean(axis=1).max()
    least = max(NOISE_FACTOR * noise, ROUNDING * np.abs(answers.alone).mean())

    def beside(own: Observation, other: Observation, place: int) -> Array:
        heartbeat()
        batch = [deepcopy(probe.served(other)), deepcopy(probe.served(other))]
        batch[place] = deepcopy(probe.served(own))
        probe.policy.reset(GATE_SEED)
        return probe.chunk(act_batch(probe.policy, batch)[place]).actions.astype(float)

    usual = [[beside(own, own, place) for place in (0, 1)] for own in moments]
    mixed = []
    for name, others in with_one_input_changed(context, moments).items():
        try:
            alone = answers_at(context, others)
        except NoAnswer:  # as for an instruction that it has no embedding of
            probe = context.probe()
            continue
        moved = taken = 0
        for own, other, theirs, before in zip(moments, others, alone, usual, strict=True):
            after = [beside(own, other, place) for place in (0, 1)]
            gaps = [(gap(a, b), gap(a, theirs)) for a, b in zip(after, before, strict=True)]
            moved += any(away > least for away, _ in gaps)
            taken += any(away > max(least, NEARER * near) for away, near in gaps)
        if taken or moved >= MOVED_SHARE * len(moments):
            mixed.append(name)
    return mixed


def judge_mixed(mixed: list[str]) -> Finding:
    return fault(
        "In a batch, one observation changes the answer to another.",
        f"act_batch answers one observation otherwise when {' or '.join(mixed)} of another in its "
        "batch changes, so episodes would disturb one another",
        "keep each member's inputs apart. If this is waived, each simulator loads its own policy",
        evidence={"mixed": mixed},
    )


def measure(context: Context, moments: list[Observation], largest: int) -> Answers:
    """The smallest and the largest batch, in both orders, with no `reset` between them."""
    alone, reseeded = (
        [answer.ravel() for answer in answers_at(context, moments, seed)] for seed in (GATE_SEED, 1)
    )
    numbers = np.arange(len(moments))
    batches = [*np.resize(numbers, (-(-len(numbers) // 2), 2))]
    batches += [*np.resize(numbers[::-1], (-(-len(numbers) // largest), largest))]
    probe, batched = context.probe(), []
    for batch in batches:
        heartbeat()
        outputs = act_batch(probe.policy, [deepcopy(probe.served(moments[n])) for n in batch])
        batched += [probe.chunk(output).actions.astype(float).ravel() for output in outputs]
    asked = np.concatenate(batches)
    for number, row in zip(asked, batched, strict=True):
        if len(row) != len(alone[number]) == len(reseeded[number]):
            raise ValueError(f"act_batch gives {len(row)} numbers and act {len(alone[number])}")
    width = min(map(len, (*alone, *reseeded, *batched)))  # chunks may vary in length
    tables = (np.array([row[:width] for row in rows]) for rows in (alone, reseeded, batched))
    return Answers(next(tables), next(tables), next(tables), asked)


def judge(answers: Answers) -> Finding:
    alone, batched, total = answers.alone, answers.batched, len(answers.batched)
    most = float(np.abs(batched - alone[answers.asked]).max())
    noise = float(np.abs(answers.reseeded - alone).mean(axis=1).max())
    variety = float(np.abs(alone[:, None] - alone).mean())
    to_each = np.abs(batched[:, None] - alone).mean(axis=2)
    to_own = to_each[np.arange(total), answers.asked]
    swapped = to_own > NEARER * to_each.min(axis=1)
    far = to_own > max(SPREAD_SHARE * variety, NOISE_FACTOR * noise)
    other = far & (swapped | (to_own > ROUNDING * np.abs(alone).mean()))
    evidence = {"answers": total, "gap": most, "noise": noise, "other": int(other.sum())}
    if other.mean() >= DEFECT_SHARE:
        cause = (
            "they are the answers to other observations, so return them in the order asked"
            if swapped[other].all()
            else "it prepares its input otherwise, or shares state between observations or calls "
            "(a queue of actions, a model in training mode), so mend it or remove it"
        )
        return fault(
            "The policy gives other actions in a batch than alone.",
            f"{other.sum()} of {total} answers of act_batch are other actions than act's, by up "
            f"to {most:.2g}: {cause}",
            "mend or remove `act_batch`. If this gate is waived, each simulator loads its own "
            "policy",
            evidence=evidence,
        )
    shown = Clearance(batch=True, stateless=True, batches_differ=bool(most))
    if not most:
        message = f"act_batch gives act's bits in {total} answers, so a job loads one model"
        return Finding("pass", message, evidence=evidence, clearance=shown)
    cause = (
        f"act differs from itself too, by {noise:.2g} on average, and a batch's noise cannot "
        "follow each episode's seed"
        if noise
        else f"{other.sum()} are other actions, as when rounding tips a discrete choice"
        if other.any()
        else "that is the size of rounding"
    )
    return warning(
        "Batching changes the actions slightly, so a rerun will not be identical.",
        f"{total} answers of act_batch differ from act's by up to {most:.2g}: {cause}. Which "
        "queries share a batch depends on timing, so a rerun will not give the same bits",
        "nothing, unless you need identical reruns: then set `sweep.cores: 1` or remove "
        "`act_batch`",
        evidence=evidence,
        clearance=shown,
    )


GATE = Gate(
    "batching",
    "series",
    check,
    revision=3,
    inputs=(inputs.cores,),
    needs=(_useful, _act_batch),
)
