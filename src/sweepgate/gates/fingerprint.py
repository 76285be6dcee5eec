"""Takes the fingerprint against which each shard checks its node, and sees that it can serve."""

from collections.abc import Iterator
from dataclasses import replace

from sweepgate.benchmarks.renderers import FALLBACKS, why_in_software
from sweepgate.gates.clearance import Clearance, Machine
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding, fault, warning
from sweepgate.gates.gate import Gate
from sweepgate.rollout.fingerprint import Fingerprint, compare, take_fingerprint
from sweepgate.rollout.frame_watch import NOISE_LEVELS


def check(context: Context) -> Iterator[Finding]:
    view = context.evaluator.resolution.view
    first, again = (take_fingerprint(context.runner, view) for _ in range(2))
    finding = judge(first, again, context.benchmark.conventions.actions.is_robot)
    machine = Clearance(machine=Machine(context.run.id, context.run.site, first.renderer))
    yield replace(finding, clearance=finding.clearance.joined([machine]))
    wanted = context.campaign.sweep.gpus and context.campaign.benchmark.renderer not in FALLBACKS
    if wanted and (cure := why_in_software(first.renderer)):
        yield warning(
            "The job has a GPU, but its frames are drawn on the CPU.",
            f"{first.node} gives this job a GPU, yet it draws on the CPU, with {first.renderer}, "
            "which is slower and gives slightly other pictures",
            cure,
        )


def judge(first: Fingerprint, again: Fingerprint, of_robot: bool = True) -> Finding:
    """Only a robot's scene is sure to have more than one colour."""
    if blank := [
        camera
        for camera, pixels in first.frames.items()
        if of_robot and max(pixels) - min(pixels) <= NOISE_LEVELS
    ]:
        return fault(
            "The frames are blank.",
            f"{first.node} draws {', '.join(blank)} in one flat colour with {first.renderer}",
            "check its graphics driver, or set benchmark.renderer",
        )
    if refusals := compare(again, first).refusals:
        return fault(
            "The same start and actions give different results twice in a row.",
            f"{first.node} does not repeat its own probe: {'; '.join(refusals)}",
            "look for something that survives a reset, such as a cached frame",
        )
    drawn = f"draws with {first.renderer}" if first.frames else "draws nothing"
    message = f"{first.node} {drawn} and repeats its probe; each shard checks its node against it"
    return Finding("pass", message, clearance=Clearance(fingerprint=first))


GATE = Gate("fingerprint", "series", check)
