"""Does the fast path give the stock simulator's physics and pictures, on this installation?"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sweepgate.base.lazy import leaves
from sweepgate.benchmarks.base import Sequence
from sweepgate.gates.clearance import Clearance
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding, warning
from sweepgate.gates.gate import Gate
from sweepgate.rollout.replay import replay

CHUNKS, CHUNK_STEPS = 3, 4  # the stock path draws at every step, so the probe is short
REDRAWS = 2
NOISE_FACTOR = 2  # times the most that two stock draws of one scene were apart

Gap = tuple[float, float]  # between two frames: at the furthest pixel, and on average


def _wanted(context: Context) -> str | None:
    if context.campaign.sweep.fast:
        return None
    return "sweep.fast is off, so the sweep takes the stock path"


def check(context: Context) -> Iterator[Finding]:
    firsts = [sequence for sequence in context.benchmark.sequences() if sequence.index == 0]
    fast, stock = (measure(context, firsts, fast) for fast in (True, False))
    paths = (
        path
        for c in context.benchmark.conventions.cameras.values()
        for path in (c.key, c.depth_key)
    )
    frames = tuple(f": {'/'.join(path)}" for path in paths if path)
    noise: dict[str, Gap] = {}
    finding = judge(fast, stock, noise)
    for _ in range(REDRAWS):  # the stock path is slow, so its noise is measured only if it matters
        if finding.evidence.get("first", "").endswith(frames):
            noise = measure_noise(stock, measure(context, firsts, False), frames, noise)
            finding = judge(fast, stock, noise)
    yield finding


def measure(context: Context, sequences: list[Sequence], fast: bool) -> dict[str, Any]:
    """Every state, and every value of the observations between chunks."""
    runner = context.runner
    runner.fast = fast
    seen: dict[str, Any] = {}
    for sequence in sequences:
        runner.go_to(sequence)
        actions = runner.probe(CHUNKS * CHUNK_STEPS)
        seen |= leaves(runner.simulator.observe(), f"{sequence.suite}, step 0: ")
        for number, chunk in enumerate(np.split(actions, CHUNKS), 1):
            where = f"{sequence.suite}, step {number * CHUNK_STEPS}: "
            seen[f"{where}the state"] = replay(runner, None, sequence.subtasks[0], chunk).states
            seen |= leaves(runner.simulator.observe(), where)
    return seen


def measure_noise(
    first: dict[str, Any], second: dict[str, Any], frames: tuple[str, ...], known: dict[str, Gap]
) -> dict[str, Gap]:
    """For each kind of frame, the most that the stock path has differed from itself."""
    noise = dict(known)
    for name in filter(lambda name: name.endswith(frames), first):
        seen = _gap(first[name], second[name]), noise.get(_key(name), (0.0, 0.0))
        noise[_key(name)] = max(gap[0] for gap in seen), max(gap[1] for gap in seen)
    return noise


def judge(fast: dict[str, Any], stock: dict[str, Any], noise: dict[str, Gap]) -> Finding:
    """Frames may differ by the renderer's noise. All else, which is physics, by no bit."""
    for name, value in fast.items():
        ours, theirs = np.asarray(value), np.asarray(stock.get(name))
        same = (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if same and _key(name) in noise:
            same = np.all(
                np.array(_gap(ours, theirs)) <= NOISE_FACTOR * np.array(noise[_key(name)])
            ).item()
        elif same:
            same = ours.tobytes() == theirs.tobytes()
        if not same:
            evidence, shown = {"first": name}, Clearance(fast=False)
            return warning(
                "Our speed-ups change the simulation here, so they are turned off.",
                f"the fast path differs from the stock one ({name}), so the sweep takes the stock "
                "path, which is slower",
                "nothing: the scores are right",
                evidence=evidence,
                clearance=shown,
            )
    message = f"the fast path and the stock one agree to the bit in {len(fast)} states and values"
    if noise:
        message += ", but for frames, which differ as two stock draws of one scene do"
    return Finding("pass", message, evidence={"noise": noise}, clearance=Clearance(fast=True))


def _key(name: str) -> str:
    return name.rpartition(": ")[2]


def _gap(first: Any, second: Any) -> Gap:
    gaps = np.abs(np.asarray(first, float) - second)
    return float(gaps.max()), float(gaps.mean())


GATE = Gate("fast_path", "series", check, needs=(_wanted,))
