"""The last words of a run, and its exit status."""

from collections.abc import Collection
from pathlib import Path

from rich.console import Console

from sweepgate.analysis.scores import TRACE_COLUMNS
from sweepgate.base import tables
from sweepgate.base.errors import SweepgateError
from sweepgate.base.manifest import OUT_OF_DATE, Manifest, read_manifest
from sweepgate.base.words import listed
from sweepgate.gates import verdicts
from sweepgate.gates.finding import Finding
from sweepgate.report import terminal
from sweepgate.report.answer import PAIR_COLUMNS, answers
from sweepgate.report.news import News
from sweepgate.run.activity import activities
from sweepgate.run.run import Run
from sweepgate.sweep.progress import attempts

FAILED_SHARDS_SHOWN = 5


def conclude(
    run: Run, jobs_failed: bool, news: News | None = None, swept: Collection[str] = ()
) -> int:
    """The answer comes first, and what blocks last. `swept` have had episodes in this run."""
    out = terminal.console(stderr=True)
    news = news or News(out)
    try:
        manifest = read_manifest(run.results)
    except SweepgateError:
        manifest = {}
    aggregated = manifest.get("identity") == run.identity and not jobs_failed
    aggregated = aggregated and (manifest["ok"] or manifest["run"] == run.id)
    if aggregated:
        findings = verdicts.read_findings(run.results / "gates.parquet")
    else:
        findings = verdicts.findings_so_far(run)
        try:
            verdicts.write_gates_table(run, findings)
        except OSError as error:
            out.print(f"gates.parquet cannot be written: {error}", style="bold red")
            jobs_failed = True
    out.print()
    if aggregated:
        show_results(out, run.results, manifest)
    elif (run.results / OUT_OF_DATE).is_dir():
        out.print(f"There are no current tables; the last ones are in {run.results / OUT_OF_DATE}.")
    _show_new(out, run, findings, swept)
    if jobs_failed:
        _show_failures(run)
    blocking = [finding for finding in findings if finding.blocks]
    told = [finding for finding in blocking if news.has_told(finding)]
    for gate in dict.fromkeys(finding.gate for finding in told):
        names = dict.fromkeys(f.checkpoint or "the campaign" for f in told if f.gate == gate)
        out.print(f"The gate {gate} blocks {listed(names)}; the cause is above.", style="bold red")
    news.tell(blocking)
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
    ran |= set(swept)
    new = [f for f in findings if f.checkpoint in ran or f.verdict == "fail"]
    # Every gate that got no answer quotes the error, for which one of them blocks.
    errors = {f.checkpoint for f in new if f.blocks and f.evidence.get("error")}
    own = (f for f in new if f.checkpoint not in errors or "gave no answer" not in f.message)
    terminal.show_findings(out, filter(terminal.is_warning, own))
    if old := sum(map(terminal.is_warning, findings)) - sum(map(terminal.is_warning, new)):
        out.print(f"Warnings from earlier runs: {old}; `sweepgate status` shows them.")


def show_results(out: Console, folder: Path, manifest: Manifest) -> None:
    if "summary.parquet" in manifest["files"]:
        summary, pairs = (
            tables.read_table(folder / "summary.parquet"),
            folder / "comparisons.parquet",
        )
        compared = [n for n, each in manifest["checkpoints"].items() if each.get("compared")]
        for line in answers(
            summary, tables.read_table(pairs, PAIR_COLUMNS) if pairs.exists() else None, compared
        ):
            out.print(line, style="bold")
        terminal.show_scores(out, summary)
        terminal.show_repeats(out, tables.read_table(folder / "rollouts.parquet", TRACE_COLUMNS))
    if "diagnoses.parquet" in manifest["files"]:
        terminal.show_diagnoses(out, tables.read_table(folder / "diagnoses.parquet"))
    terminal.show_cost(out, manifest["cost"])
    if (report := folder / "report.html").exists():
        out.print(f"The report is {report}")
    terminal.show_absent(out, manifest)
    terminal.show_errors(out, manifest["checkpoints"])
    for problem in manifest["problems"]:
        out.print(problem, style="bold red")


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
