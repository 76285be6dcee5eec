"""Takes the fingerprint against which each shard checks its node, and sees that it can serve."""

from collections.abc import Iterator
from dataclasses import asdict

from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding
from sweepgate.rollout.fingerprint import Fingerprint, compare, take_fingerprint


def check(context: Context) -> Iterator[Finding]:
    view = context.evaluator.resolution.view
    first, again = (take_fingerprint(context.runner, view) for _ in range(2))
    yield judge(first, again)


def judge(first: Fingerprint, again: Fingerprint) -> Finding:
    if blank := [camera for camera, pixels in first.frames.items() if len(set(pixels)) == 1]:
        message = (
            f"{first.node} draws {', '.join(blank)} in one flat colour with {first.renderer}: "
            "check its graphics driver, or set benchmark.renderer"
        )
        return Finding("fail", message, "defect")
    if refusals := compare(again, first).refusals:
        message = (
            f"{first.node} does not repeat its own probe: {'; '.join(refusals)}. "
            "Something survives a reset, such as a cached frame"
        )
        return Finding("fail", message, "defect")
    drawn = f"draws with {first.renderer}" if first.frames else "draws nothing"
    message = f"{first.node} {drawn} and repeats its probe; each shard checks its node against it"
    return Finding("pass", message, evidence={"fingerprint": asdict(first)})
