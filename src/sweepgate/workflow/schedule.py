"""Which jobs a run has, round by round. It is judged from content keys and from the results."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, takewhile

from sweepgate.base.manifest import Manifest, is_current, last_manifest
from sweepgate.gates import DRAWING_JOB, series, verdicts
from sweepgate.gates.running import FOLLOWS
from sweepgate.run.run import Run
from sweepgate.sweep import store
from sweepgate.sweep.plan import CheckpointPlan
from sweepgate.sweep.planner import Planner


@dataclass
class Round:
    """Jobs that may run at once."""

    fidelity: bool = False
    gates: list[str] = field(default_factory=list)  # checkpoints, or the campaign's that draw
    following: list[str] = field(default_factory=list)  # of those, the ones that have a lead
    plans: list[CheckpointPlan] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.fidelity or self.gates or self.plans)

    @property
    def shards(self) -> list[tuple[str, str]]:
        """The first of each job, with its checkpoint."""
        return [(plan.checkpoint, shard) for plan in self.plans for shard in plan.jobs]

    def save(self, run: Run) -> None:
        for name in self.following:
            run.mark(FOLLOWS, name)
        for plan in self.plans:
            plan.save(run)


class Schedule:
    """Each answer is kept, so ask for a round only once those before it are through."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.slots = 1  # jobs of the sweep that are known to run at once
        self.unpassed = verdicts.unpassed_gates(run)
        # No job is to run their gates. Under --watch, the last run tries again what has blocked.
        self._left_blocked = {
            name
            for name in run.on_disk * run.watching
            if series.is_own(findings := verdicts.checkpoint_findings(run, name))
            and any(finding.blocks for finding in findings)
        }
        self.gate_rounds: list[Round] = []
        self.sweep_rounds: list[Round] = []

    @cached_property
    def planner(self) -> Planner:
        return Planner(self.run)

    def gate_round(self, number: int) -> Round:
        """The first that is empty ends them."""
        if number == len(self.gate_rounds):
            self.gate_rounds.append(self._next_gates())
        return self.gate_rounds[number]

    def sweep_round(self, number: int) -> Round:
        """As `gate_round`. Ask once those have ended."""
        if number == len(self.sweep_rounds):
            self.sweep_rounds.append(Round(plans=self.planner.next_round(self.ungated, self.slots)))
        return self.sweep_rounds[number]

    def rounds(self) -> Iterator[Round]:
        for stage in self.gate_round, self.sweep_round:
            yield from takewhile(bool, map(stage, count()))

    @cached_property
    def ungated(self) -> list[str]:
        """Those whose own gates run in the job that sweeps them. Ask after the gates' rounds."""
        return self._unchecked() if verdicts.campaign_passed(self.run) else []

    def _tried(self) -> list[str]:
        return [name for each in self.gate_rounds for name in each.gates]

    def _unchecked(self) -> list[str]:
        done = {*self._tried(), *self._left_blocked}
        return [name for name in self.run.on_disk if name not in done and self.why_gates(name)]

    def _next_gates(self) -> Round:
        run, tried = self.run, self._tried()
        if self.unpassed and not self.gate_rounds:
            return Round(fidelity=True)
        if not verdicts.fidelity_passed(run):
            return Round()
        jobs = Round()
        if not verdicts.drawing_passed(run):
            if DRAWING_JOB in tried:
                return jobs
            jobs.gates.append(DRAWING_JOB)
        for key, names in self.groups(self._unchecked()).items():
            before = [n for n in tried if n != DRAWING_JOB and self._group_of(n) == key]
            own, following = self._gates_of(names, before)
            jobs.gates += own + following
            jobs.following += following
        for name in set(jobs.gates) - {DRAWING_JOB}:
            self.planner.forget(name)  # which of its shards count depends on its verdict
        return jobs

    def groups(self, names: list[str]) -> dict[tuple[str, str], list[str]]:
        """Those that may share a lead."""
        groups: dict[tuple[str, str], list[str]] = {}
        for name in names:
            groups.setdefault(self._group_of(name), []).append(name)
        return groups

    def _group_of(self, name: str) -> tuple[str, str]:
        return self.run.series_of(name).name, series.key_of(self.run, name)

    def _gates_of(self, names: list[str], tried: list[str]) -> tuple[list[str], list[str]]:
        """Of one group: those that get all gates now, and those that get their own in a job."""
        run, names = self.run, series.most_telling_first(self.run, names)
        leads, one_run = series.leads_of(run, names[0]), run.series_of(names[0]).is_one_run
        own = [name for name in names if series.needs_own_gates(run, name)]
        if own and (leads or not one_run):
            return own, []
        blocks = [series.blocking_gate(run, name) for name in tried]
        if any(blocks) and not one_run:  # they need not have been trained alike
            return names, []
        tries = 1 if any(lead.run != run.id for lead in leads) else series.TRIES
        if (not leads or leads[0].clearance.weak) and len(tried) < tries:
            return [
                names[(len(names) - 1) // 2 if tried else 0]
            ], []  # its best may be in the middle
        if leads:  # its first job cannot be planned until a verdict says which shards count
            return [], [
                n
                for n in names
                if any(store.shard_folder(run, n).glob("*.parquet"))
                or verdicts.checkpoint_passed(run, n)
            ]
        if len(set(blocks)) == 1 and blocks[0]:
            series.share_block(run, tried[0], names)
            self._left_blocked.update(names)
            return [], []
        return names, []

    def why_gates(self, name: str) -> str | None:
        """Speed, the fast path and the fingerprint are of the machines that the gates ran on."""
        run = self.run
        if not verdicts.checkpoint_passed(run, name):
            blocked = any(finding.blocks for finding in verdicts.checkpoint_findings(run, name))
            return "they blocked last time" if blocked else "they have not passed yet"
        sites = {verdicts.clearance(run, name).machine.site, run.site} - {None}
        if len(sites) > 1 and not self._same_tables:
            return (
                None if self.planner.outcomes(name).settled.all() else "they ran on other machines"
            )
        return None

    @cached_property
    def manifest(self) -> Manifest:
        """That of the tables as they stood before this run; empty if there were none."""
        return last_manifest(self.run.results)

    @cached_property
    def current(self) -> bool:
        """The tables are those of the campaign as it is now, though some work may have failed."""
        return is_current(self.run.results, self.manifest, self.run.identity)

    @property
    def _same_tables(self) -> bool:
        return self.current and bool(self.manifest["ok"])

    @cached_property
    def up_to_date(self) -> bool:
        run = self.run
        return self._same_tables and verdicts.campaign_passed(run) and not self._unchecked()
