"""Running gates, and accounting for what they cost."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from sweepgate.base.errors import Changed, Killed, SweepgateError
from sweepgate.base.files import path_of
from sweepgate.gates import registry, series, verdicts
from sweepgate.gates.clearance import NOTHING, Clearance
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding, fault, untested
from sweepgate.gates.gate import Gate, NeedsAllGates, Swept
from sweepgate.gates.lead import Lead
from sweepgate.rollout.probe import NoAnswer
from sweepgate.rollout.record import Rollout
from sweepgate.rollout.workers import Lost, Workers
from sweepgate.run.activity import Activity
from sweepgate.run.guard import BenchmarkGuard
from sweepgate.run.layout import Layout
from sweepgate.run.run import Run

logger = logging.getLogger(__name__)

NEWS_SECONDS = 1.0  # between two notes of how many rollouts a gate has played
# Marks on a checkpoint: it may share its lead's findings; it has got its verdict in this run.
FOLLOWS, GATED = "follows", "gated"


@dataclass(frozen=True)
class _Turn:
    gate: str  # its id
    clearance: Clearance  # from the gates before it
    explaining: bool  # a score has been rejected
    activity: Activity
    deadline: float


class _OutOfTime(BaseException):
    """It must pass the handlers that turn an exception into an `error` rollout."""


def validate_run(run: Run) -> None:
    """Raise `SweepgateError`, before any job, for a setting or a file that a gate cannot use."""
    verdicts.check_waivers(run.campaign)
    for gate in registry.OF_A_CHECKPOINT:
        for name in run.campaign.checkpoints if gate.validate else ():
            assert gate.validate
            gate.validate(run.of(name), name)


def run_campaign_gates(run: Run, gates: Iterable[Gate]) -> list[Finding]:
    """Those whose stored verdicts do not hold. All run, since each can show a different fault."""
    findings = []
    with closing(_Job(run, None, None)) as job:
        for gate in gates:
            path = verdicts.campaign_path(run, gate)
            if (own := verdicts.reusable(run, path)) is None:
                try:
                    verdicts.write_verdict(path, own := job.run([gate.id]))
                except Changed as change:
                    message = f"{change.cause} after the run began; run the same command again"
                    raise SweepgateError(message) from None
            findings += own
    return findings


def gate_checkpoint(run: Run, name: str, cores: int | None = None) -> list[Finding]:
    """A job of gates: the checkpoint's own, if the head has left it to its lead; or else all."""
    if run.is_marked(FOLLOWS, name) and (lead := series.lead_of(run, name)):
        with closing(_Job(run, name, cores)) as job:
            [(_, result)] = job.worker.run([lead])
        if isinstance(result, list) and result:
            return store_verdict(run, name, result)
    return run_checkpoint_gates(run, name, cores)


def store_verdict(run: Run, name: str, findings: list[Finding]) -> list[Finding]:
    verdicts.write_verdict(verdicts.checkpoint_path(run, name), findings)
    run.mark(GATED, name)
    return findings


def further_findings(context: Context, lead: Lead) -> list[Finding]:
    """Of a checkpoint whose series has passed. None at all if it needs every gate itself."""
    run, name = context.run, str(context.name)
    theirs = verdicts.stored(run, run.results / lead.verdict) or []
    with suppress(OSError):  # its load will say that the weights are gone
        if not Layout.of(path_of(str(context.checkpoint.weights), "")).is_like(lead.layout):
            logger.info("%s gets all gates: its files are unlike %s's", name, lead.name)
            return []
    findings = series.shared(run, name, lead.name, theirs)
    context.lead, context.clearance = lead, lead.clearance
    for gate in sorted(registry.OF_A_CHECKPOINT, key=lambda gate: gate.name != "answers"):
        if gate.further:
            context.set_up_runner()
            try:
                own = _accounted(context, gate.further(context))
            except (NoAnswer, NeedsAllGates) as error:
                logger.info("%s gets all gates: %s", name, error)
                return []
            findings += _named(run, gate, name, own)
    order = [gate.name for gate in registry.of_checkpoint(context.checkpoint)]
    return sorted(findings, key=lambda finding: order.index(finding.gate))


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
    store_verdict(run, name, findings)
    if not any(finding.blocks for finding in findings):
        series.record_lead(run, name)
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
    with closing(_Job(run, name, cores)) as job:
        return job.run(gates, reuse)


class _Job:
    """One worker and one time budget, for all the gates that a job runs."""

    def __init__(self, run: Run, name: str | None, cores: int | None) -> None:
        self._run, self._name, self._cores = run, name, cores
        self._deadline = time.monotonic() + 60 * run.campaign.gates.budget
        self.worker: Workers[_Turn | Lead, list[Finding]] = Workers(
            partial(_open, run, name, cores), 1, run.campaign.sweep.watchdog
        )

    def close(self) -> None:
        self.worker.close()

    def run(self, gates: Sequence[str], reuse: bool = False) -> list[Finding]:
        run, name, findings = self._run, self._name, list[Finding]()
        with _announced(run, gates, name) as begin:
            for gate in map(registry.BY_ID.__getitem__, gates):
                blocking = [finding for finding in findings if finding.blocks]
                clearance, activity = _clearance(run, gate, findings), begin(gate, findings)
                turn = _Turn(gate.id, clearance, bool(blocking), activity, self._deadline)
                kept = None
                if reuse and name and not blocking:
                    kept = verdicts.reusable(
                        run, verdicts.gate_path(run, gate, name, clearance), name
                    )
                if blocking and not (gate.explain and all(each.low_score for each in blocking)):
                    reason = f"not run, since {blocking[0].gate} blocks"
                    own = [Finding("skipped", reason, waits="gate")]
                else:
                    own = kept or self._take(gate, turn)
                findings += (new := _named(run, gate, name, own))
                verdicts.announce(run, f"{activity.job}-{gate.id}", new)
        return findings

    def _take(self, gate: Gate, turn: _Turn) -> list[Finding]:
        if gate.alone:
            self.worker.close()
            return _checked(Context(self._run, self._name, self._cores), turn)
        [(_, result)] = self.worker.run([turn])
        return [_unfinished(self._run, result)] if isinstance(result, Lost) else result


def _named(run: Run, gate: Gate, name: str | None, findings: list[Finding]) -> list[Finding]:
    for finding in findings:
        logger.info("%s: %s: %s", gate.name, finding.verdict, finding.message)
    named = (replace(finding, gate=gate.name, checkpoint=name) for finding in findings)
    return [verdicts.with_waiver(run.campaign, finding) for finding in named]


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


def _unfinished(run: Run, lost: Lost) -> Finding:
    if lost.changed:
        raise lost.changed
    return fault(
        "A gate crashed or hung.",
        f"the gate could not finish: {lost.cause}",
        f"read its log in {run.logs}",
        killed=lost.killed,
        kind=None,
    )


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
def _open(
    run: Run, name: str | None, cores: int | None
) -> Iterator[Callable[[_Turn | Lead], list[Finding]]]:
    with closing(Context(run, name, cores)) as context:
        guard = BenchmarkGuard(run)

        def check(turn: _Turn | Lead) -> list[Finding]:
            if isinstance(turn, Lead):
                findings = further_findings(context, turn)
            else:
                findings = _checked(context, turn)
            guard.check()
            killed = bool(name and context.evaluator.killed)
            return [replace(each, killed=each.killed or killed) for each in findings]

        yield check


def _checked(context: Context, turn: _Turn) -> list[Finding]:
    gate = registry.BY_ID[turn.gate]
    context.clearance = turn.clearance

    def in_time() -> None:
        if gate.question and time.monotonic() > turn.deadline:
            raise _OutOfTime

    if not gate.alone:
        context.set_up_runner()
        context.runner.before_rollout = in_time
        context.runner.on_rollout = _news(context, turn.activity)
    return _accounted(context, findings_of(gate, context, turn.explaining))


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
        yield untested(
            "This was not tested, since the policy gave no answer.",
            f"the policy gave no answer: {error}",
            "mend the policy's error",
            evidence={"unanswered": True},
        )
    except _OutOfTime:
        budget = context.campaign.gates.budget
        yield untested(
            "A check was cut short for lack of time.",
            f"the gates' {budget:g} minutes ran out, so it is left open {gate.question}",
            "to have that checked, raise `gates.budget`",
            clearance=Clearance(out_of_time=budget),
        )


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
