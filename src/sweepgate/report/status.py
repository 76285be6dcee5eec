"""A campaign's status, on the terminal."""

from datetime import timedelta
from pathlib import Path

import pyarrow as pa
from rich import box
from rich.console import Console
from rich.table import Table

from sweepgate.analysis.candidates import Candidates
from sweepgate.analysis.scores import repeated_seeds
from sweepgate.analysis.summary import summarize
from sweepgate.base import tables
from sweepgate.base.manifest import MANIFEST, Manifest, read_manifest
from sweepgate.gates import verdicts
from sweepgate.report import terminal
from sweepgate.report.conclusion import show_results
from sweepgate.report.notes import notes_of, with_notes
from sweepgate.run.activity import is_running, running_gates
from sweepgate.run.run import RUNS, Run
from sweepgate.sweep import breaker
from sweepgate.sweep.progress import CheckpointProgress, progress, seconds_left
from sweepgate.sweep.store import Collected

CAUSES_SHOWN = 3


class Unfinished:
    """A run that has written no tables, as its files show it."""

    def __init__(self, run: Run) -> None:
        self.run, names = run, run.campaign.checkpoints
        findings = verdicts.findings_so_far(run)
        findings += filter(None, (breaker.finding_of(run, name) for name in names))
        self.findings = findings or [f for own in verdicts.announced(run).values() for f in own]
        blocking = {finding.checkpoint for finding in self.findings if finding.blocks}
        self.blocked = {name for name in names if not blocking.isdisjoint([None, name])}
        self.checkpoints = progress(run)
        going = {name: own for name, own in self.checkpoints.items() if name not in self.blocked}
        self.partial = any(own.done < own.planned for own in going.values())
        self.seconds_left = seconds_left(run, going)
        swept = {name: own.collected for name, own in going.items()}
        self.rollouts = pa.concat_tables(
            [tables.ROLLOUTS.empty_table(), *(own.rollouts for own in swept.values())]
        )
        notes = notes_of(run, self.findings, swept, Candidates())
        self.summary = with_notes(summarize(self.rollouts), notes)


def status_of(folder: Path) -> Manifest | Unfinished:
    """That of the last run that was begun."""
    runs = sorted(folder.glob(f"{RUNS}/*/run.json"))
    manifest = read_manifest(folder) if (folder / MANIFEST).exists() or not runs else None
    if manifest and all(path.parent.name <= manifest["run"] for path in runs):
        return manifest
    return Unfinished(Run.load(runs[-1].parent))


def show_finished(folder: Path, manifest: Manifest) -> None:
    """From the tables alone, so that it works on any copy of them."""
    out = terminal.console()
    out.print(
        f"Campaign {manifest['campaign']['campaign']}, as written at {manifest['written']}",
        style="bold",
    )
    findings = verdicts.read_findings(folder / "gates.parquet")
    terminal.show_gates(out, findings)
    entries = manifest["checkpoints"]
    checkpoints = {
        name: CheckpointProgress(
            each["planned"], Collected.empty(), each["finished"], {"": each["errors"]}
        )
        for name, each in entries.items()
    }
    _show_episodes(out, checkpoints, {name for name in entries if entries[name]["blocked"]})
    show_results(out, folder, manifest)
    terminal.show_findings(out, [f for f in terminal.once_each(findings) if f.blocks])


def show_unfinished(status: Unfinished) -> None:
    out, run, checkpoints = terminal.console(), status.run, status.checkpoints
    out.print(f"Campaign {run.campaign.campaign}; its logs are in {run.logs}", style="bold")
    if not status.findings:
        out.print("No gate has finished yet.")
    terminal.show_gates(out, status.findings)
    for line in running_gates(run) if is_running(run.results) else ():
        out.print(line)
    _show_episodes(out, checkpoints, status.blocked)
    title = "PARTIAL scores, of the first starts that are done" if status.partial else None
    terminal.show_scores(out, status.summary, title)
    terminal.show_repeats(out, repeated_seeds(status.rollouts).to_pylist())
    for name, checkpoint in checkpoints.items():
        for cause, count in list(checkpoint.errors.items())[:CAUSES_SHOWN]:
            out.print(f"{name}: {count} errors (see {run.logs}/shard-{name}-*.log): {cause}")
        for attempt in checkpoint.attempts:
            if attempt.failure:
                out.print(f"{name}: a shard failed: {attempt.failure} (see {attempt.log})")
    if (left := status.seconds_left) is not None:
        out.print(f"About {timedelta(seconds=round(left))} left, at the running shards' pace.")
    terminal.show_findings(out, [f for f in terminal.once_each(status.findings) if f.blocks])


def _show_episodes(
    out: Console, checkpoints: dict[str, CheckpointProgress], blocked: set[str]
) -> None:
    columns = "checkpoint", "episodes done", "errors", "shards running", "shards failed"
    table = Table(*columns, box=box.SIMPLE_HEAD)
    for name, checkpoint in checkpoints.items():
        failed = sum(attempt.failure is not None for attempt in checkpoint.attempts)
        table.add_row(
            f"{name} (blocked)" if name in blocked else name,
            f"{checkpoint.done:,} of {checkpoint.planned:,}",
            f"{sum(checkpoint.errors.values()):,}",
            str(len(checkpoint.attempts) - failed),
            str(failed),
        )
    out.print(table)
