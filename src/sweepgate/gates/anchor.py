"""Does the checkpoint do as well here, task by task, as in its authors' own harness?"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import pyarrow as pa

from sweepgate.benchmarks.base import Benchmark
from sweepgate.campaign.model import Campaign
from sweepgate.gates._anchor.tasks import Anchor, load_anchor
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding

MACHINES: Mapping[str, str] = {
    "same": "run on these machines",
    "other": "run on another machine, which can itself shift a score",
    "unknown": "machine unknown: set anchor_machine",
}


def validate(campaign: Campaign, name: str, benchmark: Benchmark) -> None:
    """Raise `SweepgateError` unless the checkpoint's anchor, if any, fits the campaign's tasks."""
    if campaign.checkpoints[name].anchor is not None:
        load_anchor(campaign, name, benchmark)


def check(context: Context) -> Iterator[Finding]:
    if context.checkpoint.anchor is None:
        reason = "the checkpoint has no anchor; set `anchor` to its authors' per-task results"
        yield Finding("skipped", reason)
        return
    # These load scipy.stats, which a checkpoint without an anchor need not wait for.
    from sweepgate.gates._anchor.counts import before_sweep
    from sweepgate.gates._anchor.verdict import judge

    anchor = _anchor(context)
    compared, errors = before_sweep(context.benchmark.sequences(), anchor, context.play)
    findings = judge(compared, anchor)
    if errors:
        message = (
            f"{len(errors)} episodes ended in an error, and count as neither success nor failure: "
            f"{errors[0]}. The log is in {context.run.logs}"
        )
        findings.append(Finding("warn", message, evidence={"errors": len(errors)}))
    yield from (_sourced(context, anchor, finding, "gate") for finding in findings)


def review(context: Context, rollouts: pa.Table) -> Iterator[Finding]:
    if context.checkpoint.anchor is None:
        return
    from sweepgate.gates._anchor.counts import after_sweep
    from sweepgate.gates._anchor.verdict import judge, judge_together

    anchor = _anchor(context)
    compared = after_sweep(rollouts, anchor)
    for finding in judge_together(compared) or judge(compared, anchor):
        told = replace(finding, message=f"on the full sweep, {finding.message}")
        yield _sourced(context, anchor, told, "sweep")


def _anchor(context: Context) -> Anchor:
    assert context.name
    return load_anchor(context.campaign, context.name, context.benchmark)


def _sourced(context: Context, anchor: Anchor, finding: Finding, stage: str) -> Finding:
    assert context.name
    checkpoint = context.checkpoint
    origin = {
        "stage": stage,
        "source": checkpoint.anchor,
        "format": anchor.format,
        "digest": context.run.keys.checkpoints[context.name].anchor,
        "anchor_machine": checkpoint.anchor_machine,
    }
    source = f"{checkpoint.anchor}, {anchor.format}, {MACHINES[checkpoint.anchor_machine]}"
    message = f"{finding.message} (anchor: {source})"
    return replace(finding, message=message, evidence={**finding.evidence, **origin})
