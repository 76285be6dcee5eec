"""Running gates, and accounting for what they cost."""

import importlib
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import pyarrow as pa

from sweepgate.base.errors import Changed, Killed, SweepgateError
from sweepgate.benchmarks import load_benchmark
from sweepgate.campaign.model import Campaign
from sweepgate.gates import CHECKPOINT_GATES, COPIES, EXPLAINING, SCORING, verdicts
from sweepgate.gates.context import Context
from sweepgate.gates.copies import check_copies
from sweepgate.gates.finding import KILLED, Finding
from sweepgate.rollout.asking import NoAnswer
from sweepgate.rollout.workers import Lost, Workers
from sweepgate.run.guard import BenchmarkGuard
from sweepgate.run.run import Run


def validate_campaign(campaign: Campaign) -> None:
    """Raise `SweepgateError`, before any job, for a setting or a file that a gate cannot use."""
    verdicts.check_waivers(campaign)
    benchmark = load_benchmark(campaign.benchmark)
    for validate in _hooks("validate").values():
        for name in campaign.checkpoints:
            validate(campaign, name, benchmark)


def run_fidelity_gate(run: Run, gate: str) -> list[Finding]:
    return _run_for_campaign(run, [gate], verdicts.fidelity_path(run, gate))


def run_drawing_gates(run: Run) -> list[Finding]:
    return _run_for_campaign(run, verdicts.drawing_gates(run), verdicts.drawing_path(run))


def _run_for_campaign(run: Run, gates: list[str], path: Path) -> list[Finding]:
    try:
        findings = [finding for gate in gates for finding in run_gates(run, [gate])]
    except Changed as change:
        message = f"{change.cause} after the run began; run the same command again"
        raise SweepgateError(message) from None
    verdicts.write_findings(path, findings)
    return findings


def run_checkpoint_gates(run: Run, name: str, cores: int | None = None) -> list[Finding]:
    """`cores` are the job's. There are no findings if the model has changed since the run began."""
    try:
        findings = run_gates(run, CHECKPOINT_GATES, name)
        findings.append(_copies(run, name, findings, cores or run.campaign.sweep.cores))
    except Changed as change:
        run.stop(name, change)
        return []
    renderer = next(iter(verdicts.evidence_of(findings, "renderer")), None)
    taken = {verdicts.TAKEN: asdict(verdicts.Taken(run.id, run.site, renderer))}
    findings[-1] = replace(findings[-1], evidence={**findings[-1].evidence, **taken})
    verdicts.write_findings(verdicts.checkpoint_path(run, name), findings)
    return findings


def _copies(run: Run, name: str, earlier: list[Finding], cores: int) -> Finding:
    began = time.perf_counter()
    if blocking := [finding for finding in earlier if finding.blocks]:
        finding = _not_run(blocking[0].gate)
    else:
        benchmark, batch = (
            load_benchmark(run.campaign.benchmark),
            verdicts.established(earlier, "batch"),
        )
        finding = check_copies(run, name, benchmark, cores, batch)
    finding = replace(finding, gate=COPIES, checkpoint=name, seconds=time.perf_counter() - began)
    return verdicts.with_waiver(run.campaign, finding)


def _not_run(blocker: str | None) -> Finding:
    return Finding("skipped", f"not run, since {blocker} blocks", evidence={verdicts.NOT_RUN: True})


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
                        gate=_name(gate),
                        checkpoint=name,
                    )
                ]
            findings += [verdicts.with_waiver(run.campaign, finding) for finding in result]
    names, done = list(map(_name, gates)), {finding.gate for finding in findings}
    unrun = [replace(_not_run(blocker()), gate=g, checkpoint=name) for g in names if g not in done]
    return sorted(findings + (unrun if blocker() else []), key=lambda f: names.index(f.gate))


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


def _name(gate: str) -> str:
    """A gate is given as its name, or as `name.function` for another function than `check`."""
    return gate.partition(".")[0]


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
            findings = _accounted(context, _name(gate), _check(gate, context))
            guard.check()
            if name and context.evaluator.killed:
                return [replace(f, evidence={**f.evidence, KILLED: True}) for f in findings]
            return findings

        yield check


def _check(gate: str, context: Context) -> Iterator[Finding]:
    try:
        yield from getattr(_module(_name(gate)), gate.partition(".")[2] or "check")(context)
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
