"""Findings and scores on the terminal. Users' text is printed as text, never as markup."""

import textwrap
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sweepgate.base.stopwatch import DRAWING, LOADING, MODEL, SIMULATING
from sweepgate.base.tables import NOTES
from sweepgate.base.words import listed
from sweepgate.gates.anchor import GATE as ANCHOR
from sweepgate.gates.finding import Finding
from sweepgate.gates.registry import CONTRACT
from sweepgate.report.grid import Grid
from sweepgate.report.notes import lettered, letters_of
from sweepgate.report.provenance import gate_verdicts

COLOURS = {"pass": "green", "warn": "yellow", "fail": "red", "skipped": "dim"}
VERDICTS = {"fail": "failed", "warn": "warned", "skipped": "skipped"}
HEADLINES = (
    "success_rate",
    "average_length",
    *(f"chain_{k}" for k in range(1, 6)),
    "ausc",
    "return",
)
PADDING = 3  # between two columns
FILE_WIDTH = 200  # of a table that goes to a log, where no name need be folded
DIAGNOSES_SHOWN = 12
FINDINGS_OF_A_GATE = 3  # more are in gates.parquet and the report


def console(stderr: bool = False) -> Console:
    out = Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not out.is_terminal:
        out.width = FILE_WIDTH
    return out


def show_gates(out: Console, findings: list[Finding]) -> None:
    show_verdicts(out, findings)
    show_anchors(out, findings)
    show_findings(out, filter(is_warning, once_each(findings)))


def show_anchors(out: Console, findings: list[Finding]) -> None:
    """A comparison with the authors' results is worth seeing even if it passes."""
    passed = (
        f for f in findings if (f.gate, f.verdict, f.tested_on) == (ANCHOR.name, "pass", None)
    )
    for name, seen in list({f.checkpoint: f.seen for f in passed}.items())[-FINDINGS_OF_A_GATE:]:
        out.print(f"{name} against its anchor: {seen}")


def once_each(findings: list[Finding]) -> list[Finding]:
    """A finding that a series shares stands once."""
    seen = {(f.gate, f.checkpoint, f.message) for f in findings if not f.tested_on}
    kept = []
    for finding in findings:
        key = finding.gate, finding.tested_on, finding.message
        if not (finding.tested_on and key in seen):
            kept.append(finding)
            seen.add(key)
    return kept


def is_warning(finding: Finding) -> bool:
    """Or a fault that is waived."""
    return finding.verdict in ("warn", "fail") and not finding.blocks


def show_verdicts(out: Console, findings: list[Finding]) -> None:
    """A line for the campaign, one for each checkpoint that had all gates, and one for the rest."""
    own = {
        finding.checkpoint
        for finding in findings
        if finding.gate == CONTRACT.name and not finding.tested_on
    }
    shared = {
        f.checkpoint: f.tested_on for f in findings if f.tested_on and f.checkpoint not in own
    }
    scopes: dict[str, dict[str, list[str]]] = {}
    for entry in gate_verdicts(f for f in findings if f.checkpoint not in shared):
        scope = scopes.setdefault(entry["checkpoint"] or "the campaign", {})
        scope.setdefault(entry["verdict"], []).append(entry["gate"])
    for name, gates in scopes.items():
        line = Text(f"Gates of {name}: ").append(f"{len(gates.get('pass', ()))} passed", "green")
        for verdict, word in VERDICTS.items():
            if verdict in gates:
                line.append("; ").append(f"{word}: {listed(gates[verdict])}", COLOURS[verdict])
        out.print(line)
    if any("skipped" in gates for gates in scopes.values()):
        out.print(
            "A gate is skipped if it has nothing to check, or if an earlier one has failed.",
            style="dim",
        )
    for lead in dict.fromkeys(shared.values()):
        names = listed(name for name in shared if shared[name] == lead)
        out.print(f"Gates of {names}: as for {lead}, of the same training run")


def show_findings(out: Console, findings: Iterable[Finding]) -> None:
    """A warning that an earlier checkpoint has had is not spelt out again."""
    groups: dict[tuple[str, str | None], list[Finding]] = {}
    warned: dict[tuple[str, str], dict[str | None, None]] = {}
    for finding in findings:
        if finding.verdict == "warn" and finding.headline:
            names = warned.setdefault((finding.gate, finding.headline), {})
            names[finding.checkpoint] = None
            if finding.checkpoint != next(iter(names)):
                continue
        groups.setdefault((finding.gate, finding.checkpoint), []).append(finding)
    for (gate, _), group in groups.items():
        for finding in group[:FINDINGS_OF_A_GATE]:
            _show_finding(out, finding)
        if (more := len(group) - FINDINGS_OF_A_GATE) > 0:
            out.print(f"{gate} has {more} more findings like these, which are in the report.")
    for (gate, headline), (_, *others) in warned.items():
        if others:
            head = f"Warning from {gate} ({listed(others)}): "
            out.print(Text.assemble((head, "bold yellow"), headline))


def _show_finding(out: Console, finding: Finding) -> None:
    label = "BLOCKED by" if finding.blocks else "Warning from"
    if finding.verdict == "fail" and finding.waiver:
        label = f"Waived ({finding.waiver}):"
    tested = finding.tested_on and f"tested on {finding.tested_on}"
    about = ", ".join(filter(None, [finding.checkpoint, tested, finding.task]))
    head = f"{label} {finding.gate}" + (f" ({about}): " if about else ": ")
    out.print(Text.assemble((head, f"bold {COLOURS[finding.verdict]}"), (finding.headline, "bold")))
    for name, text in finding.paragraphs.items():
        first, _, rest = text.partition("\n")
        out.print(Text.assemble((f"  {name}: ", "dim"), first))
        if rest:
            out.print(textwrap.indent(rest, "    "))


def show_grid(out: Console, grid: Grid) -> None:
    """In as many parts as the terminal's width needs."""
    rows = [
        [cell + f" ({mark})" * bool(mark) for cell, mark in zip(row, marks, strict=True)]
        for row, marks in zip(grid.rows, grid.marks, strict=True)
    ]
    widths = [max(map(len, column)) + PADDING for column in zip(grid.header, *rows, strict=True)]
    count = max(
        (out.width - 1 - sum(widths[: grid.labels])) // max(widths[grid.labels :], default=1), 1
    )
    for first in range(grid.labels, len(widths), count):
        header, *own = (
            map(Text, row[: grid.labels] + row[first : first + count])
            for row in (grid.header, *rows)
        )
        table = Table(box=box.SIMPLE_HEAD)
        for title in header:
            table.add_column(title, overflow="fold")
        for row in own:
            table.add_row(*row)
        out.print(table)
    for note, letter in grid.letters.items():
        out.print(f"  {letter}: {note}")


def show_scores(
    out: Console, summary: pa.Table, title: str | None = None, only: Collection[str] | None = None
) -> None:
    every = summary.filter(
        pc.field("task").is_null() & pc.field("metric").isin(HEADLINES)
    ).to_pylist()
    rows = [row for row in every if only is None or row["checkpoint"] in only]
    if not rows:
        return
    varied = len({row["variant"] for row in rows}) > 1
    keys = ["checkpoint", "suite", *(["variant"] if varied else []), "metric"]
    letters = lettered([row.get(NOTES) for row in rows])  # format 1 has none
    table = Table(
        *keys,
        "value",
        "95% interval",
        "n",
        *[NOTES] * bool(letters),
        title=title,
        box=box.SIMPLE_HEAD,
    )
    for column in table.columns:
        column.overflow = "fold"
    for row in sorted(rows, key=lambda row: (row["suite"], HEADLINES.index(row["metric"]))):
        known = row["value"] is not None
        value = f"{row['value']:.3f}" if known else "none"
        interval = f"{row['low']:.3f} to {row['high']:.3f}" if row["low"] is not None else ""
        marks = [letters_of(row[NOTES], letters)] if letters else []
        table.add_row(*(Text(row[key]) for key in keys), value, interval, str(row["n"]), *marks)
    out.print(table)
    for note, letter in letters.items():
        out.print(f"  {letter}: {note}")
    if more := len({row["checkpoint"] for row in every} - {row["checkpoint"] for row in rows}):
        out.print(f"`sweepgate status` shows the scores of {more} more checkpoints.")


def show_repeats(out: Console, repeats: Iterable[Mapping[str, Any]]) -> None:
    """Why more seeds have not narrowed an interval."""
    if names := dict.fromkeys(each["checkpoint"] for each in repeats):
        out.print(f"For {listed(names)}, some seeds gave identical episodes, which count once.")


def show_diagnoses(out: Console, diagnoses: pa.Table) -> None:
    rows = diagnoses.to_pylist()
    for row in rows[:DIAGNOSES_SHOWN]:
        about = dict.fromkeys(filter(None, [row["checkpoint"], row["suite"], row["task"]]))
        out.print(Text.assemble((f"{', '.join(about)}: ", "bold"), row["message"]))
    if len(rows) > DIAGNOSES_SHOWN:
        out.print(f"diagnoses.parquet has {len(rows) - DIAGNOSES_SHOWN} more.")
    elif not rows:
        out.print("The diagnostics found no weakness.")


def show_cost(out: Console, cost: Mapping[str, Mapping[str, float]]) -> None:
    if not cost["sweep"]["rollouts"]:
        return
    rollouts, seconds = cost["all_gates"]["rollouts"], cost["all_gates"]["seconds"]
    share = seconds / (seconds + cost["sweep"]["seconds"])
    out.print(
        f"The gates took {rollouts:,} rollouts and {seconds:.0f} s, {share:.0%} of all the work."
    )


def show_time(out: Console, time: Mapping[str, Any] | None) -> None:
    if time:
        shares = time["shares"]
        out.print(
            f"The sweep's jobs spent {shares[LOADING]:.0%} loading, {shares[SIMULATING]:.0%} "
            f"simulating, {shares[DRAWING]:.0%} drawing and {shares[MODEL]:.0%} in the model."
            + (f" To save most, {time['advice']}." if time["advice"] else "")
        )


def show_absent(out: Console, manifest: Mapping[str, Any]) -> None:
    """The checkpoints that have no row, and no gate to say why."""
    for name, reason in manifest.get("waiting", {}).items():
        if not any(reason in problem for problem in manifest["problems"]):
            out.print(f"{name} waits for the next run: {reason}.")
    for name, checkpoint in manifest["checkpoints"].items():
        if checkpoint.get("gone") and not (checkpoint["scored"] or checkpoint["blocked"]):
            done = f"{checkpoint['finished']:,} of {checkpoint['planned']:,}"
            out.print(f"{name} has no score: its weights were deleted after {done} episodes.")


def show_errors(out: Console, checkpoints: Mapping[str, Mapping[str, Any]]) -> None:
    for name, checkpoint in checkpoints.items():
        if earlier := checkpoint.get("earlier_errors"):
            errors = "1 error was" if earlier == 1 else f"{earlier} errors were"
            out.print(f"{name}: {errors} played again; see errors.parquet.")
        if checkpoint["errors"] and not checkpoint.get("gone"):
            cause = next(iter(checkpoint["error_causes"]))
            head = f"{checkpoint['errors']} episodes of {name} ended in an error"
            tail = ", which no score counts; the same command tries them again. The commonest: "
            out.print(Text.assemble((head, "bold red"), tail, cause))
