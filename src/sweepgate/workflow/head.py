"""The workflow's head process: it takes the results folder, and has the last word.

The jobs' outputs are receipts in the run's own folder, and `Schedule` says which are missing. So
time stamps rerun nothing, a killed run is in nobody's way, and a failed job deletes no result.
"""

import os
import shutil
import signal
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import write_text
from sweepgate.base.manifest import MANIFEST, read_manifest
from sweepgate.base.words import listed
from sweepgate.gates import series, verdicts
from sweepgate.gates.finding import Finding
from sweepgate.gates.first_step import first_steps, refused
from sweepgate.gates.running import validate_run
from sweepgate.policies.hosting import instance_limit
from sweepgate.report import terminal, trackers
from sweepgate.report.conclusion import conclude
from sweepgate.report.news import News, derived_lines
from sweepgate.report.outdated import set_aside
from sweepgate.run.held import Held
from sweepgate.run.planning import new_run
from sweepgate.run.roster import Roster
from sweepgate.run.run import Run
from sweepgate.sweep.journal import journals
from sweepgate.sweep.plan import CheckpointPlan, describe_plan
from sweepgate.workflow import cluster, machines, upstream
from sweepgate.workflow.config import campaign_of
from sweepgate.workflow.job import RECEIPTS, kind_of
from sweepgate.workflow.ownership import campaign_file, check_owner, claim
from sweepgate.workflow.paths import check_python
from sweepgate.workflow.preview import Preview, describe_reruns
from sweepgate.workflow.resources import Needs
from sweepgate.workflow.retries import Ledger
from sweepgate.workflow.schedule import Round, Schedule
from sweepgate.workflow.software import with_software
from sweepgate.workflow.ticker import Ticker
from sweepgate.workflow.watch import WATCHING

INTERRUPTED = "Interrupted. The same command goes on from here."
_HEADS: dict[str, "Head"] = {}  # Snakemake reads a module again for each `use rule` statement


def open_head(workflow: Any, config: dict[str, Any]) -> "Head":
    """Validate the campaign; if it is at fault, say why and exit, with no traceback."""
    if (key := repr(config)) in _HEADS:
        return _HEADS[key]
    try:
        check_python()
        campaign = campaign_of(config, workflow.config_settings)
        deployed = with_software(campaign, upstream.deployment_methods(workflow))
        run = new_run(deployed, watching=bool(os.environ.get(WATCHING)))
        validate_run(run)
        trackers.check(run.campaign.trackers)
        file = campaign_file(run.campaign.campaign, workflow.configfiles)
        check_owner(run, file)
        head = _HEADS[key] = Head(run, file, alone=not upstream.is_module(workflow))
    except SweepgateError as error:
        sys.exit(f"sweepgate: {error}")
    if head.alone:  # Snakemake writes `config` into each job's script, and into its own report
        config |= run.campaign.model_dump(mode="json", include={"benchmark", "checkpoints"})
    unchecked = [name for name in run.on_disk if not verdicts.checkpoint_passed(run, name)]
    for line in (
        *(derived_lines(run, campaign, unchecked) if unchecked else ()),
        *describe_reruns(run.reruns),
    ):
        print(line, file=sys.stderr)
    cluster.choose_executor()
    upstream.hush_updates()
    if head.alone:
        upstream.before_report(workflow, head.refuse_old_report)
    else:
        upstream.add_handlers(workflow, partial(head.start, workflow), head.finish)
    return head


class Head:
    def __init__(self, run: Run, file: str | None = None, alone: bool = True) -> None:
        self.run = run
        self._file = file  # the campaign's
        self._held = ExitStack()
        self.alone = alone  # not a module of another workflow
        self.wildcards = {"campaign": run.campaign.campaign, "run": run.id}
        self.schedule = Schedule(run)
        self.runs_jobs: bool | None = None  # known once Snakemake builds its DAG
        self.preview: Preview | None = None  # of a dry run
        self.gpu_slots: list[str] = []  # on one machine
        self.ledger = Ledger(run)
        self.shared_servers = {
            name
            for name, checkpoint in run.campaign.checkpoints.items()
            if instance_limit(checkpoint) == 1
        }
        self._started = self._interrupted = False
        self._rounds: list[Round] = []
        self._announced = 0  # of those
        self._last_gates: Round | None = None
        self._news = News(terminal.console(stderr=True))
        self._ticker = Ticker(run, self._news)

    def settle(self, workflow: Any) -> None:
        """Each input function calls this, since no executor is known as the Snakefile is read."""
        if self.runs_jobs is not None:
            return
        self.runs_jobs = upstream.runs_jobs(workflow)
        if self.alone:
            upstream.forget_killed_runs(workflow)
        if self.runs_jobs:
            self._place(workflow)
        elif workflow.dryrun and not self.schedule.up_to_date:
            self.preview = Preview(self.schedule)
            print(*self.preview.lines(), sep="\n", file=sys.stderr)

    def _place(self, workflow: Any) -> None:
        resources, spare, sweep = None, 1, self.run.campaign.sweep
        if workflow.local_exec:
            limit = workflow.global_resources.get("gpu").value
            self.gpu_slots = machines.gpu_slots(limit)
            if self.gpu_slots and limit is None:
                workflow.register_resource("gpu", len(self.gpu_slots))
            self.schedule.slots, spare = machines.share_out(sweep, workflow.cores, self.gpu_slots)
        elif names := self.run.on_disk:
            *_, shard = upstream.later_jobs(workflow, self.wildcards | {"name": names[0]})
            resources = shard.resources
        site = machines.site_of(resources)
        self.run = self.schedule.run = self.run.model_copy(
            update={"site": site, "spare_cores": spare}
        )

    @cached_property
    def passed_marker(self) -> Path:
        """What another workflow's rules depend on. Its name changes whenever the tables do."""
        marker = self.run.results / ".passed" / self.run.identity
        if not self.schedule.up_to_date:
            shutil.rmtree(marker.parent, ignore_errors=True)
        return marker

    def round(self, stage: str, number: int) -> Round:
        """Of the `gates` or of the `sweep`. Ask once those before it are through."""
        jobs = (self.schedule.gate_round if stage == "gates" else self.schedule.sweep_round)(number)
        if jobs and not any(jobs is each for each in self._rounds):
            self._rounds.append(jobs)
            self._announce()
        return jobs

    def last_gates(self) -> Round:
        """For a run of the gates alone: those that would otherwise run in the sweep's jobs."""
        if not self.runs_jobs:
            return replace(self.preview.jobs, plans=[]) if self.preview else Round()
        if self._last_gates is None:
            self._last_gates = Round(gates=self.schedule.ungated, following=self.schedule.ungated)
            self._rounds.append(self._last_gates)
            self._announce()
        return self._last_gates

    def needs(self, job: str, name: str | None) -> Needs:
        needs, run = self.ledger.needs(job, name), self.run
        if self.gpu_slots:  # as Snakemake does for threads
            needs = replace(needs, gpu=min(needs.gpu, len(self.gpu_slots)))
        if run.spare_cores == 1 or name not in run.campaign.checkpoints:
            return needs
        fit = series.expected_clearance(run, str(name)).simulators or 1
        return replace(
            needs, threads=min(run.spare_cores, fit if job == "shard" else run.spare_cores)
        )

    @property
    def has_scores(self) -> bool:
        """Whether there are tables of scores, or will be. Ask once all gates are through."""
        if self.schedule.up_to_date or (self.schedule.current and not self.runs_jobs):
            return "summary.parquet" in self.schedule.manifest["files"]
        return bool(verdicts.cleared_checkpoints(self.run) if self.runs_jobs else self.run.on_disk)

    @property
    def last_receipt(self) -> Path:
        """Of the tables that are up to date. Snakemake would take its absence for a change."""
        return self.run.folder.with_name(self.schedule.manifest["run"]) / RECEIPTS / "aggregate"

    def refuse_old_report(self) -> None:
        if not self.schedule.current:
            sys.exit(
                f"sweepgate: {self.run.results} has no current results to put in a report. Run the "
                "campaign first; if a gate blocks it, the run says so and writes report.html"
            )

    def start(self, workflow: Any) -> None:
        """Jobs are about to run. Until now, as in a dry run, nothing has been written."""
        self._refuse_force(workflow.dag_settings)
        if self.alone and workflow.touch and not self.schedule.up_to_date:
            sys.exit("sweepgate: --touch cannot bring results up to date, since no date decides")
        if not self.alone and not any(
            kind_of(self.run, job) for job in workflow.dag.needrun_jobs()
        ):
            return
        if self.alone and not workflow.local_exec:
            # Jobs read the saved run. So the campaign's path stays out of their command lines, and
            # the file may be edited or moved while they wait.
            upstream.keep_config_from_jobs(workflow)
        try:
            self.begin(partial(cluster.prepare, workflow, self.run, self.ledger, self.alone))
        except SweepgateError as error:
            sys.exit(f"sweepgate: {error}")
        self._notice_interrupts()
        upstream.keep_going(workflow)  # a failed shard stops no other
        if self.schedule.up_to_date:
            print("Nothing to be done: these results are up to date.", file=sys.stderr)
        else:
            try:
                self.try_first_steps(workflow.local_exec)
            except KeyboardInterrupt:
                sys.exit(INTERRUPTED)
            self._ticker.start()
        self._announce()

    def try_first_steps(self, here: bool) -> None:
        """Before the campaign's gates, which take long. With no checkpoint left, the run ends.

        A model is loaded only if the jobs run `here`, in this environment.
        """
        run = self.run
        names = [name for name in run.on_disk if not verdicts.checkpoint_passed(run, name)]
        if not (self.schedule.unpassed and names):
            return
        faults: Iterable[Finding | None] = (refused(run, name) for name in names)
        if here and not any(dict(run.campaign.software).values()):
            self._news.say("Loading each series, for one step")
            steps = first_steps(run, names, run.logs, False, self._news.of_first_step)
            faults = (step.fault for step in steps)
        blocking = []
        for fault in faults:
            if fault and fault.blocks and not fault.killed:
                self._news.tell([fault])
                blocking.append(fault)
        if self.alone and len(blocking) == len(run.campaign.checkpoints):
            verdicts.announce(run, "first-step", blocking)
            set_aside(run.results)
            verdicts.write_gates_table(run, blocking)
            self._held.close()
            sys.exit("No checkpoint can take a step, so nothing else was run.")

    def begin(self, prepare: Callable[[], None] = lambda: None) -> None:
        """Take the results folder, and set the last tables aside unless they still hold."""
        results, self._started = self.run.results, True
        if self.schedule.up_to_date:  # this works on a folder that cannot be written to
            with suppress(OSError):
                if (roster := Roster.load(results)).owner != self._file:
                    roster.model_copy(update={"owner": self._file}).save(results)
            return
        try:
            claim(self.run, self._held)
            check_owner(self.run, self._file)
            prepare()
            self.run.save(self._file)
            machines.save_slots(self.run, self.gpu_slots)
            if not self.run.watching or self.run.reruns:  # more checkpoints outdate no score
                set_aside(results)
        except OSError as error:
            raise SweepgateError(f"{results} cannot be written to: {error}") from error

    def finish(self, jobs_failed: bool) -> None:
        if not self._started:
            return
        self._ticker.stop()
        receipt = self.run.folder / RECEIPTS / "aggregate"
        aggregated = receipt.exists()  # a failed job is then another workflow's, or a target's
        if self._interrupted and not aggregated:
            print(INTERRUPTED, file=sys.stderr)
            status = 1
        else:
            swept = {plan.checkpoint for each in self._rounds for plan in each.plans}
            status = conclude(self.run, jobs_failed and not aggregated, self._news, swept)
        status = status or int(jobs_failed and self.alone)
        shutil.rmtree(receipt.parent, ignore_errors=True)
        if aggregated:
            write_text(receipt, "")
        if status == 0 and aggregated:
            self._tidy()
        if aggregated:
            self._release()
        if aggregated or self.schedule.up_to_date:
            for warning in trackers.send(self.run.campaign.trackers, self.run.results):
                print(warning, file=sys.stderr)
        self._held.close()
        if status or self.alone:
            sys.exit(status)

    def _notice_interrupts(self) -> None:
        """Snakemake tells a handler of Ctrl-C as of a job that failed."""

        def notice(number: int, frame: Any) -> None:
            self._interrupted = True
            signal.default_int_handler(number, frame)

        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, notice)

    def _refuse_force(self, flags: Any) -> None:
        """Snakemake's files are not the results, so forcing them would repeat nothing."""
        if flags.forceall or flags.forcetargets or flags.forcerun:
            advice = (
                "Snakemake's force flags do not reach stored episodes. To repeat them, run "
                f"`sweepgate redo {self.run.campaign.campaign} [CHECKPOINT ...]`, and then the "
                "campaign without the flag"
            )
            if self.alone:
                sys.exit(f"sweepgate: {advice}")
            print(f"sweepgate: {advice}", file=sys.stderr)  # the flag is for the other rules too

    def _announce(self) -> None:
        """Save the new rounds for their jobs, once the run has the folder."""
        for jobs in self._rounds[self._announced :] if self._started else ():
            self._announced += 1
            jobs.save(self.run)
            if not (self.run.results / MANIFEST).exists():
                verdicts.write_gates_table(self.run, verdicts.findings_so_far(self.run))
            if jobs.plans:
                self._describe(jobs.plans)
                self._ticker.follow(jobs.plans)

    def _describe(self, plans: list[CheckpointPlan]) -> None:
        sweep, number = self.run.campaign.sweep, len(self.schedule.sweep_rounds)
        names, subject = [plan.checkpoint for plan in plans], "The sweep"
        if sweep.goal == "best" or self.schedule.planner.holds_back:
            subject = f"Round {number}, for {listed(names)},"
        self._news.say(describe_plan(plans, sweep, subject))
        wasted = [f for name in names for f in verdicts.wasted_seeds(self.run, name)]
        if wasted and number == 1:
            whose = listed([str(finding.checkpoint) for finding in wasted])
            self._news.say(f"Warning for {whose}: {wasted[0].message}.")

    def _release(self) -> None:
        """Let go of the weights that `--watch` has taken, once no episode of theirs is wanted."""
        manifest = read_manifest(self.run.results)
        for name, weights in self.run.held.items():
            own = manifest["checkpoints"][name]
            if own["scored"] and not (own["errors"] or name in manifest["finalists"]):
                Held(self.run.results).release(weights, even_if_free=not self.run.watching)

    def _tidy(self) -> None:
        """Every episode is in a shard's file, so earlier runs have left nothing of value."""
        for folder in self.run.folder.parent.iterdir():
            if folder.name < self.run.id:
                shutil.rmtree(folder, ignore_errors=True)
        for name in self.run.on_disk:
            for journal in journals(self.run, name):
                if journal.run <= self.run.id:
                    journal.path.unlink(missing_ok=True)
