"""A campaign's results folder, loaded for a notebook."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sweepgate.base.errors import SweepgateError
from sweepgate.base.manifest import MANIFEST, OUT_OF_DATE, Manifest, label_of, read_manifest
from sweepgate.base.tables import BENCHMARK, TABLES, labelled, read_table


@dataclass(frozen=True, eq=False)
class Results:
    """A table that the campaign did not write, as when a gate blocked it, is None."""

    gates: pd.DataFrame | None
    rollouts: pd.DataFrame | None
    errors: pd.DataFrame | None
    jobs: pd.DataFrame | None
    summary: pd.DataFrame | None
    comparisons: pd.DataFrame | None
    best: pd.DataFrame | None
    calibration: pd.DataFrame | None
    diagnoses: pd.DataFrame | None
    manifest: Manifest  # empty until the campaign has written it


def load(folder: str | Path) -> Results:
    """Load `results/<campaign>/`: each table as a DataFrame, and the manifest.

    While a later run has not finished, these are the last tables, with a warning. Their manifest
    then has `out_of_date`, and `ok` is false.
    """
    folder = Path(folder).expanduser()
    if not (folder / MANIFEST).exists() and (folder / OUT_OF_DATE / MANIFEST).exists():
        warnings.warn(
            f"the tables of {folder} are out of date: a later run has not finished", stacklevel=3
        )
        folder /= OUT_OF_DATE
    paths = {name: folder / f"{name}.parquet" for name in TABLES}
    if not any(path.exists() for path in paths.values()):
        raise SweepgateError(f"{folder} holds no result table; name a folder results/<campaign>")
    manifest = read_manifest(folder) if (folder / MANIFEST).exists() else {}

    def frame(path: Path) -> pd.DataFrame:
        table = read_table(path)
        if manifest and BENCHMARK not in table.column_names:
            table = labelled(table, label_of(manifest))
        return table.to_pandas()

    tables = {name: frame(path) if path.exists() else None for name, path in paths.items()}
    return Results(**tables, manifest=manifest)
