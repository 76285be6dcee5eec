"""Gated evaluation of robot policies."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from sweepgate.base.shipped import shipped

if TYPE_CHECKING:
    from sweepgate.analysis.results import Results

SNAKEFILE = str(shipped() / "Snakefile")  # for a `module` statement in another workflow


def load(folder: str | Path) -> Results:
    """A campaign's tables, `results/<campaign>`, as pandas DataFrames, with its manifest."""
    from sweepgate.analysis import results  # here, so that no job pays for importing pandas

    return results.load(folder)
