"""The summary that ends a run, and its exit status."""

from collections.abc import Collection
from pathlib import Path

from rich.console import Console

from sweepgate.base import tables
from sweepgate.base.manifest import OUT_OF_DATE, Manifest, last_manifest
from sweepgate.base.words import listed
from sweepgate.gates import verdicts
from sweepgate.gates.finding import Finding
from sweepgate.report import terminal
from sweepgate.report.answer import CORRECTED, answer, is_corrected
from sweepgate.report.joined import paper_table, parts_of
from sweepgate.report.news import RunOutput
from sweepgate.report.outdated import PAGE
from sweepgate.run.activity import activities
from sweepgate.run.run import Run
from sweepgate.sweep.progress import attempts

FAILED_SHARDS_SHOWN = 5
SCORES_SHOWN, LATEST_SHOWN = 24, 5  # checkpoints


def conclude(
    run: Run, jobs_failed: bool, news: RunOutput | None = None, swept: Collection[str] = ()
) -> int:
    """The answer comes first, and what blocks last. `swept` have had episodes in this run."""
    out = terminal.console(stderr=True)
    news = news or RunOutput(out)
    manifest = last_manifest(run.results)
    aggregated = manifest.get("identity") == run.identity and not jobs_failed
    aggregated = aggregated and (manifest["ok"] or manifest["run"] == run.id)
    if aggregated:
        findings = verdicts.read_findings(run.results / "gates.parquet")
    else:
        findings = verdicts.findings_so_far(run)
        try:
            if not manifest:  # under --watch, the last tables stand
                verdicts.write_gates_table(run, findings)
        except OSError as error:
            out.print(f"gates.parquet cannot be written: {error}", style="bold red")
            jobs_failed = True
    out.print()
    if aggregated:
        show_results(out, run.results, manifest, swept)
    elif (run.results / OUT_OF_DATE).is_dir():
        out.print(f"There are no current tables; the last ones are in {run.results / OUT_OF_DATE}.")
    _show_new(out, run, findings, swept)
    if jobs_failed:
        _show_failures(run)
    blocking = [finding for finding in findings if finding.blocks]
    own = {(f.gate, f.checkpoint) for f in blocking if f.checkpoint and not f.tested_on}
    told = [f for f in blocking if news.has_told(f) or (f.gate, f.tested_on) in own]
    news.tell(finding for finding in blocking if finding not in told)
    for gate in dict.fromkeys(finding.gate for finding in told):
        names = dict.fromkeys(f.checkpoint or "the campaign" for f in told if f.gate == gate)
        out.print(f"The gate {gate} blocks {listed(names)}; the cause is above.", style="bold red")
    stopped = {name: cause for name in run.on_disk if (cause := run.why_stopped(name))}
    for name, cause in () if aggregated else stopped.items():
        out.print(f"{name} was stopped: during the run, {cause}.", style="bold red")
    return int(
        jobs_failed or bool(stopped) or bool(blocking) or (aggregated and not manifest["ok"])
    )


def _show_new(out: Console, run: Run, findings: list[Finding], swept: Collection[str]) -> None:
    """The verdicts of the gates that have run now. Other checkpoints' warnings are only counted."""
    ran = {activity.checkpoint for activity in activities(run)}
    terminal.show_verdicts(out, [finding for finding in findings if finding.checkpoint in ran])
    terminal.show_anchors(out, [finding for finding in findings if finding.checkpoint in ran])
    ran |= set(swept)
    findings = terminal.once_each(findings)
    new = [f for f in findings if f.checkpoint in ran or f.verdict == "fail"]
    # Every gate that got no answer quotes the error, for which one of them blocks.
    errors = {f.checkpoint for f in new if f.blocks and f.evidence.get("error")}
    own = (f for f in new if f.checkpoint not in errors or not f.evidence.get("unanswered"))
    terminal.show_findings(out, filter(terminal.is_warning, own))
    if old := sum(map(terminal.is_warning, findings)) - sum(map(terminal.is_warning, new)):
        out.print(f"Warnings from earlier runs: {old}; `sweepgate status` shows them.")


def show_results(
    out: Console, folder: Path, manifest: Manifest, swept: Collection[str] | None = None
) -> None:
    """`swept`: have had episodes in the run that has just ended."""
    if "summary.parquet" in manifest["files"]:
        summary = tables.read_table(folder / "summary.parquet")
        if "best.parquet" in manifest["files"]:  # format 1 has none
            best = tables.read_table(folder / "best.parquet").to_pylist()
            for row in best:
                out.print(answer(row), style="bold")
            if any(is_corrected(row, summary) for row in best):
                out.print(CORRECTED)
        terminal.show_scores(out, summary, only=_of_note(manifest, swept))
        terminal.show_repeats(out, manifest.get("repeated_seeds", []))
    if "diagnoses.parquet" in manifest["files"]:
        terminal.show_diagnoses(out, tables.read_table(folder / "diagnoses.parquet"))
    terminal.show_cost(out, manifest["cost"])
    terminal.show_time(out, manifest.get("time"))
    if (report := folder / PAGE).exists():
        out.print(f"The report is {report}")
    terminal.show_absent(out, manifest)
    terminal.show_errors(out, manifest["checkpoints"])
    for problem in manifest["problems"]:
        out.print(problem, style="bold red")


def show_joined(out: Console, top: Path, manifest: Manifest) -> None:
    """Of a campaign with several benchmarks, after what is said of each."""
    table = paper_table(top, parts_of(top, manifest))
    if len(table.cells) <= SCORES_SHOWN:
        terminal.show_grid(out, table.grid)
    out.print(f"The table is {top / 'tables/paper.tex'} (.md, .csv); the report is {top / PAGE}")
    if faulty := [label for label, ok in manifest["benchmarks"].items() if ok is False]:
        line = f"On {listed(faulty)}, a gate blocks or an episode has no result; see above."
        out.print(line, style="bold red")
    for problem in manifest["problems"]:
        out.print(problem, style="bold red")


def _of_note(manifest: Manifest, swept: Collection[str] | None) -> set[str] | None:
    """Of many checkpoints, a run shows the best and the last of those that it has worked on."""
    names = list(manifest["checkpoints"])
    if swept is None or len(names) <= SCORES_SHOWN:
        return None
    new = [name for name in names if name in swept]
    return {*manifest["best"][:SCORES_SHOWN], *(new or names)[-LATEST_SHOWN:]}


def _show_failures(run: Run) -> None:
    out = terminal.console(stderr=True)
    for path in sorted(run.folder.glob("*.failure")):
        out.print(path.read_text())
    failed = [a for name in run.on_disk for a in attempts(run, name) if a.failure]
    for attempt in failed[:FAILED_SHARDS_SHOWN]:
        out.print(f"A shard of {attempt.checkpoint} failed: {attempt.failure} (see {attempt.log})")
    out.print(
        f"Some jobs failed; their logs are in {run.logs}. "
        "The same command runs only what is missing.",
        style="bold red",
    )
