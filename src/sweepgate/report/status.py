"""A campaign's standing, on the terminal."""

from datetime import timedelta
from pathlib import Path

import pyarrow as pa
from rich import box
from rich.console import Console
from rich.table import Table

from sweepgate.analysis.summary import summarize
from sweepgate.base import tables
from sweepgate.base.manifest import Manifest
from sweepgate.gates import verdicts
from sweepgate.report import terminal
from sweepgate.report.conclusion import show_results
from sweepgate.report.notes import notes_of, with_notes
from sweepgate.run.activity import is_running, running_gates
from sweepgate.run.run import Run
from sweepgate.sweep import breaker
from sweepgate.sweep.progress import CheckpointProgress, progress, seconds_left
from sweepgate.sweep.store import Collected

CAUSES_SHOWN = 3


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
    terminal.show_findings(out, [finding for finding in findings if finding.blocks])


def show_status(run: Run) -> None:
    out = terminal.console()
    out.print(f"Campaign {run.campaign.campaign}; its logs are in {run.logs}", style="bold")
    findings = verdicts.findings_so_far(run)
    findings += filter(None, (breaker.finding_of(run, name) for name in run.campaign.checkpoints))
    findings = findings or [each for own in verdicts.announced(run).values() for each in own]
    if not findings:
        out.print("No gate has finished yet.")
    terminal.show_gates(out, findings)
    for line in running_gates(run) if is_running(run) else ():
        out.print(line)
    blocking = [finding for finding in findings if finding.blocks]
    blocked = {
        name
        for name in run.campaign.checkpoints
        if any(finding.checkpoint in (None, name) for finding in blocking)
    }
    checkpoints = progress(run)
    _show_episodes(out, checkpoints, blocked)
    going = {name: c for name, c in checkpoints.items() if name not in blocked}
    partial = any(c.done < c.planned for c in going.values())
    rollouts = pa.concat_tables(
        [tables.ROLLOUTS.empty_table(), *(c.collected.rollouts for c in going.values())]
    )
    title = "PARTIAL scores, of the episodes done so far" if partial else None
    swept = {name: checkpoint.collected for name, checkpoint in going.items()}
    notes = notes_of(run, findings, swept)
    terminal.show_scores(out, with_notes(summarize(rollouts), notes), title)
    terminal.show_repeats(out, rollouts)
    for name, checkpoint in checkpoints.items():
        for cause, count in list(checkpoint.errors.items())[:CAUSES_SHOWN]:
            out.print(f"{name}: {count} errors (see {run.logs}/shard-{name}-*.log): {cause}")
        for attempt in checkpoint.attempts:
            if attempt.failure:
                out.print(f"{name}: a shard failed: {attempt.failure} (see {attempt.log})")
    if (left := seconds_left(going)) is not None:
        out.print(f"About {timedelta(seconds=round(left))} left, at the running shards' pace.")
    terminal.show_findings(out, blocking)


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
