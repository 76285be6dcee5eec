"""What a run would do and why, before it does."""

from collections.abc import Iterator, Mapping
from itertools import islice

from sweepgate.base.words import listed
from sweepgate.gates import DRAWING_JOB, series, verdicts
from sweepgate.sweep.plan import describe_plan
from sweepgate.workflow.schedule import Round, Schedule

JOBS_LISTED = 500  # of the sweep: Snakemake takes a dozen lines and 3 ms for each


def describe_reruns(reruns: Mapping[str, str]) -> list[str]:
    return [f"To be run again, {names}: {reason}." for names, reason in _alike(reruns)]


class Preview:
    """The jobs of a dry run, in which every gate is taken to pass."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule, run = schedule, schedule.run
        self._reasons = {name: why for name in run.on_disk if (why := schedule.why_gates(name))}
        gates = [] if verdicts.drawing_passed(run) else [DRAWING_JOB]
        for names in schedule.groups(list(self._reasons)).values():
            own = [name for name in names if series.needs_own_gates(run, name)]
            if not (own or series.leads_of(run, names[0])):
                own = series.most_telling_first(run, names)[:1]
            gates += own
        plans = schedule.planner.next_round(run.on_disk, schedule.slots, trials=False)
        self._plans, shown, room = plans, [], JOBS_LISTED
        for plan in plans:
            shown.append(plan.model_copy(update={"jobs": dict(islice(plan.jobs.items(), room))}))
            room -= len(shown[-1].jobs)
        self.jobs = Round(bool(schedule.unpassed), gates, plans=shown)

    def lines(self) -> Iterator[str]:
        schedule, run = self._schedule, self._schedule.run
        if schedule.unpassed:
            yield "The gates of the simulator and the data would run: they have not passed yet."
        if DRAWING_JOB in self.jobs.gates:
            yield "The gates that need a renderer would run."
        for names, reason in _alike(self._reasons):
            yield f"The gates of {names} would run: {reason}."
        for name, waiting in run.waiting.items():
            yield f"{name} would wait: {waiting.reason}."
        if self._plans:
            sweep = run.sweep_here
            yield describe_plan(
                self._plans, sweep, "The next round" if sweep.goal == "best" else "The sweep"
            )
        if len(self.jobs.shards) < sum(len(plan.jobs) for plan in self._plans):
            yield f"Snakemake lists and counts only the first {JOBS_LISTED} of those jobs."
        yield f"The tables and the report would be written to {run.results}."


def _alike(reasons: Mapping[str, str]) -> list[tuple[str, str]]:
    names: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        names.setdefault(reason, []).append(name)
    return [(listed(own), reason) for reason, own in names.items()]
