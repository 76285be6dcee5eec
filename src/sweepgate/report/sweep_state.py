"""What a run has come to: which checkpoints have a score, and which of those may be compared."""

import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from sweepgate.analysis.best import Starts
from sweepgate.analysis.candidates import Candidates
from sweepgate.base.errors import SweepgateError
from sweepgate.base.tables import ROLLOUTS
from sweepgate.gates import verdicts
from sweepgate.gates.finding import Finding
from sweepgate.gates.gate import Swept
from sweepgate.gates.running import review_sweep
from sweepgate.run.run import Run
from sweepgate.sweep import breaker, store
from sweepgate.sweep.attempts import read_errors
from sweepgate.sweep.cache import collect_planned
from sweepgate.sweep.episodes import Episode
from sweepgate.sweep.order import Plans
from sweepgate.sweep.outcomes import Outcomes
from sweepgate.sweep.rounds import judge_zeros, select
from sweepgate.sweep.selection import looks

MOST_HELD_BYTES = 200_000_000  # of rollouts in memory; the rest are mapped from a scratch file


@dataclass
class SweepState:
    findings: list[Finding]
    planned: dict[str, int]  # episodes of each checkpoint
    swept: dict[str, store.Collected] = field(default_factory=dict)
    errors: dict[str, pa.Table] = field(default_factory=dict)  # of those: every attempt's
    scored: list[str] = field(default_factory=list)  # a part of a sweep is no score, unless stopped
    compared: list[str] = field(default_factory=list)  # not blocked, and scored as the others were
    problems: list[str] = field(default_factory=list)
    candidates: Candidates = field(default_factory=Candidates)
    used: dict[str, Starts] = field(default_factory=dict)  # by series, to stop its checkpoints
    finalists: list[str] = field(default_factory=list)  # of series whose best is not final yet

    def rollouts(self, names: Iterable[str]) -> pa.Table:
        own = (self.swept[name].rollouts for name in names)
        return pa.concat_tables([ROLLOUTS.empty_table(), *own])

    @property
    def whole(self) -> list[str]:
        """Those that are compared, and were not stopped."""
        return [name for name in self.compared if name not in self.candidates.partial]


def _drawn_otherwise(run: Run, name: str) -> bool:
    """By gates that ran again in the middle of this run."""
    files = list(store.shard_folder(run, name).glob("*.parquet"))
    ran = verdicts.clearance(run, name).machine.run == run.id
    return ran and len(files) > len(store.shard_files(run, name))


def gather(run: Run, keep: Callable[[pa.Table], None]) -> SweepState:
    """`keep` is given each checkpoint's rollouts.

    Raises `SweepgateError` if something is missing that nothing accounts for.
    """
    plans = Plans(run)
    sizes = {name: len(plans[name]) for name in run.campaign.checkpoints}
    sweep_state = SweepState(verdicts.findings_so_far(run), sizes)
    outcomes = _collect(run, plans, sweep_state, keep)
    stopped_ones, leading, count = set[str](), set[str](), 1
    for series in run.series:
        planned = plans[series.checkpoints[0]]
        count = max(count, len(looks(len(planned.starts))))
        selection = select(run, series, planned, outcomes)
        sweep_state.used[series.name] = planned.starts[: selection.used]
        if selection.leader and not selection.whole:
            leading.add(selection.leader)
            sweep_state.finalists += selection.finalists
        for name in filter(sweep_state.swept.__contains__, series.checkpoints):
            gone, have = run.gone.get(name), sweep_state.swept[name].episodes.file >= 0
            stopped = selection.used and selection.starts.get(name) and name not in selection.whole
            if gone and gone.entry.scored:  # it lacks starts for its loss, not for its score
                stopped = gone.entry.stopped
            if have.all() or (have.any() and (stopped or (gone and gone.entry.scored))):
                sweep_state.scored.append(name)
                if not have.all() and stopped:
                    stopped_ones.add(name)
            elif not gone and name in outcomes:
                wanted = planned.first(selection.starts.get(name, 0)) | (name in selection.whole)
                _account_for(run, name, planned.in_order(wanted & ~have), sweep_state)
    sweep_state.scored.sort(key=list(run.campaign.checkpoints).index)
    members = {series.name: series.checkpoints for series in run.series}
    sweep_state.candidates = Candidates(members, stopped_ones, leading & stopped_ones, count)
    _review(run, sweep_state)
    sweep_state.problems += [
        f"{name} has no score, since {waiting.reason}. Run the same command again when it is"
        for name, waiting in run.waiting.items()
        if waiting.asked_for
    ]
    return sweep_state


def _collect(
    run: Run, plans: Plans, sweep_state: SweepState, keep: Callable[[pa.Table], None]
) -> dict[str, Outcomes]:
    """The result has the checkpoints that take part in the rounds."""
    findings, cleared = sweep_state.findings, set(verdicts.cleared_checkpoints(run))
    sound, outcomes, held = verdicts.campaign_passed(run), {}, 0
    for name in run.campaign.checkpoints:
        gone = run.gone.get(name) if sound else None
        if cause := run.why_stopped(name):
            sweep_state.problems.append(
                f"{name} has no score: during the run, {cause}. Run the same command again"
            )
            continue
        if not (name in cleared or gone):
            if not any(f.blocks and f.checkpoint in (None, name) for f in findings):
                raise SweepgateError(
                    f"the verdict of a gate for {name} is missing or damaged. "
                    "Run the same command again"
                )
            continue
        collected = collect_planned(run, name, plans[name])
        keep(collected.rollouts)
        own = Outcomes.of(collected, run.id)
        if (held := held + collected.rollouts.nbytes) > MOST_HELD_BYTES:
            collected = replace(collected, rollouts=_mapped(collected.rollouts, run.folder))
        sweep_state.swept[name] = collected
        sweep_state.errors[name] = read_errors(run, name, collected.episodes)
        zeros = None if gone else judge_zeros(run, name, plans[name], own)
        findings += (tripped := [*filter(None, [breaker.finding_of(run, name), zeros])])
        if not (any(each.blocks for each in tripped) or (gone and gone.changes)):
            outcomes[name] = own
    return outcomes


def _mapped(table: pa.Table, folder: Path) -> pa.Table:
    """A column then takes memory only if it is read."""
    with tempfile.NamedTemporaryFile(dir=folder) as file:
        with pa.ipc.new_file(file.name, table.schema) as writer:
            writer.write_table(table)
        return pa.ipc.open_file(pa.memory_map(file.name)).read_all()


def _account_for(run: Run, name: str, missing: list[Episode], sweep_state: SweepState) -> None:
    if missing and _drawn_otherwise(run, name):
        sweep_state.problems.append(
            f"{name} has no score yet: some episodes are from another renderer than these "
            "machines have. Run the same command again, which plays those here"
        )
    elif missing:
        raise SweepgateError(
            f"{name} lacks {len(missing)} of its {sweep_state.planned[name]} episodes, first "
            f"{missing[0]}: a shard's file is missing or damaged. Run the same command again"
        )


def _review(run: Run, sweep_state: SweepState) -> None:
    for name in sweep_state.scored:
        collected = sweep_state.swept[name]
        if name not in sweep_state.candidates.partial:
            swept = Swept(collected.rollouts, partial(store.sample, collected))
            sweep_state.findings += review_sweep(run, name, swept)
    blocked = {finding.checkpoint for finding in sweep_state.findings if finding.blocks}
    changed = {name for name, gone in run.gone.items() if gone.changes}
    sweep_state.compared = [name for name in sweep_state.scored if name not in blocked | changed]
