"""Tables of an earlier run must not pass for those of a run that has not finished."""

import shutil
from contextlib import suppress
from pathlib import Path

from sweepgate.base.errors import SweepgateError
from sweepgate.base.manifest import MANIFEST, OUT_OF_DATE, read_manifest, save_manifest
from sweepgate.base.tables import TABLES

PAGE = "report.html"


def set_aside(folder: Path) -> None:
    """Move them to `out-of-date/`, with a manifest that says so. Shards and videos stay."""
    names, aside = {PAGE, "tables", *(f"{table}.parquet" for table in TABLES)}, folder / OUT_OF_DATE
    finished = (folder / MANIFEST).exists()
    if finished:
        shutil.rmtree(aside, ignore_errors=True)
        aside.mkdir()
        with suppress(SweepgateError):
            manifest = read_manifest(folder)
            names |= {name for name in manifest["files"] if "/" not in name}
            save_manifest(aside, manifest | {"ok": False, "out_of_date": True})
        (folder / MANIFEST).unlink()
    for path in (folder / name for name in names):
        if path.exists() and aside.is_dir() and not (aside / path.name).exists():
            path.rename(aside / path.name)
        elif path.name == "tables":
            shutil.rmtree(path, ignore_errors=True)
        elif path.is_file():
            path.unlink()
