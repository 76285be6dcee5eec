"""A run's rounds, one after another, from what its shards hold."""

from collections.abc import Collection

import numpy as np

from sweepgate.contracts.native import Array
from sweepgate.gates import series, verdicts
from sweepgate.gates.running import GATED
from sweepgate.run.run import Run
from sweepgate.sweep import breaker
from sweepgate.sweep.cache import collect_planned
from sweepgate.sweep.order import Plans
from sweepgate.sweep.outcomes import Outcomes
from sweepgate.sweep.plan import CheckpointPlan, pack
from sweepgate.sweep.rounds import judge_zeros, select, trial_round


class Planner:
    """No episode is planned twice in a run, so the rounds end whatever their jobs do."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.holds_back = False  # the last round was only to see that the sweep succeeds at all
        self._given: dict[str, Array] = {}
        self._outcomes: dict[str, Outcomes] = {}
        self._planned = Plans(run)

    def outcomes(self, name: str) -> Outcomes:
        if name not in self._outcomes:
            collected = collect_planned(self._run, name, self._planned[name])
            self._outcomes[name] = Outcomes.of(collected, self._run.id)
        return self._outcomes[name]

    def forget(self, name: str) -> None:
        """A job is about to change what it has."""
        self._outcomes.pop(name, None)

    def next_round(
        self, ungated: Collection[str] = (), slots: int = 1, trials: bool = True
    ) -> list[CheckpointPlan]:
        """Ask once the last round is through. `ungated` have yet to pass, in their first job.

        Without `trials`, the sweep is taken to succeed as the gates did.
        """
        run, planned = self._run, self._planned
        waiting = {name for name in ungated if not run.is_marked(GATED, name)}
        ready = waiting.union(verdicts.cleared_checkpoints(run))
        names = [name for name in run.on_disk if name in ready and self._goes_on(name)]
        missing = {}
        for name, wanted in ((trials and self._trials(names)) or self._wanted(names)).items():
            given = self._given.setdefault(name, np.zeros(len(planned[name]), bool))
            if (new := wanted & ~self.outcomes(name).settled & ~given).any():
                missing[name] = planned[name].in_order(new)
                given |= new
                self.forget(name)
        costs = {name: series.expected_clearance(run, name).cost for name in missing}
        return pack(run, missing, costs, {name: len(planned[name]) for name in missing}, slots)

    def _goes_on(self, name: str) -> bool:
        zeros = judge_zeros(self._run, name, self._planned[name], self.outcomes(name))
        findings = filter(None, [breaker.finding_of(self._run, name), zeros])
        return not (self._run.why_stopped(name) or any(each.blocks for each in findings))

    def _trials(self, names: list[str]) -> dict[str, Array]:
        run, planned = self._run, self._planned
        trials = {n: planned[n].first(trial_round(run, n, planned[n])) for n in names}
        self.holds_back = any(
            (wanted & ~self.outcomes(name).settled & ~self._given.get(name, np.False_)).any()
            for name, wanted in trials.items()
        )
        return trials if self.holds_back else {}

    def _wanted(self, names: list[str]) -> dict[str, Array]:
        run = self._run
        scored = [name for name, gone in run.gone.items() if not gone.changes]
        racing = [*names, *scored * (run.campaign.sweep.goal == "best")]
        outcomes = {name: self.outcomes(name) for name in racing}
        wanted_of = {}
        for each in run.series:
            planned = self._planned[each.checkpoints[0]]
            selection = select(run, each, planned, outcomes)
            for name in outcomes.keys() & each.checkpoints:
                first = planned.first(selection.starts.get(name, 0))
                wanted_of[name] = first | outcomes[name].failed | (name in selection.whole)
        return {name: wanted_of[name] for name in names}
