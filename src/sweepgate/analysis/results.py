"""A campaign's results folder, loaded for a notebook."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sweepgate.base.errors import SweepgateError
from sweepgate.base.manifest import MANIFEST, Manifest, read_manifest
from sweepgate.base.tables import read_table

TABLES = ("gates", "rollouts", "summary", "comparisons", "calibration", "diagnoses")


@dataclass(frozen=True, eq=False)
class Results:
    """A table that the campaign did not write, as when a gate blocked it, is None."""

    gates: pd.DataFrame | None
    rollouts: pd.DataFrame | None
    summary: pd.DataFrame | None
    comparisons: pd.DataFrame | None
    calibration: pd.DataFrame | None
    diagnoses: pd.DataFrame | None
    manifest: Manifest  # empty until the campaign has written it


def load(folder: str | Path) -> Results:
    """Load `results/<campaign>/`: each table as a DataFrame, and the manifest."""
    folder = Path(folder).expanduser()
    paths = {name: folder / f"{name}.parquet" for name in TABLES}
    if not any(path.exists() for path in paths.values()):
        raise SweepgateError(f"{folder} holds no result table; name a folder results/<campaign>")
    tables = {
        name: read_table(path).to_pandas() if path.exists() else None
        for name, path in paths.items()
    }
    manifest = read_manifest(folder) if (folder / MANIFEST).exists() else {}
    return Results(**tables, manifest=manifest)
