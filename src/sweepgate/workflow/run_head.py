"""The head process's work for one benchmark: it takes the folder, plans rounds and concludes."""

import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from sweepgate.base.files import path_of, write_text
from sweepgate.base.manifest import MANIFEST, read_manifest
from sweepgate.base.words import listed
from sweepgate.gates import series, verdicts
from sweepgate.gates.finding import Finding
from sweepgate.gates.first_step import first_steps, refused
from sweepgate.policies.hosting import instance_limit
from sweepgate.report import terminal, trackers
from sweepgate.report.conclusion import conclude
from sweepgate.report.news import RunOutput
from sweepgate.report.outdated import set_aside
from sweepgate.run.checkpoint_list import CheckpointList
from sweepgate.run.held import Held
from sweepgate.run.run import Run
from sweepgate.sweep.journal import journals
from sweepgate.sweep.plan import CheckpointPlan, describe_plan
from sweepgate.workflow import machines, upstream
from sweepgate.workflow.job import RECEIPTS
from sweepgate.workflow.preview import Preview
from sweepgate.workflow.progress_printer import ProgressPrinter
from sweepgate.workflow.resources import Needs
from sweepgate.workflow.retries import LearnedNeeds
from sweepgate.workflow.schedule import Round, Schedule


class RunHead:
    def __init__(self, run: Run, label: str = "") -> None:
        """`label` starts its lines, if the campaign has several benchmarks."""
        self.run = run
        self.wildcards = {"campaign": run.place, "run": run.id}
        self.schedule = Schedule(run)
        self.preview: Preview | None = None  # of a dry run
        self.gpu_slots: list[str] = []  # on one machine
        self.learned_needs = LearnedNeeds(run)
        self.shared_servers = {
            name
            for name, checkpoint in run.campaign.checkpoints.items()
            if instance_limit(checkpoint) == 1
        }
        self.news = RunOutput(terminal.console(stderr=True), label)
        self.progress_printer = ProgressPrinter(run, self.news)
        self._started = False
        self._rounds: list[Round] = []
        self._announced = 0  # of those
        self._last_gates: Round | None = None

    def place(self, workflow: Any, gpu_slots: list[str]) -> None:
        """Once it is known where the jobs run."""
        resources, spare, sweep = None, 1, self.run.campaign.sweep
        if workflow.local_exec:
            self.gpu_slots = gpu_slots
            self.schedule.slots, spare = machines.share_out(sweep, workflow.cores, self.gpu_slots)
        elif names := self.run.on_disk:
            *_, shard = upstream.later_jobs(workflow, self.wildcards | {"name": names[0]})
            resources = shard.resources
        site = machines.site_of(resources)
        has_gpus = bool(gpu_slots) or not workflow.local_exec
        self.run = self.schedule.run = self.run.model_copy(
            update={"site": site, "spare_cores": spare, "has_gpus": has_gpus}
        )

    def round(self, stage: str, number: int) -> Round:
        """Of the `gates` or of the `sweep`. Ask once those before it are through."""
        jobs = (self.schedule.gate_round if stage == "gates" else self.schedule.sweep_round)(number)
        if jobs and not any(jobs is each for each in self._rounds):
            self._rounds.append(jobs)
            self.announce()
        return jobs

    def last_gates(self) -> Round:
        """For a run of the gates alone: those that would otherwise run in the sweep's jobs."""
        if self._last_gates is None:
            self._last_gates = Round(gates=self.schedule.ungated, following=self.schedule.ungated)
            self._rounds.append(self._last_gates)
            self.announce()
        return self._last_gates

    def needs(self, job: str, name: str | None) -> Needs:
        needs, run = self.learned_needs.needs(job, name), self.run
        if self.gpu_slots:  # as Snakemake does for threads
            needs = replace(needs, gpu=min(needs.gpu, len(self.gpu_slots)))
        if run.spare_cores == 1 or name not in run.campaign.checkpoints:
            return needs
        fit = series.expected_clearance(run, str(name)).simulators or 1
        return replace(
            needs, threads=min(run.spare_cores, fit if job == "shard" else run.spare_cores)
        )

    @property
    def receipt(self) -> Path:
        return self.run.folder / RECEIPTS / "aggregate"

    def first_faults(self, here: bool) -> list[Finding]:
        """Of the checkpoints that cannot take a step. Ask before the gates, which take long.

        A model is loaded only if the jobs run `here`, in this environment.
        """
        run = self.run
        names = [name for name in run.on_disk if not verdicts.checkpoint_passed(run, name)]
        if not (self.schedule.unpassed and names):
            return []
        faults: Iterable[Finding | None] = (refused(run, name) for name in names)
        if here and not any(dict(run.campaign.software).values()):
            self.news.say("Loading the model and taking one step")
            steps = first_steps(run, names, run.logs, False, self.news.of_first_step)
            faults = (step.fault for step in steps)
        blocking = []
        for fault in faults:
            if fault and fault.blocks and not fault.killed:
                self.news.tell([fault])
                blocking.append(fault)
        return blocking

    def begin(self, file: str | None) -> None:
        """With the folder held. The last tables are set aside unless they still hold."""
        results, self._started = self.run.results, True
        if self.schedule.up_to_date:  # this works on a folder that cannot be written to
            with suppress(OSError):
                if (checkpoint_list := CheckpointList.load(results)).owner != file:
                    checkpoint_list.model_copy(update={"owner": file}).save(results)
            return
        self.run.save(file)
        machines.save_slots(self.run, self.gpu_slots)
        if not self.run.watching or self.run.reruns:  # more checkpoints outdate no score
            set_aside(results)

    def finish(self, jobs_failed: bool, interrupted: bool) -> int:
        """The exit status, as far as this benchmark goes."""
        aggregated = self.receipt.exists()  # a failed job is then another's, or a target's
        status = 1
        if aggregated or not interrupted:
            swept = {plan.checkpoint for each in self._rounds for plan in each.plans}
            own = jobs_failed and not (aggregated or self.schedule.up_to_date)
            status = conclude(self.run, own, self.news, swept)
        shutil.rmtree(self.receipt.parent, ignore_errors=True)
        if aggregated:
            write_text(self.receipt, "")
            if status == 0:
                self._tidy()
            self._release()
        if aggregated or self.schedule.up_to_date:
            for warning in trackers.send(self.run.campaign.trackers, self.run.results):
                print(warning, file=sys.stderr)
        return status

    def announce(self) -> None:
        """Save the new rounds for their jobs, once the run has the folder."""
        for jobs in self._rounds[self._announced :] if self._started else ():
            self._announced += 1
            jobs.save(self.run)
            if not (self.run.results / MANIFEST).exists():
                verdicts.write_gates_table(self.run, verdicts.findings_so_far(self.run))
            if jobs.plans:
                self._describe(jobs.plans)
                self.progress_printer.follow(jobs.plans)

    def _describe(self, plans: list[CheckpointPlan]) -> None:
        sweep, number = self.run.campaign.sweep, len(self.schedule.sweep_rounds)
        names, subject = [plan.checkpoint for plan in plans], "The sweep"
        if sweep.goal == "best" or self.schedule.planner.holds_back:
            subject = f"The next round, for {listed(names)},"
        self.news.say(describe_plan(plans, self.run.sweep_here, subject))
        wasted = [f for name in names for f in verdicts.wasted_seeds(self.run, name)]
        if wasted and number == 1:
            whose = listed([str(finding.checkpoint) for finding in wasted])
            self.news.tell([replace(wasted[0], checkpoint=whose)])

    def _release(self) -> None:
        """Let go of the weights that `--watch` has taken, once no episode of theirs is wanted.

        Those of a series' best checkpoint stay, if the trainer has deleted its own or yet may.
        """
        run, manifest, held = self.run, read_manifest(self.run.results), Held(self.run.results)
        for name, weights in run.held.items():
            own, lost = manifest["checkpoints"][name], not path_of(weights, name).exists()
            if name in manifest["best"] and (run.watching or lost):
                if not run.watching:
                    self.news.say(f"The trainer has deleted {name}. Ours is {held.path(weights)}")
            elif own["scored"] and not (own["errors"] or name in manifest["finalists"]):
                held.release(weights, even_if_free=not run.watching)

    def _tidy(self) -> None:
        """Every episode is in a shard's file, so earlier runs have left nothing of value."""
        for folder in self.run.folder.parent.iterdir():
            if folder.name < self.run.id:
                shutil.rmtree(folder, ignore_errors=True)
        for name in self.run.on_disk:
            for journal in journals(self.run, name):
                if journal.run <= self.run.id:
                    journal.path.unlink(missing_ok=True)
