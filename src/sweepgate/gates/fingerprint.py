"""Takes the fingerprint against which each shard checks its node, and sees that it can serve."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding
from sweepgate.rollout.fingerprint import Fingerprint, compare, take_fingerprint
from sweepgate.rollout.reference_answer import take_answer


def check(context: Context) -> Iterator[Finding]:
    view = context.evaluator.resolution.view
    first, again = (take_fingerprint(context.runner, view) for _ in range(2))
    finding = judge(first, again)
    if finding.verdict == "pass":
        # A batched model cannot follow a seed, so the answer must not depend on it.
        seeds = (0, 0, int(context.campaign.sweep.cores > 1))
        answer, *others = (take_answer(context.runner, context.evaluator, first, s) for s in seeds)
        if answer and all(other == answer for other in others):
            finding = replace(finding, evidence={**finding.evidence, "answer": answer})
    yield finding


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
