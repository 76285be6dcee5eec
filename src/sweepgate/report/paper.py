"""The summary as tables for a paper, in Markdown, LaTeX and CSV."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from sweepgate.analysis.summary import ERRORS, ERRORS_FAILED, ERRORS_SUCCEEDED
from sweepgate.base.sheets import as_text

Figure = dict[str, Any]  # a row of the summary

MISSING = "n/a"
RATE = re.compile(rf"(\w+_rate|chain_\d+|ausc|\w+:.+)({ERRORS_FAILED}|{ERRORS_SUCCEEDED})?")
LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


@dataclass(frozen=True)
class Grid:
    header: list[str]
    rows: list[list[str]]
    labels: int  # the leading columns that hold names


def paper_tables(summary: pa.Table) -> dict[str, str]:
    """File name: text. `overall` has a column for each metric, `tasks` one for each checkpoint."""
    figures = summary.to_pylist()
    overall = [figure for figure in figures if figure["task"] is None]
    tasks = [figure for figure in figures if figure["task"] is not None]
    files = {}
    for name, rows, labels, across in (
        ("overall", overall, ["suite", "variant", "checkpoint"], "metric"),
        ("tasks", tasks, ["suite", "variant", "task", "metric"], "checkpoint"),
    ):
        grid = _grid(rows, labels, across)
        files[f"{name}.md"] = _markdown(grid)
        files[f"{name}.tex"] = _latex(grid)
        files[f"{name}.csv"] = _csv(rows, summary.column_names)
    return files


def _grid(figures: Sequence[Figure], labels: list[str], across: str) -> Grid:
    """A label that is the same in every row is left out, if it is the suite or the variant."""
    labels = [
        label
        for label in labels
        if label not in ("suite", "variant") or len({row[label] for row in figures}) > 1
    ]
    cells: dict[tuple[str, ...], dict[str, str]] = {}
    for figure in figures:
        named = figure | {"metric": _title(figure["metric"])}
        cells.setdefault(tuple(named[label] for label in labels), {})[named[across]] = _cell(figure)
    columns = list(dict.fromkeys(column for row in cells.values() for column in row))
    rows = [[*key, *(row.get(column, "") for column in columns)] for key, row in cells.items()]
    return Grid([*labels, *columns], rows, len(labels))


def _title(metric: str) -> str:
    title = metric.replace("_errors_", ", errors ").replace("_", " ")
    return f"{title} (%)" if RATE.fullmatch(metric) else title


def _cell(figure: Figure) -> str:
    if figure["value"] is None:
        return MISSING
    if figure["metric"] == ERRORS:
        return f"{figure['value']:.0f} of {figure['n']}"
    scale, style = (100, ".1f") if RATE.fullmatch(figure["metric"]) else (1, "#.3g")
    known = [figure[key] for key in ("value", "low", "high") if figure[key] is not None]
    value, *ends = (format(scale * number, style) for number in known)
    return f"{value} [{', '.join(ends)}]" if ends else value


def _markdown(grid: Grid) -> str:
    def escaped(name: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(name.split()))

    rule = ["---"] * grid.labels + ["---:"] * (len(grid.header) - grid.labels)
    rows = [[*map(escaped, row[: grid.labels]), *row[grid.labels :]] for row in grid.rows]
    lines = [list(map(escaped, grid.header)), rule, *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _latex(grid: Grid) -> str:
    def line(row: list[str]) -> str:
        text = " & ".join(" ".join(cell.split()).translate(LATEX) for cell in row)
        # The row break before this line would take a leading [ or * as its own.
        return ("{}" if text.startswith(("[", "*")) else "") + text + r" \\"

    lines = [
        r"% Needs \usepackage{booktabs}. Brackets hold 95% intervals.",
        rf"\begin{{tabular}}{{{'l' * grid.labels}{'r' * (len(grid.header) - grid.labels)}}}",
        r"\toprule",
        line(grid.header),
        r"\midrule",
        *map(line, grid.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _csv(figures: Sequence[Figure], columns: list[str]) -> str:
    """One row a figure, as fractions at full precision."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    for figure in figures:
        writer.writerow(
            as_text(cell) if isinstance(cell, str) else cell for cell in figure.values()
        )
    return text.getvalue()
