"""Does the policy respond to each of its inputs, and forget an episode when it is reset?"""

from collections.abc import Iterator

from sweepgate.contracts.native import Array, Observation
from sweepgate.gates import needs
from sweepgate.gates.context import GATE_SEED, Context
from sweepgate.gates.finding import Finding, fault, warning
from sweepgate.gates.gate import Gate
from sweepgate.gates.moments import answers_at, gaps, moments_of, size_of, with_one_input_changed
from sweepgate.rollout.probe import NoAnswer
from sweepgate.run.answers import KERNELS, LAST_BITS, NOISE_FACTOR

NOISE_MARGIN = 1.5  # times the distance between two answers to one question
HISTORY = 3  # queries of an earlier episode


def check(context: Context) -> Iterator[Finding]:
    moments, answers = moments_of(context), answers_at(context)
    noise = float(gaps(answers, answers_at(context, moments[::-1])[::-1]).mean())
    size = size_of(answers)
    rounding = noise <= LAST_BITS * size
    suspect = not (rounding and context.clearance.episodes_repeat)  # a long queue answers alike
    if suspect and (leak := _leak(context, moments)) > LAST_BITS * size:
        yield fault(
            "The policy remembers the episode before, so scores would depend on their order.",
            f"after `reset`, the actions at one observation depend on what the episode before "
            f"showed (they differ by {leak:.2g})",
            "give the policy a method `reset(self, seed)` that clears its memory and action queue",
            evidence={"leak": leak},
        ).blocking_if(leak > KERNELS * size)  # two loads of one model can differ by less
        return
    changes: dict[str, float | None] = {}
    for name, changed in with_one_input_changed(context, moments).items():
        try:
            changes[name] = float(gaps(answers, answers_at(context, changed)).mean())
        except NoAnswer:  # as for an instruction that it has no embedding of: it has read it
            changes[name] = None
    if rounding:  # then so is a change of that size
        changes = {
            name: 0.0 if gap and gap < NOISE_FACTOR * noise else gap
            for name, gap in changes.items()
        }
    yield judge(changes, 0.0 if rounding else noise, _needed(context))


def _leak(context: Context, moments: list[Observation]) -> float:
    """Each history is played on a new load, and twice: noise would not repeat."""

    def after(history: Observation) -> list[Array]:
        context.evaluator.close()
        probe = context.probe()
        probe.policy.reset(GATE_SEED)
        for _ in range(HISTORY):
            probe.policy.act(probe.served(history))
        return answers_at(context)

    one, other = moments[0], moments[-1]
    first, first_again, second = after(one), after(one), after(other)
    leak = float(gaps(first, second).max())
    if leak <= NOISE_FACTOR * gaps(first, first_again).max():
        return 0.0
    return leak if leak > NOISE_FACTOR * gaps(second, after(other)).max() else 0.0


def _needed(context: Context) -> set[str]:
    """What the contract declares, and the instruction if it alone tells a suite's tasks apart."""
    needed = set()
    if contract := context.checkpoint.contract:
        needed |= {f"the camera {image.camera}" for image in (contract.images or {}).values()}
        needed |= {"the state"} if contract.state else set()
    posed = {(s.suite, t.task) for s in context.benchmark.sequences() for t in s.subtasks}
    if len(posed) > len({suite for suite, _ in posed}):
        needed.add("the instruction")
    return needed


def judge(changes: dict[str, float | None], noise: float, needed: set[str]) -> Finding:
    """It never blocks: a policy may be weak, or need no camera."""
    evidence = {"changes": changes, "noise": noise}
    heeded = [name for name, gap in changes.items() if gap is None or gap > NOISE_MARGIN * noise]
    unheeded = [name for name in changes if name not in heeded]
    beyond = f" by more than their own noise ({noise:.2g})" if noise else ""
    if missed := [name for name in unheeded if name in needed or not heeded]:
        return warning(
            "The policy ignores one of its inputs.",
            f"changing {' or '.join(missed)} does not change the actions{beyond}",
            "if the policy should use that, check that it reads the key under which the contract "
            "serves it",
            evidence=evidence,
            kind="bound" if noise else "sensitivity",
        )
    message = f"the actions respond to {' and '.join(heeded)}"
    message += f", not to {' or '.join(unheeded)}{beyond}" if unheeded else ""
    message += "" if noise else "; `reset` forgets what came before"
    return Finding("pass", message, evidence=evidence)


GATE = Gate("responses", "series", check, revision=2, needs=(needs.own_policy,), explain=check)
