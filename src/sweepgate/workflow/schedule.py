"""Which jobs a run has. It is judged from content keys and from the results themselves."""

from functools import cached_property

from sweepgate.base.errors import SweepgateError
from sweepgate.base.manifest import Manifest, damaged_files, read_manifest
from sweepgate.gates import DRAWING_JOB, verdicts
from sweepgate.run.run import Run
from sweepgate.sweep.episodes import planned_episodes
from sweepgate.sweep.plan import CheckpointPlan, missing_episodes, plan_sweep


class Schedule:
    """Each answer is kept, so ask for it only once the jobs before it are through."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.unpassed = verdicts.unpassed_gates(run)

    @cached_property
    def unchecked(self) -> list[str]:
        """The checkpoints whose gates have to run, and the campaign if it has gates that draw."""
        if not verdicts.fidelity_passed(self.run):
            return []
        drawing = [] if verdicts.drawing_passed(self.run) else [DRAWING_JOB]
        return drawing + [name for name in self.run.on_disk if self.why_gates(name)]

    def why_gates(self, name: str) -> str | None:
        """Speed, the fast path and the fingerprint are of the machines that the gates ran on."""
        run = self.run
        if not verdicts.checkpoint_passed(run, name):
            blocked = verdicts.checkpoint_findings(run, name)
            return "they blocked last time" if blocked else "no stored verdict holds"
        sites = {verdicts.clearance(run, name).machine.site, run.site} - {None}
        if len(sites) > 1 and not self._same_tables:
            planned = planned_episodes(run.campaign, run.benchmark)
            return "they ran on other machines" if missing_episodes(run, name, planned) else None
        return None

    @cached_property
    def needs_gates(self) -> bool:
        return bool(self.unpassed or self.unchecked)

    @cached_property
    def manifest(self) -> Manifest:
        """That of the tables as they stood before this run; empty if there were none."""
        try:
            return read_manifest(self.run.results)
        except SweepgateError:
            return {}

    @cached_property
    def current(self) -> bool:
        """The tables are those of the campaign as it is now, though some work may have failed."""
        same = self.manifest.get("identity") == self.run.identity
        return same and not any(damaged_files(self.run.results, self.manifest))

    @property
    def _same_tables(self) -> bool:
        return self.current and bool(self.manifest["ok"])

    @cached_property
    def up_to_date(self) -> bool:
        return self._same_tables and not self.needs_gates

    @cached_property
    def plans(self) -> list[CheckpointPlan]:
        return plan_sweep(self.run)

    @property
    def planned(self) -> bool:
        return "plans" in vars(self)
