"""The workflow's head process: it takes the results folder, and has the last word.

The jobs' outputs are receipts in the run's own folder, and `Schedule` says which are missing. So
time stamps rerun nothing, a killed run is in nobody's way, and a failed job deletes no result.
"""

import os
import shutil
import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from sweepgate.base.digests import digest_of
from sweepgate.base.errors import SweepgateError
from sweepgate.base.manifest import Manifest, is_current, last_manifest, read_manifest
from sweepgate.campaign.several import ByBenchmark
from sweepgate.gates import verdicts
from sweepgate.gates.running import validate_run
from sweepgate.report import terminal, trackers
from sweepgate.report.conclusion import show_joined
from sweepgate.report.joined import join
from sweepgate.report.news import derived_lines
from sweepgate.report.outdated import set_aside
from sweepgate.run import several
from sweepgate.run.places import RESULTS
from sweepgate.run.run import RUNS, Run
from sweepgate.workflow import cluster, machines, upstream
from sweepgate.workflow.config import configured
from sweepgate.workflow.job import RECEIPTS
from sweepgate.workflow.ownership import campaign_file, check_owner, claim
from sweepgate.workflow.paths import check_python
from sweepgate.workflow.preview import Preview, describe_reruns
from sweepgate.workflow.run_head import RunHead
from sweepgate.workflow.software import with_software
from sweepgate.workflow.watch import WATCHING

INTERRUPTED = "Interrupted. The same command goes on from here."
REPEAT_SECONDS = 3  # within which a second SIGINT is the same Ctrl-C, passed on by a parent
_HEADS: dict[str, "Head"] = {}  # Snakemake reads a module again for each `use rule` statement


def open_head(workflow: Any, config: dict[str, Any]) -> "Head":
    """Validate the campaign; if it is at fault, say why and exit, with no traceback."""
    if (key := repr(config)) in _HEADS:
        return _HEADS[key]
    try:
        check_python()
        campaigns = configured(config, workflow.config_settings)
        for label, campaign in campaigns.items():
            with campaigns.about(label):
                campaigns[label] = with_software(campaign, upstream.deployment_methods(workflow))
        file = campaign_file(campaigns.name, workflow.configfiles)
        alone, dry = not upstream.is_module(workflow), workflow.output_settings.dryrun
        head = _HEADS[key] = plan(campaigns, file, alone, dry)
    except SweepgateError as error:
        sys.exit(f"sweepgate: {error}")
    if head.alone:  # Snakemake writes `config` into each job's script, and into its own report
        config |= _without_secrets([each.run for each in head.runs], "benchmarks" in config)
    cluster.choose_executor()
    upstream.hush_updates()
    if head.alone:
        upstream.before_report(workflow, head.refuse_old_report)
    else:
        upstream.add_handlers(workflow, partial(head.start, workflow), head.finish)
    return head


def plan(campaigns: ByBenchmark, file: str | None, alone: bool = True, dry: bool = False) -> "Head":
    """`file` is the campaign's. A `dry` run leaves each benchmark's work where it lies."""
    for folder in several.stored_folders(RESULTS / campaigns.name):
        check_owner(campaigns.name, folder, file)
    folders = several.homes_of(campaigns) if dry else several.move_in(campaigns)
    runs = several.new_runs(campaigns, folders, watching=bool(os.environ.get(WATCHING)))
    for run in runs:
        with campaigns.about(run.label):
            validate_run(run)
        trackers.check(run.campaign.trackers)
    head = Head(runs, file, alone)
    for each in head.runs:
        run = each.run
        unchecked = [name for name in run.on_disk if not verdicts.checkpoint_passed(run, name)]
        derived = derived_lines(run, campaigns[run.label], unchecked) if unchecked else ()
        for line in *derived, *describe_reruns(run.reruns):
            each.news.say(line)
    return head


def _without_secrets(runs: list[Run], labelled: bool) -> dict[str, Any]:
    dumps = {
        run.label: run.campaign.model_dump(mode="json", include={"benchmark", "checkpoints"})
        for run in runs
    }
    return {"benchmarks": dumps, "checkpoints": {}} if labelled else dumps[runs[0].label]


class Head:
    def __init__(self, runs: list[Run], file: str | None = None, alone: bool = True) -> None:
        self.joins = len(runs) > 1  # the tables of several benchmarks
        self.runs = [RunHead(run, run.label * self.joins) for run in runs]
        self.name, self._id = runs[0].campaign.campaign, runs[0].id
        self.results = RESULTS / self.name if self.joins else runs[0].results
        self.wildcards = {"campaign": self.name if self.joins else runs[0].place, "run": self._id}
        self.alone = alone  # not a module of another workflow
        self.runs_jobs: bool | None = None  # known once Snakemake builds its DAG
        self._file = file  # the campaign's
        self._held = ExitStack()
        self._started = self._interrupted = False

    def of(self, wildcards: Any) -> RunHead:
        return next(each for each in self.runs if each.run.place == wildcards.campaign)

    def settle(self, workflow: Any) -> None:
        """Each input function calls this, since no executor is known as the Snakefile is read."""
        if self.runs_jobs is not None:
            return
        self.runs_jobs = upstream.runs_jobs(workflow)
        if self.alone:
            upstream.forget_killed_runs(workflow)
        slots = []
        if self.runs_jobs and workflow.local_exec:
            limit = workflow.global_resources.get("gpu").value
            if (slots := machines.gpu_slots(limit)) and limit is None:
                workflow.register_resource("gpu", len(slots))
        for each in self.runs:
            if self.runs_jobs:
                each.place(workflow, slots)
            elif workflow.dryrun and not each.schedule.up_to_date:
                each.preview = Preview(each.schedule)
                each.news.say("\n".join(each.preview.lines()))

    @cached_property
    def identity(self) -> str:
        identities = {each.run.label: each.run.identity for each in self.runs}
        return digest_of(identities) if self.joins else self.runs[0].run.identity

    @cached_property
    def _manifest(self) -> Manifest:
        """That of the tables as they stood before this run; empty if there were none."""
        return last_manifest(self.results) if self.joins else self.runs[0].schedule.manifest

    @cached_property
    def _current(self) -> bool:
        if not self.joins:
            return self.runs[0].schedule.current
        return is_current(self.results, self._manifest, self.identity)

    @cached_property
    def up_to_date(self) -> bool:
        whole = all(each.schedule.up_to_date for each in self.runs)
        return whole and self._current and bool(self._manifest["ok"])

    @cached_property
    def passed_marker(self) -> Path:
        """What another workflow's rules depend on. Its name changes whenever the tables do."""
        marker = self.results / ".passed" / self.identity
        if not self.up_to_date:
            shutil.rmtree(marker.parent, ignore_errors=True)
        return marker

    @property
    def has_scores(self) -> bool:
        """Whether there are tables of scores, or will be. Ask once all gates are through."""
        if self.up_to_date or (self._current and not self.runs_jobs):
            return "summary.parquet" in self._manifest["files"]
        runs = (each.run for each in self.runs)
        return any(verdicts.cleared_checkpoints(r) if self.runs_jobs else r.on_disk for r in runs)

    @property
    def last_receipt(self) -> Path:
        """Of the tables that are up to date. Snakemake would take its absence for a change."""
        return self._receipt(self._manifest["run"])

    def _receipt(self, run: str) -> Path:
        return self.results / RUNS / run / RECEIPTS / ("join" if self.joins else "aggregate")

    def refuse_old_report(self) -> None:
        if not self._current:
            sys.exit(
                f"sweepgate: {self.results} has no current results to put in a report. Run the "
                "campaign first; if a gate blocks it, the run says so and writes report.html"
            )

    def start(self, workflow: Any) -> None:
        """Jobs are about to run. Until now, as in a dry run, no result has been written."""
        self._refuse_force(workflow.dag_settings)
        if self.alone and workflow.touch and not self.up_to_date:
            sys.exit("sweepgate: --touch cannot bring results up to date, since no date decides")
        jobs = (job for job in workflow.dag.needrun_jobs() if not job.is_group())
        if not self.alone and not any(job.wildcards.get("run") == self._id for job in jobs):
            return
        if self.alone and not workflow.local_exec:
            # Jobs read the saved run. So the campaign's path stays out of their command lines, and
            # the file may be edited or moved while they wait.
            upstream.keep_config_from_jobs(workflow)
        needs = [each.learned_needs for each in self._due]
        try:
            self.begin(partial(cluster.prepare, workflow, needs, self.alone))
        except SweepgateError as error:
            sys.exit(f"sweepgate: {error}")
        self._notice_interrupts()
        upstream.keep_going(workflow)  # a failed shard stops no other
        if self.up_to_date:
            print("Nothing to be done: these results are up to date.", file=sys.stderr)
        try:
            self._try_first_steps(workflow.local_exec)
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)
        for each in self._due:
            each.progress_printer.start()
            each.announce()

    @property
    def _due(self) -> list[RunHead]:
        return [each for each in self.runs if not each.schedule.up_to_date]

    def _try_first_steps(self, here: bool) -> None:
        """With no checkpoint left, the run ends."""
        for each in self._due:
            run, faults = each.run, each.first_faults(here)
            if self.alone and not self.joins and 0 < len(faults) == len(run.campaign.checkpoints):
                verdicts.announce(run, "first-step", faults)
                set_aside(run.results)
                verdicts.write_gates_table(run, faults)
                self._held.close()
                sys.exit("No checkpoint can take a step, so nothing else was run.")

    def begin(self, prepare: Callable[[], None] = lambda: None) -> None:
        """Take the results folder, and set the last tables aside unless they still hold."""
        self._started = True
        try:
            if not self.up_to_date:
                for folder in dict.fromkeys([self.results, *(e.run.results for e in self._due)]):
                    claim(folder, self._held)
                    check_owner(self.name, folder, self._file)
                prepare()
            for each in self.runs:
                each.begin(self._file)
            if self.joins and not self.up_to_date:
                several.save_record(self.results, runs := [each.run for each in self.runs])
                if any(not run.watching or run.reruns for run in runs):
                    set_aside(self.results)
        except OSError as error:
            raise SweepgateError(f"{self.results} cannot be written to: {error}") from error

    def finish(self, jobs_failed: bool) -> None:
        if not self._started:
            return
        out, status = terminal.console(stderr=True), int(jobs_failed and self.alone)
        interrupted = self._interrupted and not self._receipt(self._id).exists()
        for each in self.runs:
            each.progress_printer.stop()
        aggregated = any(each.receipt.exists() for each in self.runs)
        for each in self.runs:
            if self.joins and not interrupted:
                out.print(f"\n[{each.run.label}]", style="bold", end="")
            status |= each.finish(jobs_failed, interrupted)
        if interrupted:
            print(INTERRUPTED, file=sys.stderr)
            status = 1
        elif self.joins:
            status |= self._finish_joined(jobs_failed and (aggregated or self._due != self.runs))
        self._held.close()
        if status or self.alone:
            sys.exit(status)

    def _finish_joined(self, in_part: bool) -> int:
        """`in_part`: some benchmarks have tables, and failed jobs of others may keep them apart."""
        if not (self.up_to_date or self._receipt(self._id).exists()):
            if not in_part:
                return 0
            join(self.results, self._id)
        out, manifest = terminal.console(stderr=True), read_manifest(self.results)
        out.print()
        show_joined(out, self.results, manifest)
        for folder in (self.results / RUNS).iterdir() if not self.up_to_date else ():
            if folder.name < self._id and (folder / several.RECORD).exists():
                shutil.rmtree(folder, ignore_errors=True)
        return int(not manifest["ok"])

    def _notice_interrupts(self) -> None:
        """Snakemake tells a handler of Ctrl-C as of a job that failed."""
        last = float("-inf")

        def notice(number: int, frame: Any) -> None:
            nonlocal last
            if time.monotonic() - last > REPEAT_SECONDS:
                self._interrupted, last = True, time.monotonic()
                signal.default_int_handler(number, frame)

        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, notice)

    def _refuse_force(self, flags: Any) -> None:
        """Snakemake's files are not the results, so forcing them would repeat nothing."""
        if flags.forceall or flags.forcetargets or flags.forcerun:
            advice = (
                "Snakemake's force flags do not reach stored episodes. To repeat them, run "
                f"`sweepgate redo {self.name} [CHECKPOINT ...]`, and then the "
                "campaign without the flag"
            )
            if self.alone:
                sys.exit(f"sweepgate: {advice}")
            print(f"sweepgate: {advice}", file=sys.stderr)  # the flag is for the other rules too
