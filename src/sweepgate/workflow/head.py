"""The workflow's head process: it decides which jobs exist.

Snakemake's files are receipts in the run's own folder. What is missing is judged here, from content
keys and from the results themselves. So time stamps rerun nothing, the locks and unfinished outputs
of a killed run are in nobody's way, and Snakemake never deletes a result when a job fails.
"""

import shutil
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from sweepgate.base.errors import SweepgateError
from sweepgate.base.manifest import damaged_files, read_manifest
from sweepgate.base.words import listed
from sweepgate.gates import verdicts
from sweepgate.gates.running import validate_campaign
from sweepgate.policies.hosting import instance_limit
from sweepgate.report.conclusion import conclude
from sweepgate.report.outdated import set_aside
from sweepgate.run.planning import new_run
from sweepgate.run.roster import Roster
from sweepgate.run.run import Run
from sweepgate.sweep.journal import journals
from sweepgate.sweep.plan import CheckpointPlan, describe_plan, plan_sweep
from sweepgate.workflow import cluster, upstream
from sweepgate.workflow.config import campaign_of
from sweepgate.workflow.job import RECEIPTS, kind_of
from sweepgate.workflow.ownership import campaign_file, check_owner, claim
from sweepgate.workflow.paths import check_python
from sweepgate.workflow.retries import Ledger
from sweepgate.workflow.ticker import Ticker

_HEADS: dict[str, "Head"] = {}  # Snakemake reads a module again for each `use rule` statement


def open_head(workflow: Any, config: dict[str, Any]) -> "Head":
    """Validate the campaign; if it is at fault, say why and exit, with no traceback."""
    if (key := repr(config)) in _HEADS:
        return _HEADS[key]
    try:
        check_python()
        run = new_run(campaign_of(config, workflow.config_settings))
        validate_campaign(run.campaign)
        file = campaign_file(run.campaign.campaign, workflow.configfiles)
        check_owner(run, file)
        head = _HEADS[key] = Head(run, file, alone=not upstream.is_module(workflow))
    except SweepgateError as error:
        sys.exit(f"sweepgate: {error}")
    if head.alone:  # Snakemake writes `config` into each job's script, and into its own report
        config |= run.campaign.model_dump(mode="json", include={"benchmark", "checkpoints"})
    for line in describe_reruns(run.reruns):
        print(line, file=sys.stderr)
    cluster.choose_executor()
    if not head.alone:
        upstream.add_handlers(workflow, partial(head.start, workflow), head.finish)
    return head


def describe_reruns(reruns: dict[str, str]) -> list[str]:
    alike: dict[str, list[str]] = {}
    for name, reason in reruns.items():
        alike.setdefault(reason, []).append(name)
    return [f"To be run again, {listed(names)}: {reason}." for reason, names in alike.items()]


class Head:
    def __init__(self, run: Run, file: str | None = None, alone: bool = True) -> None:
        self.run = run
        self._file = file  # the campaign's
        self._held = ExitStack()
        self.alone = alone  # not a module of another workflow
        self.wildcards = {"campaign": run.campaign.campaign, "run": run.id}
        self.unpassed = verdicts.unpassed_gates(run)
        self.needs_fidelity = bool(self.unpassed)
        self.ledger = Ledger(run)
        self.shared_servers = {
            name
            for name, checkpoint in run.campaign.checkpoints.items()
            if instance_limit(checkpoint) == 1
        }
        self._started = False
        self._ticker = Ticker(run)

    @cached_property
    def unchecked(self) -> list[str]:
        """The checkpoints whose gates have to run. Ask once the fidelity gates are through."""
        if not verdicts.fidelity_passed(self.run):
            return []
        cleared = verdicts.cleared_checkpoints(self.run)
        return [name for name in self.run.on_disk if name not in cleared]

    @cached_property
    def needs_gates(self) -> bool:
        return self.needs_fidelity or bool(self.unchecked)

    @cached_property
    def up_to_date(self) -> bool:
        try:
            manifest = read_manifest(self.run.results)
        except SweepgateError:
            return False
        same = manifest["ok"] and manifest["identity"] == self.run.identity
        return same and not self.needs_gates and not any(damaged_files(self.run.results, manifest))

    @cached_property
    def passed_marker(self) -> Path:
        """What another workflow's rules depend on. Its name changes whenever the tables do."""
        marker = self.run.results / ".passed" / self.run.identity
        if not self.up_to_date:
            shutil.rmtree(marker.parent, ignore_errors=True)
        return marker

    def shards(self) -> list[tuple[str, str]]:
        """Each missing shard, with its checkpoint. Ask once all gates are through."""
        if "_plans" not in vars(self) and self._started:
            self._announce()
        return [(plan.checkpoint, shard) for plan in self._plans for shard in plan.shards]

    def start(self, workflow: Any) -> None:
        """Jobs are about to run. Until now, as in a dry run, nothing has been written."""
        self._refuse_force(workflow.dag_settings)
        if not self.alone and not any(
            kind_of(self.run, job) for job in workflow.dag.needrun_jobs()
        ):
            return
        if self.alone and not workflow.local_exec:
            # Jobs read the saved run. So the campaign's path stays out of their command lines, and
            # the file may be edited or moved while they wait.
            upstream.keep_config_from_jobs(workflow)
        try:
            self.begin(partial(cluster.prepare, workflow, self.run, self.ledger))
        except SweepgateError as error:
            sys.exit(f"sweepgate: {error}")
        upstream.keep_going(workflow)  # a failed shard stops no other
        if self.up_to_date:
            print("Nothing to be done: these results are up to date.", file=sys.stderr)
        if "_plans" in vars(self):
            self._announce()

    def begin(self, prepare: Callable[[], None] = lambda: None) -> None:
        """Take the results folder, and set the last tables aside unless they still hold."""
        results, self._started = self.run.results, True
        if self.up_to_date:  # this works on a folder that cannot be written to
            with suppress(OSError):
                if (roster := Roster.load(results)).owner != self._file:
                    roster.model_copy(update={"owner": self._file}).save(results)
            return
        try:
            claim(self.run, self._held)
            check_owner(self.run, self._file)
            prepare()
            self.run.save(self._file)
            set_aside(results)
        except OSError as error:
            raise SweepgateError(f"{results} cannot be written to: {error}") from error

    def finish(self, jobs_failed: bool) -> None:
        if not self._started:
            return
        self._ticker.stop()
        if not self.alone:  # the job that failed may be the other workflow's
            jobs_failed = jobs_failed and not (self.run.folder / RECEIPTS / "aggregate").exists()
        status = conclude(self.run, jobs_failed)
        shutil.rmtree(self.run.folder / RECEIPTS, ignore_errors=True)
        if status == 0 and "_plans" in vars(self):
            self._tidy()
        self._held.close()
        if status or self.alone:
            sys.exit(status)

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

    @cached_property
    def _plans(self) -> list[CheckpointPlan]:
        return plan_sweep(self.run)

    def _announce(self) -> None:
        for plan in self._plans:
            plan.save(self.run)
        if any(plan.shards for plan in self._plans):
            print(describe_plan(self._plans, self.run.campaign.sweep), file=sys.stderr)
            self._ticker.start(self._plans)

    def _tidy(self) -> None:
        """Every episode is in a shard's file, so earlier runs have left nothing of value."""
        for folder in self.run.folder.parent.iterdir():
            if folder.name < self.run.id:
                shutil.rmtree(folder, ignore_errors=True)
        for name in self.run.on_disk:
            for journal in journals(self.run, name):
                if journal.run <= self.run.id:
                    journal.path.unlink(missing_ok=True)
