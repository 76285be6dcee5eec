"""Does the checkpoint do the same here as in its authors' own harness?"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from sweepgate.base.environment import expand
from sweepgate.base.errors import Killed, SweepgateError
from sweepgate.campaign.model import AUTHORS, AnchorCommand
from sweepgate.gates import inputs, needs
from sweepgate.gates._anchor import authors, harness
from sweepgate.gates._anchor.tasks import Anchor, load_anchor
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding, fault, warning
from sweepgate.gates.gate import Gate, Swept
from sweepgate.policies.process import find_program
from sweepgate.run.run import Run

MACHINES: Mapping[str, str] = {
    "same": "run on these machines",
    "other": "run on another machine, which can itself shift a score",
    "unknown": "from a machine that `anchor_machine` does not name",
}


def validate(run: Run, name: str) -> None:
    """Raise `SweepgateError` unless the checkpoint's anchor, if any, fits the campaign."""
    checkpoint = run.campaign.checkpoints[name]
    if checkpoint.anchor_file:
        load_anchor(run.campaign, name, run.benchmark)
    elif isinstance(checkpoint.anchor, AnchorCommand):
        find_program(expand(checkpoint.anchor.run[0]), f"checkpoints.{name}.anchor.run")
    elif checkpoint.anchor and name in run.on_disk:
        authors.request_of(run, name, run.benchmark)


def _usable(context: Context) -> str | None:
    if context.checkpoint.anchor is None:
        return "the checkpoint has no anchor; set `anchor` to its authors' harness or results"
    return (needs.contract if context.checkpoint.anchor == AUTHORS else needs.success)(context)


def check(context: Context) -> Iterator[Finding]:
    if context.checkpoint.anchor_file:
        yield from _by_scores(context, None)
        return

    def judge(last: Context, folder: Path) -> list[Finding]:
        try:
            if last.checkpoint.anchor == AUTHORS:
                return authors.judge(last, folder)
            harness.run_command(last, folder)
            return _by_scores(last, harness.results_in(folder))
        except Killed:
            raise
        except SweepgateError as error:
            headline = "The anchor, the authors' own evaluation, could not be run."
            return [fault(headline, str(error), "mend that error, or remove `anchor`", kind=None)]

    yield from harness.once_a_series(context, judge)


def _by_scores(context: Context, written: Path | None) -> list[Finding]:
    # These load scipy.stats, which a checkpoint without an anchor need not wait for.
    from sweepgate.gates._anchor.counts import before_sweep
    from sweepgate.gates._anchor.verdict import judge

    anchor = _anchor(context, written)
    compared, errors = before_sweep(context.benchmark.sequences(), anchor, context.play)
    findings = judge(compared, anchor)
    if errors:
        findings.append(
            warning(
                "Some episodes ended in an error.",
                f"{len(errors)} episodes ended in an error, and count "
                "as neither success nor failure: "
                f"{errors[0]}",
                f"read the log in {context.run.logs}",
                evidence={"errors": len(errors)},
                kind=None,
            )
        )
    return [_sourced(context, anchor, finding, "gate") for finding in findings]


def review(context: Context, swept: Swept) -> Iterator[Finding]:
    assert context.name
    run, written = context.run, None
    if isinstance(context.checkpoint.anchor, AnchorCommand):
        outcome = harness.outcome_of(run, context.name)
        if outcome and outcome.weights == run.keys.checkpoints[context.name].weights:
            written = harness.results_in(harness.folder_of(run, context.name))
    if not (written or context.checkpoint.anchor_file):
        return
    from sweepgate.gates._anchor.counts import after_sweep
    from sweepgate.gates._anchor.verdict import judge, judge_together

    anchor = _anchor(context, written)
    compared = after_sweep(swept.rollouts, anchor)
    for finding in judge_together(compared) or judge(compared, anchor):
        told = replace(finding, seen=f"on the full sweep, {finding.seen}")
        yield _sourced(context, anchor, told, "sweep")


def _anchor(context: Context, written: Path | None) -> Anchor:
    assert context.name
    return load_anchor(context.campaign, context.name, context.run.benchmark, written)


def _sourced(context: Context, anchor: Anchor, finding: Finding, stage: str) -> Finding:
    assert context.name
    file = context.checkpoint.anchor_file
    machine = context.checkpoint.anchor_machine if file else "same"
    origin = {
        "stage": stage,
        "source": file or "its command",
        "format": anchor.format,
        "digest": context.run.keys.checkpoints[context.name].anchor,
        "anchor_machine": machine,
    }
    seen = f"{finding.seen} (anchor: {origin['source']}, {anchor.format}, {MACHINES[machine]})"
    evidence, low = {**finding.evidence, **origin}, finding.verdict == "fail"
    return replace(finding, seen=seen, evidence=evidence, low_score=low)


def _machine(run: Run, checkpoint: str) -> object:
    return run.campaign.checkpoints[checkpoint].anchor_machine


GATE = Gate(
    "anchor",
    "series",
    check,
    question="whether it does the same as in its authors' harness",
    inputs=(inputs.anchor, _machine),
    needs=(_usable,),
    validate=validate,
    review=review,
)
