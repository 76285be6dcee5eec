"""Does the fast path give the stock simulator's bits, on this installation?"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sweepgate.base.lazy import leaves
from sweepgate.benchmarks.base import Sequence
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding
from sweepgate.rollout.replay import probe_actions, replay

CHUNKS, CHUNK_STEPS = 3, 4  # the stock path draws at every step, so the probe is short


def check(context: Context) -> Iterator[Finding]:
    if not context.campaign.sweep.fast:
        yield Finding("skipped", "sweep.fast is off, so the sweep takes the stock path")
        return
    firsts = [sequence for sequence in context.benchmark.sequences() if sequence.index == 0]
    fast, stock = (measure(context, firsts, fast) for fast in (True, False))
    finding = judge(fast, stock)
    context.runner.use(context.evaluator.resolution.view, finding.evidence["fast"])
    yield finding


def measure(context: Context, sequences: list[Sequence], fast: bool) -> dict[str, Any]:
    """Every state, and every value of the observations between chunks."""
    runner = context.runner
    runner.use(context.evaluator.resolution.view, fast)
    actions = probe_actions(context.benchmark.conventions.actions, CHUNKS * CHUNK_STEPS)
    seen: dict[str, Any] = {}
    for sequence in sequences:
        runner.go_to(sequence)
        seen |= leaves(runner.simulator.observe(), f"{sequence.suite}, step 0: ")
        for number, chunk in enumerate(np.split(actions, CHUNKS), 1):
            where = f"{sequence.suite}, step {number * CHUNK_STEPS}: "
            seen[f"{where}the state"] = replay(runner, None, sequence.subtasks[0], chunk).states
            seen |= leaves(runner.simulator.observe(), where)
    return seen


def judge(fast: dict[str, Any], stock: dict[str, Any]) -> Finding:
    for name, value in fast.items():
        ours, theirs = np.asarray(value), np.asarray(stock.get(name))
        if ours.dtype != theirs.dtype or ours.tobytes() != theirs.tobytes():
            message = (
                f"the fast path differs from the stock one ({name}), "
                "so the sweep takes the stock path, which is slower"
            )
            return Finding("warn", message, "sensitivity", evidence={"fast": False, "first": name})
    message = f"the fast path and the stock one agree to the bit in {len(fast)} states and values"
    return Finding("pass", message, evidence={"fast": True})
