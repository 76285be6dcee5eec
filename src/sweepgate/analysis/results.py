"""A campaign's results folder, loaded for a notebook."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from sweepgate.base.errors import SweepgateError
from sweepgate.base.tables import FORMAT_VERSION, read_table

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
    manifest: dict[str, Any]  # empty until the campaign has written it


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
    return Results(**tables, manifest=read_manifest(folder))


def read_manifest(folder: Path) -> dict[str, Any]:
    """The folder's manifest; empty if there is none."""
    path = folder / "manifest.json"
    if not path.exists():
        return {}
    try:
        manifest = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise SweepgateError(f"{path} cannot be read: {error}") from error
    if not isinstance(manifest, dict) or manifest.get("format_version") != FORMAT_VERSION:
        raise SweepgateError(f"{path} is not a manifest of format version {FORMAT_VERSION}")
    return manifest
