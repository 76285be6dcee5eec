"""Running gates, and accounting for what they cost."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial

from sweepgate.base.errors import Changed, Killed, SweepgateError
from sweepgate.gates import registry, verdicts
from sweepgate.gates.clearance import NOTHING, Clearance
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding
from sweepgate.gates.gate import Gate, Swept
from sweepgate.rollout.probe import NoAnswer
from sweepgate.rollout.record import Rollout
from sweepgate.rollout.workers import Lost, Workers
from sweepgate.run.activity import Activity
from sweepgate.run.guard import BenchmarkGuard
from sweepgate.run.run import Run

logger = logging.getLogger(__name__)

NEWS_SECONDS = 1.0  # between two notes of how many rollouts a gate has played


@dataclass(frozen=True)
class _Job:
    gate: str  # its id
    clearance: Clearance  # from the gates before it
    explaining: bool  # a score has been rejected
    activity: Activity


def validate_run(run: Run) -> None:
    """Raise `SweepgateError`, before any job, for a setting or a file that a gate cannot use."""
    verdicts.check_waivers(run.campaign)
    for gate in registry.OF_A_CHECKPOINT:
        for name in run.campaign.checkpoints if gate.validate else ():
            assert gate.validate
            gate.validate(run, name)


def run_fidelity_gate(run: Run, name: str) -> list[Finding]:
    """Unless its stored verdict holds."""
    path = verdicts.fidelity_path(run, name)
    if (findings := verdicts.standing(run, path)) is None:
        findings = _for_campaign(run, registry.BY_ID[name])
        verdicts.write_verdict(path, findings)
    return findings


def run_drawing_gates(run: Run) -> list[Finding]:
    """All whose stored verdicts do not hold."""
    findings = []
    for gate in verdicts.drawing_gates(run):
        path = verdicts.campaign_path(run, gate)
        if (own := verdicts.standing(run, path)) is None:
            verdicts.write_verdict(path, own := _for_campaign(run, gate))
        findings += own
    return findings


def _for_campaign(run: Run, gate: Gate) -> list[Finding]:
    try:
        return run_gates(run, [gate.id])
    except Changed as change:
        message = f"{change.cause} after the run began; run the same command again"
        raise SweepgateError(message) from None


def run_checkpoint_gates(
    run: Run, name: str, cores: int | None = None, reuse: bool = True
) -> list[Finding]:
    """`cores` are the job's. There are no findings if the model has changed since the run began."""
    order = registry.of_checkpoint(run.campaign.checkpoints[name])
    try:
        gates = [gate.id for gate in order]
        findings = run_gates(run, gates, name, cores, reuse)
    except Changed as change:
        run.stop(name, change)
        return []
    # Beside a fault, even a pass may be for want of an answer, so none of them is kept apart.
    if not any(finding.blocks for finding in findings):
        for number, gate in enumerate(order):
            before = [f for f in findings if f.gate in gates[:number]]
            path = verdicts.gate_path(run, gate, name, _clearance(run, gate, before))
            verdicts.write_verdict(path, [f for f in findings if f.gate == gate.name])
    verdicts.write_verdict(verdicts.checkpoint_path(run, name), findings)
    return findings


def run_gates(
    run: Run,
    gates: Sequence[str],
    name: str | None = None,
    cores: int | None = None,
    reuse: bool = False,
) -> list[Finding]:
    """Run the gates of these ids in one watched process, up to the first that blocks.

    A gate that raises, crashes or hangs blocks too, with the cause as its finding. With `reuse`,
    a checkpoint's gate whose stored verdict holds is not run.
    """
    findings: list[Finding] = []
    workers = Workers(partial(_open, run, name), 1, run.campaign.sweep.watchdog)
    with closing(workers) as worker, _announced(run, gates, name) as begin:
        for gate in map(registry.BY_ID.__getitem__, gates):
            blocking = [finding for finding in findings if finding.blocks]
            job = _Job(
                gate.id, _clearance(run, gate, findings), bool(blocking), begin(gate, findings)
            )
            if blocking and not (gate.explain and all(each.low_score for each in blocking)):
                own = [
                    Finding("skipped", f"not run, since {blocking[0].gate} blocks", waits="gate")
                ]
            elif reuse and name and not blocking and (kept := _kept(run, gate, name, job)):
                own = kept
            elif gate.alone:
                worker.close()
                own = _checked(Context(run, name, cores), job)
            else:
                [(_, result)] = worker.run([job])
                own = [_unfinished(run, result)] if isinstance(result, Lost) else result
            for finding in own:
                logger.info("%s: %s: %s", gate.name, finding.verdict, finding.message)
            named = (replace(finding, gate=gate.name, checkpoint=name) for finding in own)
            findings += (new := [verdicts.with_waiver(run.campaign, finding) for finding in named])
            verdicts.announce(run, f"{job.activity.job}-{gate.id}", new)
    return findings


@contextmanager
def _announced(
    run: Run, gates: Sequence[str], name: str | None
) -> Iterator[Callable[[Gate, Sequence[Finding]], Activity]]:
    """Gives the function that says which gate begins, after these findings."""
    now, job = time.time(), f"gates-{name}" if name else gates[0]
    ended = Activity(
        job=job, checkpoint=name, gate=None, number=0, gates=len(gates), began=now, gate_began=now
    )

    def begin(gate: Gate, earlier: Sequence[Finding]) -> Activity:
        logger.info("%s begins", gate.name)
        changes = {"gate": gate.name, "number": gates.index(gate.id) + 1, "gate_began": time.time()}
        activity = ended.model_copy(update=changes | {"rollouts": sum(f.rollouts for f in earlier)})
        activity.save(run)
        return activity

    try:
        yield begin
    finally:
        ended.save(run)


def _clearance(run: Run, gate: Gate, earlier: Sequence[Finding]) -> Clearance:
    campaign = NOTHING if gate in registry.FIDELITY else verdicts.campaign_clearance(run)
    return campaign.joined(finding.clearance for finding in earlier)


def _kept(run: Run, gate: Gate, name: str, job: _Job) -> list[Finding] | None:
    """A series' verdict has cost the other checkpoints nothing."""
    findings = verdicts.standing(run, verdicts.gate_path(run, gate, name, job.clearance), name)
    if findings and gate.scope == "series":
        return [replace(finding, rollouts=0, seconds=0.0) for finding in findings]
    return findings


def _unfinished(run: Run, lost: Lost) -> Finding:
    if lost.changed:
        raise lost.changed
    message = f"the gate could not finish: {lost.cause}. Its log is in {run.logs}"
    return Finding("fail", message, killed=lost.killed)


def raise_if_killed(findings: Iterable[Finding]) -> None:
    for finding in findings:
        if finding.blocks and finding.killed:
            raise Killed(f"the job seems to lack memory: {finding.message}")


def review_sweep(run: Run, name: str, swept: Swept) -> list[Finding]:
    """Ask the checkpoint's gates again, now with all its rollouts."""
    context = Context(run, name)
    return [
        verdicts.with_waiver(run.campaign, replace(finding, gate=gate.name, checkpoint=name))
        for gate in registry.OF_A_CHECKPOINT
        if gate.review
        for finding in _accounted(context, gate.review(context, swept))
    ]


@contextmanager
def _open(run: Run, name: str | None) -> Iterator[Callable[[_Job], list[Finding]]]:
    with closing(Context(run, name)) as context:
        guard = BenchmarkGuard(run)

        def check(job: _Job) -> list[Finding]:
            findings = _checked(context, job)
            guard.check()
            killed = bool(name and context.evaluator.killed)
            return [replace(each, killed=each.killed or killed) for each in findings]

        yield check


def _checked(context: Context, job: _Job) -> list[Finding]:
    gate = registry.BY_ID[job.gate]
    context.clearance = job.clearance
    if not gate.alone:
        context.set_up_runner()
        context.runner.on_rollout = _news(context, job.activity)
    return _accounted(context, findings_of(gate, context, job.explaining))


def _news(context: Context, activity: Activity) -> Callable[[Rollout], None]:
    before, last = context.rollouts - activity.rollouts, time.monotonic()

    def tell(rollout: Rollout) -> None:
        nonlocal last
        logger.info("%s: %s after %d steps", rollout.subtask.task, rollout.outcome, rollout.steps)
        if time.monotonic() - last > NEWS_SECONDS:
            last = time.monotonic()
            activity.model_copy(update={"rollouts": context.rollouts - before}).save(context.run)

    return tell


def findings_of(gate: Gate, context: Context, explaining: bool = False) -> Iterator[Finding]:
    try:
        if missing := next(filter(None, (need(context) for need in gate.needs)), None):
            yield Finding("skipped", missing)
        else:
            yield from ((explaining and gate.explain) or gate.check)(context)
    except NoAnswer as error:  # errors are for `smoke` to judge
        yield Finding("warn", f"untested, since the policy gave no answer: {error}", "bound")


def _accounted(context: Context, findings: Iterable[Finding]) -> list[Finding]:
    """Each finding bears the rollouts and the time spent since the one before it."""
    accounted = []
    clock, count = time.perf_counter(), context.rollouts
    for finding in findings:
        now, total = time.perf_counter(), context.rollouts
        rollouts = finding.rollouts + total - count
        accounted.append(replace(finding, rollouts=rollouts, seconds=now - clock))
        clock, count = now, total
    return accounted
