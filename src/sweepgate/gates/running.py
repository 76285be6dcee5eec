"""Running gates, and accounting for what they cost."""

import importlib
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

import pyarrow as pa

from sweepgate.base.errors import Changed, Killed, SweepgateError
from sweepgate.benchmarks import load_benchmark
from sweepgate.campaign.model import Campaign
from sweepgate.gates import CHECKPOINT_GATES, EXPLAINING, SCORING, VARIANTS, verdicts
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding
from sweepgate.rollout.asking import NoAnswer
from sweepgate.rollout.workers import Lost, Workers
from sweepgate.run.guard import BenchmarkGuard
from sweepgate.run.run import Run

KILLED = "killed"  # in the evidence of a finding that blocks because a process got SIGKILL


def validate_campaign(campaign: Campaign) -> None:
    """Raise `SweepgateError`, before any job, for a setting or a file that a gate cannot use."""
    verdicts.check_waivers(campaign)
    benchmark = load_benchmark(campaign.benchmark)
    for validate in _hooks("validate").values():
        for name in campaign.checkpoints:
            validate(campaign, name, benchmark)


def run_fidelity_gate(run: Run, gate: str) -> list[Finding]:
    if gate == VARIANTS and set(verdicts.unpassed_gates(run)) - {VARIANTS}:
        return []  # on a broken path, it would only show the same fault again
    try:
        findings = run_gates(run, [gate])
    except Changed as change:
        raise SweepgateError(
            f"{change.cause} after the run began; run the same command again"
        ) from None
    verdicts.write_findings(verdicts.fidelity_path(run, gate), findings)
    return findings


def run_checkpoint_gates(run: Run, name: str) -> list[Finding]:
    """There are no findings if the model has changed since the run began."""
    try:
        findings = run_gates(run, CHECKPOINT_GATES, name)
    except Changed as change:
        run.stop(name, change)
        return []
    verdicts.write_findings(verdicts.checkpoint_path(run, name), findings)
    return findings


def run_gates(run: Run, gates: Iterable[str], name: str | None = None) -> list[Finding]:
    """Run the gates in one watched process, up to the first that blocks.

    A gate that raises, crashes or hangs blocks too, with the cause as its finding.
    """
    findings: list[Finding] = []

    def blocker() -> str | None:
        return next((finding.gate for finding in findings if finding.blocks), None)

    def wanted(gate: str) -> bool:
        low_scores = [
            finding.gate in SCORING and finding.kind == "defect" and "error" not in finding.evidence
            for finding in findings
            if finding.blocks
        ]
        return not low_scores or (all(low_scores) and gate in EXPLAINING)

    gates = list(gates)
    unblocked = ((gate, blocker() is not None) for gate in gates if wanted(gate))
    with closing(Workers(partial(_open, run, name), 1, run.campaign.sweep.watchdog)) as worker:
        for (gate, _), result in worker.run(unblocked):
            if isinstance(result, Lost):
                if result.changed:
                    raise result.changed
                message = f"the gate could not finish: {result.cause}. Its log is in {run.logs}"
                result = [
                    Finding(
                        "fail",
                        message,
                        evidence={KILLED: result.killed},
                        gate=gate,
                        checkpoint=name,
                    )
                ]
            findings += [verdicts.with_waiver(run.campaign, finding) for finding in result]
    done, reason = {finding.gate for finding in findings}, f"not run, since {blocker()} blocks"
    unrun = Finding("skipped", reason, evidence={verdicts.NOT_RUN: True}, checkpoint=name)
    skipped = [replace(unrun, gate=gate) for gate in gates if gate not in done]
    return sorted(findings + skipped, key=lambda finding: gates.index(finding.gate))


def raise_if_killed(findings: Iterable[Finding]) -> None:
    for finding in findings:
        if finding.blocks and finding.evidence.get(KILLED):
            raise Killed(f"the job seems to lack memory: {finding.message}")


def review_sweep(run: Run, name: str, rollouts: pa.Table) -> list[Finding]:
    """Ask the checkpoint's gates again, now with all its rollouts."""
    findings = []
    with closing(Context(run, name)) as context:
        for gate, review in _hooks("review").items():
            findings += _accounted(context, gate, review(context, rollouts))
    return [verdicts.with_waiver(run.campaign, finding) for finding in findings]


def _module(gate: str) -> ModuleType:
    return importlib.import_module(f"{__package__}.{gate}")


def _hooks(name: str) -> dict[str, Callable[..., Any]]:
    """The function of that name in each checkpoint gate that has one."""
    modules = {gate: _module(gate) for gate in CHECKPOINT_GATES}
    return {gate: vars(module)[name] for gate, module in modules.items() if name in vars(module)}


@contextmanager
def _open(run: Run, name: str | None) -> Iterator[Callable[[tuple[str, bool]], list[Finding]]]:
    with closing(Context(run, name)) as context:
        guard = BenchmarkGuard(run, context.benchmark)

        def check(job: tuple[str, bool]) -> list[Finding]:
            gate, context.blocked = job
            findings = _accounted(context, gate, _check(gate, context))
            guard.check()
            if name and context.evaluator.killed:
                return [replace(f, evidence={**f.evidence, KILLED: True}) for f in findings]
            return findings

        yield check


def _check(gate: str, context: Context) -> Iterator[Finding]:
    try:
        yield from _module(gate).check(context)
    except NoAnswer as error:  # errors are for `smoke` to judge
        yield Finding("warn", f"untested, since the policy gave no answer: {error}", "bound")


def _accounted(context: Context, gate: str, findings: Iterable[Finding]) -> list[Finding]:
    """Each finding bears the rollouts and the time spent since the one before it."""
    accounted = []
    clock, count = time.perf_counter(), context.runner.rollouts
    for finding in findings:
        now, total = time.perf_counter(), context.runner.rollouts
        accounted.append(
            replace(
                finding,
                gate=gate,
                checkpoint=context.name,
                rollouts=total - count,
                seconds=now - clock,
            )
        )
        clock, count = now, total
    return accounted
