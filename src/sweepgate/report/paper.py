"""The paper's table: a row for each model, a column for each suite, and the averages."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweepgate.analysis.across import protocol_differences
from sweepgate.analysis.candidates import Candidates
from sweepgate.analysis.intervals import mean_of_independent
from sweepgate.analysis.scores import RETURN
from sweepgate.analysis.summary import ERRORS
from sweepgate.base.manifest import Manifest, label_of
from sweepgate.base.tables import BENCHMARK, NOTES, SUMMARY, read_table
from sweepgate.report.grid import Figure, Grid, as_csv, cell_of, latex, markdown
from sweepgate.report.notes import SEPARATOR, lettered, letters_of
from sweepgate.report.paper_rows import name_rows, rows_of
from sweepgate.rollout.variants import NOMINAL

RATE = "success_rate"
UNITS = {"average_length": "length", RATE: "%", RETURN: "return"}  # a suite's is the first it has
COLUMNS = ["model", BENCHMARK, "suite", "metric", "value", "low", "high", "n", NOTES]
COLUMNS += ["checkpoint", "campaign"]
BLOCKED, STOPPED, UNSCORED = "blocked", "stopped early", "no score"


@dataclass(frozen=True)
class Scored:
    """A finished campaign on one benchmark. `source` tells it from the other campaigns."""

    manifest: Manifest
    summary: pa.Table
    source: str = ""

    @classmethod
    def read(cls, folder: Path, manifest: Manifest, source: str = "") -> "Scored":
        path = folder / "summary.parquet"
        return cls(manifest, read_table(path) if path.exists() else SUMMARY.empty_table(), source)

    @property
    def name(self) -> str:
        return str(self.manifest["campaign"]["benchmark"]["name"])

    @property
    def suites(self) -> list[str]:
        listed = self.manifest["benchmark"].get("suites")
        return listed or self.summary["suite"].unique().to_pylist()

    def is_on(self, other: "Scored") -> bool:
        """Whether it is on the same benchmark. Options can choose another, as for vla-eval."""
        ours, theirs = (each.manifest["campaign"]["benchmark"] for each in (self, other))
        alike = ours.get("options") == theirs.get("options") or set(self.suites) & set(other.suites)
        return self.name == other.name and bool(alike)


class Column(NamedTuple):
    benchmark: str
    suite: str | None  # None: the average


class PaperTable:
    def __init__(self, parts: Sequence[Scored]) -> None:
        self.cells: dict[str, dict[Column, Figure]] = {}  # by model
        self._suites: dict[str, dict[str, bool]] = {}  # by benchmark: whether each is averaged
        self._groups: dict[str, dict[str, str]] = {}  # by benchmark: the column of each suite
        figures = list(self._figures(parts))
        name_rows(figures)
        for each in figures:
            self.cells.setdefault(each["model"], {})[Column(each[BENCHMARK], each["suite"])] = each
        self._metrics = {
            Column(each[BENCHMARK], each["suite"]): each["metric"]
            for each in figures
            if each["metric"]
        }
        self.columns: list[Column] = []
        for label, suites in self._suites.items():
            own = [Column(label, suite) for suite in suites]
            averaged = [column for column in own if suites[str(column.suite)]]
            groups = self._groups[label]
            self.columns += [column for column in own if column.suite not in groups]
            for group in dict.fromkeys(groups.values()):
                members = [column for column in own if groups.get(str(column.suite)) == group]
                self._average(Column(label, group), members)
            if averaged[1:] and {self._metrics.get(c, RATE) for c in averaged} == {RATE}:
                self._average(Column(label, None), averaged)

    def _figures(self, parts: Sequence[Scored]) -> Iterator[Figure]:
        """Campaigns may call one benchmark by different labels."""
        labels: dict[str, Scored] = {}  # the first that had each
        first: dict[Column, Scored] = {}
        for part in parts:
            label, told = _label(part, parts, labels), part.manifest["benchmark"]
            suites = {suite: suite not in told.get("unaveraged", ()) for suite in part.suites}
            self._suites.setdefault(label, {}).update(suites)
            self._groups.setdefault(label, {}).update(told.get("groups", {}))
            marks = {s: [*_unlike(part, first.setdefault(Column(label, s), part))] for s in suites}
            for figure in _figures_of(part, list(suites)):
                notes = SEPARATOR.join([*figure[NOTES], *marks[figure["suite"]]]) or None
                yield figure | {BENCHMARK: label, NOTES: notes}

    def _average(self, column: Column, of: list[Column]) -> None:
        """Only for a model that has all of them. Suites in groups are pooled."""
        self.columns.append(column)
        self._metrics[column] = RATE
        pooled = bool(self._groups[column.benchmark])
        whole = "total" if pooled else "average"
        for model, row in self.cells.items():
            about = {
                "model": model,
                BENCHMARK: column.benchmark,
                "suite": column.suite or whole,
            }
            own = [row[each] for each in of if row.get(each, {}).get("value") is not None]
            absent = [row[each]["absent"] for each in of if "absent" in row.get(each, {})]
            if column.suite and len(own) < len(of) and (own or absent):
                why = next(iter(absent), f"{len(own)} of {len(of)} suites")
                row[column] = about | {"absent": why, NOTES: None}
            if len(own) == len(of):
                keys = ["value", "low", "high", *["n"] * pooled]
                mean = mean_of_independent(*np.array([[each[key] for each in own] for key in keys]))
                notes = (note for each in own for note in (each[NOTES] or "").split(SEPARATOR))
                if pooled and of[1:]:
                    notes = (
                        n.replace("official starts", "official starts of a suite") for n in notes
                    )
                row[column] = {
                    **dict(zip(("value", "low", "high"), mean, strict=True)),
                    **about,
                    **{"metric": RATE, "n": sum(each["n"] for each in own)},
                    NOTES: SEPARATOR.join(filter(None, dict.fromkeys(notes))) or None,
                }

    def title(self, column: Column) -> str:
        """Without the benchmark."""
        count = sum(self._suites[column.benchmark].values())
        unit = UNITS.get(self._metrics.get(column, ""))
        title = column.suite or f"average of {count}"
        if groups := self._groups[column.benchmark]:
            pooled = [suite for suite, group in groups.items() if column.suite in (None, group)]
            of = pooled[0] if len(pooled) == 1 else f"{len(pooled)} suites"
            title = f"{column.suite or 'total'}, {of}"
        return title + f" ({unit})" * bool(unit)

    @property
    def figures(self) -> list[Figure]:
        return [row[c] for row in self.cells.values() for c in self.columns if c in row]

    @property
    def grid(self) -> Grid:
        letters, several = lettered([each[NOTES] for each in self.figures]), len(self._suites) > 1
        header = [f"{column.benchmark}: " * several + self.title(column) for column in self.columns]
        rows, marks = [], []
        for model, row in self.cells.items():
            own = [row.get(column) for column in self.columns]
            rows.append([model, *((f.get("absent") or cell_of(f)) if f else "" for f in own)])
            marks.append(["", *(letters_of((f or {}).get(NOTES), letters) for f in own)])
        return Grid(["model", *header], rows, 1, marks, letters)

    def files(self) -> dict[str, str]:
        grid = self.grid
        pooled = [f for row in self.cells.values() for c, f in row.items() if c not in self.columns]
        rows = (f | {NOTES: f.get("absent") or f[NOTES]} for f in (*self.figures, *pooled))
        texts = {"md": markdown(grid), "tex": latex(grid), "csv": as_csv(list(rows), COLUMNS)}
        return {f"paper.{form}": text for form, text in texts.items()}


def _label(part: Scored, parts: Sequence[Scored], labels: dict[str, Scored]) -> str:
    """That of an earlier campaign on the same benchmark, or else one that no other has."""
    own = label_of(part.manifest)
    uses = Counter(each.source for each in parts if each.name == part.name)
    same = [label for label, first in labels.items() if part.is_on(first)]
    if own in same or (same and max(uses.values()) == 1):
        return own if own in same else same[0]
    labels[label := own + f" ({part.source})" * (own in labels)] = part
    return label


def _figures_of(part: Scored, suites: list[str]) -> Iterator[Figure]:
    """One that is blocked, or was stopped early, has no number."""
    manifest, settings = part.manifest, part.manifest["campaign"]["checkpoints"]
    wanted = pc.field("task").is_null() & (pc.field("variant") == NOMINAL)
    rows = part.summary.filter(wanted).to_pylist()
    found = {(row["checkpoint"], row["suite"], row["metric"]): row for row in rows}
    present = {(suite, metric) for _, suite, metric in found}
    may_win = Candidates.of(manifest).may_win
    for name, place in rows_of(manifest, suites).items():
        entry = manifest["checkpoints"][name]
        for suite in settings[name].get("suites") or suites:
            metric = next((metric for metric in UNITS if (suite, metric) in present), None)
            about = {"row": place, "checkpoint": name, "suite": suite, "metric": metric}
            about |= {"campaign": part.source or manifest["campaign"]["campaign"]}
            row = found.get((name, suite, metric))
            absent = BLOCKED if entry["blocked"] else None if may_win(name) else STOPPED
            if absent or not row or row["value"] is None:
                yield about | {"absent": absent or UNSCORED, NOTES: []}
                continue
            notes = [row[NOTES]] if row.get(NOTES) else []
            notes += ["stored in format 1, which marks no protocol"] * (NOTES not in row)
            notes += ["episodes with errors are left out"] * ((name, suite, ERRORS) in found)
            yield row | about | {NOTES: [*notes, *_chosen(manifest, name)]}


def _chosen(manifest: Manifest, name: str) -> Iterator[str]:
    for members in manifest["series"].values() if name in manifest.get("best", ()) else ():
        if name in members and any(manifest["checkpoints"][n]["stopped"] for n in members):
            yield (
                f"picked from {len(members)} checkpoints on some of these starts, so it may be too "
                "high (see best.parquet)"
            )


def _unlike(part: Scored, first: Scored) -> Iterator[str]:
    def shown(value: object) -> str:
        return "not set" if value is None else json.dumps(value).replace(SEPARATOR, ", ")

    for each in () if part is first else protocol_differences(part.manifest, first.manifest):
        yield (
            f"{each.key} is {shown(each.a)} in {part.source}, and {shown(each.b)} in {first.source}"
        )
