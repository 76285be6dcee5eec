"""Does the checkpoint do as well here, task by task, as in its authors' own harness?"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from sweepgate.gates import inputs, needs
from sweepgate.gates._anchor.tasks import Anchor, load_anchor
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding
from sweepgate.gates.gate import Gate, Swept
from sweepgate.run.run import Run

MACHINES: Mapping[str, str] = {
    "same": "run on these machines",
    "other": "run on another machine, which can itself shift a score",
    "unknown": "machine unknown: set anchor_machine",
}


def validate(run: Run, name: str) -> None:
    """Raise `SweepgateError` unless the checkpoint's anchor, if any, fits the campaign's tasks."""
    if run.campaign.checkpoints[name].anchor is not None:
        load_anchor(run.campaign, name, run.benchmark)


def _declared(context: Context) -> str | None:
    if context.checkpoint.anchor is not None:
        return None
    return "the checkpoint has no anchor; set `anchor` to its authors' per-task results"


def check(context: Context) -> Iterator[Finding]:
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


def review(context: Context, swept: Swept) -> Iterator[Finding]:
    if context.checkpoint.anchor is None:
        return
    from sweepgate.gates._anchor.counts import after_sweep
    from sweepgate.gates._anchor.verdict import judge, judge_together

    anchor = _anchor(context)
    compared = after_sweep(swept.rollouts, anchor)
    for finding in judge_together(compared) or judge(compared, anchor):
        told = replace(finding, message=f"on the full sweep, {finding.message}")
        yield _sourced(context, anchor, told, "sweep")


def _anchor(context: Context) -> Anchor:
    assert context.name
    return load_anchor(context.campaign, context.name, context.run.benchmark)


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
    evidence, low = {**finding.evidence, **origin}, finding.verdict == "fail"
    return replace(finding, message=message, evidence=evidence, low_score=low)


def _machine(run: Run, checkpoint: str) -> object:
    return run.campaign.checkpoints[checkpoint].anchor_machine


GATE = Gate(
    "anchor",
    "checkpoint",
    check,
    inputs=(inputs.anchor, _machine),
    needs=(_declared, needs.success),
    validate=validate,
    review=review,
)
