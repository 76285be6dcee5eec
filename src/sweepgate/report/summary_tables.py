"""The whole summary as tables to read or to paste."""

from collections.abc import Sequence

import pyarrow as pa

from sweepgate.base.tables import BENCHMARK, NOTES
from sweepgate.report.grid import Figure, Grid, as_csv, cell_of, latex, markdown, title_of
from sweepgate.report.notes import lettered, letters_of

SETTING = [BENCHMARK, "suite", "variant"]


def summary_tables(summary: pa.Table) -> dict[str, str]:
    """File name: text. `overall` has a column for each metric, `tasks` one for each checkpoint."""
    figures = summary.to_pylist()
    overall = [figure for figure in figures if figure["task"] is None]
    tasks = [figure for figure in figures if figure["task"] is not None]
    files = {}
    for name, rows, labels, across in (
        ("overall", overall, [*SETTING, "checkpoint"], "metric"),
        ("tasks", tasks, [*SETTING, "task", "metric"], "checkpoint"),
    ):
        grid = _grid(rows, labels, across)
        files[f"{name}.md"] = markdown(grid)
        files[f"{name}.tex"] = latex(grid)
        files[f"{name}.csv"] = as_csv(rows, summary.column_names)
    return files


def _grid(figures: Sequence[Figure], labels: list[str], across: str) -> Grid:
    """A label that is the same in every row is left out, if it is of the setting."""
    labels = [
        label
        for label in labels
        if label not in SETTING or len({row.get(label) for row in figures}) > 1
    ]
    cells: dict[tuple[str, ...], dict[str, Figure]] = {}
    for figure in figures:
        named = figure | {"metric": title_of(figure["metric"])}
        cells.setdefault(tuple(named[label] for label in labels), {})[named[across]] = figure
    columns = list(dict.fromkeys(column for row in cells.values() for column in row))
    letters = lettered([figure[NOTES] for figure in figures])
    rows, marks = [], []
    for key, row in cells.items():
        own = [row.get(column) for column in columns]
        rows.append([*key, *(cell_of(figure) if figure else "" for figure in own)])
        marks.append(
            [""] * len(key) + [letters_of((figure or {}).get(NOTES), letters) for figure in own]
        )
    return Grid([*labels, *columns], rows, len(labels), marks, letters)
