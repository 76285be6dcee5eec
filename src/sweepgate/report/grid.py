"""A table of figures in Markdown, LaTeX and CSV."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from sweepgate.analysis.scores import RETURN
from sweepgate.analysis.summary import EARLIER_ERRORS, ERRORS, ERRORS_FAILED, ERRORS_SUCCEEDED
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
    marks: list[list[str]]  # for each cell of `rows`, the letters of its notes
    letters: dict[str, str]  # by note


def title_of(metric: str) -> str:
    title = metric.replace("_errors_", ", errors ").replace("_", " ")
    return f"{title} (%)" if RATE.fullmatch(metric) else title


def cell_of(figure: Figure) -> str:
    if figure["value"] is None:
        return MISSING
    if figure["metric"] in (ERRORS, EARLIER_ERRORS):
        return f"{figure['value']:.0f} of {figure['n']}"
    scale, style = (100, ".1f") if RATE.fullmatch(figure["metric"]) else (1, "#.3g")
    if figure["metric"].startswith(RETURN):  # whose hundreds would come as exponents
        style = ".1f" if abs(figure["value"]) >= 100 else "#.4g"
    known = [figure[key] for key in ("value", "low", "high") if figure[key] is not None]
    value, *ends = (format(scale * number, style) for number in known)
    interval = f" [{', '.join(ends)}]" if ends else ""
    return f"{value}{interval}, n={figure['n']}"


def markdown(grid: Grid) -> str:
    def escaped(name: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(name.split()))

    rule = ["---"] * grid.labels + ["---:"] * (len(grid.header) - grid.labels)
    rows = [
        [
            escaped(cell) if column < grid.labels else cell + (f" ({mark})" if mark else "")
            for column, (cell, mark) in enumerate(zip(row, marks, strict=True))
        ]
        for row, marks in zip(grid.rows, grid.marks, strict=True)
    ]
    lines = [list(map(escaped, grid.header)), rule, *rows]
    notes = "".join(f"\n({letter}) {escaped(note)}\n" for note, letter in grid.letters.items())
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + notes


def latex(grid: Grid) -> str:
    def escaped(text: str) -> str:
        return " ".join(text.split()).translate(LATEX)

    def raised(letters: str) -> str:
        return rf"\textsuperscript{{{letters}}}" if letters else ""

    def line(row: list[str], marks: Sequence[str] = ()) -> str:
        text = " & ".join(
            escaped(c) + raised(mark) for c, mark in zip_longest(row, marks, fillvalue="")
        )
        # The row break before this line would take a leading [ or * as its own.
        return ("{}" if text.startswith(("[", "*")) else "") + text + r" \\"

    across = rf"\multicolumn{{{len(grid.header)}}}{{l}}"
    lines = [
        r"% Needs \usepackage{booktabs}. Brackets hold 95% intervals.",
        rf"\begin{{tabular}}{{{'l' * grid.labels}{'r' * (len(grid.header) - grid.labels)}}}",
        r"\toprule",
        line(grid.header),
        r"\midrule",
        *map(line, grid.rows, grid.marks),
        r"\bottomrule",
        *(
            rf"{across}{{\footnotesize {raised(letter)}{escaped(note)}}} \\"
            for note, letter in grid.letters.items()
        ),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def as_csv(figures: Sequence[Figure], columns: list[str]) -> str:
    """One row a figure, as fractions at full precision."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    for figure in figures:
        writer.writerow(
            as_text(cell) if isinstance(cell, str) else cell for cell in map(figure.get, columns)
        )
    return text.getvalue()
