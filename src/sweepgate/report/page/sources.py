"""What the page is drawn from. It computes no figure of its own, so it agrees with the tables."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sweepgate.base.manifest import Manifest
from sweepgate.base.tables import read_table
from sweepgate.gates.finding import Finding
from sweepgate.gates.verdicts import read_findings
from sweepgate.rollout.variants import NOMINAL

Row = dict[str, Any]


@dataclass(frozen=True)
class Sources:
    folder: Path
    manifest: Manifest

    def table(self, name: str) -> pa.Table | None:
        path = self.folder / f"{name}.parquet"
        return read_table(path) if path.exists() else None

    def rows(self, name: str, where: pc.Expression | None = None) -> list[Row]:
        """No rows if the campaign did not write that table."""
        if (table := self.table(name)) is None:
            return []
        return list((table if where is None else table.filter(where)).to_pylist())

    @cached_property
    def findings(self) -> list[Finding]:
        return read_findings(self.folder / "gates.parquet")

    @cached_property
    def overall(self) -> list[Row]:
        """The summary's rows for whole suites, in every variant."""
        return self.rows("summary", pc.field("task").is_null())

    @cached_property
    def best(self) -> list[Row]:
        return self.rows("best")

    def by_task(self, metric: pc.Expression) -> list[Row]:
        nominal = pc.field("variant") == NOMINAL
        return self.rows("summary", pc.field("task").is_valid() & nominal & metric)

    @cached_property
    def task_rates(self) -> list[Row]:
        return self.by_task(pc.field("metric") == "success_rate")

    def figure(
        self, checkpoint: str, suite: str, metric: str, variant: str = NOMINAL
    ) -> Row | None:
        """None if the summary lacks it, or errors left nothing to score."""
        return self._figures.get((checkpoint, suite, metric, variant))

    @cached_property
    def _figures(self) -> dict[tuple[str, ...], Row]:
        known = (row for row in self.overall if row["value"] is not None)
        return {(r["checkpoint"], r["suite"], r["metric"], r["variant"]): r for r in known}


def grouped(rows: Iterable[Row], *keys: str) -> dict[tuple[Any, ...], list[Row]]:
    """In the order of first appearance."""
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return groups
