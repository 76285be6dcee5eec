"""Would a checkpoint that scores too low do better with more or less of each chunk executed?

A sound but weak policy may gain from that too, so it is asked only once a gate has blocked.
"""

from collections.abc import Iterator
from textwrap import indent

from sweepgate.contracts.edit import edit
from sweepgate.contracts.model import Contract
from sweepgate.contracts.neighbours import Neighbour
from sweepgate.contracts.resolve import resolve
from sweepgate.contracts.vocabulary import Action
from sweepgate.gates._contract.answers import Candidate
from sweepgate.gates._contract.arena import Arena
from sweepgate.gates._contract.duel import fight
from sweepgate.gates._contract.race import race
from sweepgate.gates.context import GATE_SEED, Context
from sweepgate.gates.finding import Finding
from sweepgate.gates.questions import Questions
from sweepgate.rollout.asking import ask, rows_of

SHARES = (1, 2, 5, 10)  # of the whole chunk, as divisors
HEATS = 3


def check_chunking(context: Context) -> Iterator[Finding]:
    questions, arena = Questions(context), Arena(context)
    output = ask(context.evaluator.policy, questions.served(questions.moments[0]), GATE_SEED)
    declared = len(questions.actions(output))
    whole = len(rows_of(output, _executing(context, None).resolution, context.benchmark))
    lengths = sorted({max(whole // share, 1) for share in SHARES} - {declared}, reverse=True)
    candidates = {steps: _executing(context, steps) for steps in lengths}
    starts = arena.starts_of(arena.starts)
    best = race(
        lengths,
        starts[:HEATS],
        lambda steps, start: arena.neighbour(candidates[steps], start).outcome == "success",
    )
    if best is None:
        return
    duel = fight(arena.pairs(candidates[best], starts[HEATS:]), rivals=1)
    if duel.confirmed:
        message = (
            f"with {best} steps of each chunk executed, not {declared}, it succeeds "
            f"{duel.both + duel.wins}/{duel.pairs} against {duel.both + duel.losses}/{duel.pairs} "
            f"from the same starts (p = {duel.p:.2g}). Write under `contract:`\n"
            + indent(candidates[best].neighbour.yaml, "  ")
        )
        yield Finding("fail", message, "defect", evidence={"execute": best})


def _executing(context: Context, steps: int | None) -> Candidate:
    contract = context.checkpoint.contract or Contract()
    entries = {"action": contract.action or Action()}
    other, lines = edit(contract, "action", entries, {"action": {"execute": steps}})
    resolution = resolve(other, context.benchmark.conventions, context.campaign.benchmark.cameras)
    return Candidate(Neighbour(other, f"{steps} steps of each chunk", "action", lines), resolution)
