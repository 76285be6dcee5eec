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
from sweepgate.gates._contract.halving import successive_halving
from sweepgate.gates._contract.rollouts import ContractRollouts
from sweepgate.gates._contract.sign_test import run_paired_test
from sweepgate.gates.context import GATE_SEED, Context
from sweepgate.gates.finding import Finding
from sweepgate.gates.moments import moments_of

SHARES = (1, 2, 5, 10)  # of the whole chunk, as divisors
ROUNDS = 3


def check_chunking(context: Context) -> Iterator[Finding]:
    probe, rollouts = context.probe(), ContractRollouts(context)
    output = probe.output(moments_of(context)[0], GATE_SEED)
    declared = len(probe.chunk(output).actions)
    whole = len(context.probe(None, _executing(context, None).resolution).chunk(output).actions)
    lengths = sorted({max(whole // share, 1) for share in SHARES} - {declared}, reverse=True)
    candidates = {steps: _executing(context, steps) for steps in lengths}
    starts = rollouts.starts_of(rollouts.starts)
    best = successive_halving(
        lengths,
        starts[:ROUNDS],
        lambda steps, start: rollouts.neighbour(candidates[steps], start).outcome == "success",
    )
    if best is None:
        return
    test = run_paired_test(rollouts.pairs(candidates[best], starts[ROUNDS:]), rivals=1)
    if test.confirmed:
        message = (
            f"with {best} steps of each chunk executed, not {declared}, it succeeds "
            f"{test.both + test.wins}/{test.pairs} against {test.both + test.losses}/{test.pairs} "
            f"from the same starts (p = {test.p:.2g}). Write under `contract:`\n"
            + indent(candidates[best].neighbour.yaml, "  ")
        )
        yield Finding("fail", message, "defect", evidence={"execute": best})


def _executing(context: Context, steps: int | None) -> Candidate:
    contract = context.checkpoint.contract or Contract()
    entries = {"action": contract.action or Action()}
    other, lines = edit(contract, "action", entries, {"action": {"execute": steps}})
    resolution = resolve(other, context.benchmark.conventions, context.campaign.benchmark.cameras)
    return Candidate(Neighbour(other, f"{steps} steps of each chunk", "action", lines), resolution)
