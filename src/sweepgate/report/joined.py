"""The tables, the paper's table and the report of a campaign with several benchmarks.

`python -m sweepgate.report.joined FOLDER RUN` writes them, from each benchmark's own.
"""

import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from sweepgate.base import tables
from sweepgate.base.digests import digest_of
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import write_text
from sweepgate.base.manifest import MANIFEST, OUT_OF_DATE, Manifest, read_manifest, write_manifest
from sweepgate.report.outdated import PAGE, set_aside
from sweepgate.report.paper import PaperTable, Scored
from sweepgate.report.summary_tables import summary_tables
from sweepgate.run.places import SEVERAL
from sweepgate.run.several import read_record


def join(top: Path, run: str) -> None:
    """A benchmark whose jobs have failed is left out, and named as a problem."""
    identities = read_record(top, run)
    parts: dict[str, Manifest] = {}
    for label, identity in identities.items():
        with suppress(SweepgateError):
            if (own := read_manifest(top / SEVERAL / label))["identity"] == identity:
                parts[label] = own
    problems = [
        f"{label} is left out, since some of its jobs failed. Run the same command again"
        for label in identities
        if label not in parts
    ]
    manifest = {
        "sweepgate": version("sweepgate"),
        "written": datetime.now(UTC).isoformat(timespec="seconds"),
        "run": run,
        "identity": digest_of(identities),
        "ok": not problems and all(own["ok"] for own in parts.values()),
        "campaign": {"campaign": top.name},
        "benchmarks": {label: parts.get(label, {}).get("ok") for label in identities},
        "best": [*dict.fromkeys(name for own in parts.values() for name in own["best"])],
        "problems": problems,
    }
    set_aside(top)
    files = [top / SEVERAL / label / MANIFEST for label in parts]
    for name, sources in _sources(top, parts):
        with tables.table_writer(top / name, pq.read_schema(sources[0])) as write:
            for source in sources:
                with pq.ParquetFile(source, page_checksum_verification=True) as file:
                    for group in range(file.num_row_groups):
                        write(file.read_row_group(group))
        files.append(top / name)
    table = paper_table(top, parts)
    texts = table.files()
    if (summary := top / "summary.parquet") in files:
        texts |= summary_tables(tables.read_table(summary))
    for name, text in texts.items():
        files.append(top / "tables" / name)
        write_text(files[-1], text)
    write_manifest(top, manifest, [*files, _write_page(top, manifest, parts, table)])
    shutil.rmtree(top / OUT_OF_DATE, ignore_errors=True)


def parts_of(top: Path, manifest: Manifest) -> dict[str, Manifest]:
    """The manifests of the benchmarks that are in the joined tables."""
    labels = (label for label, ok in manifest["benchmarks"].items() if ok is not None)
    return {label: read_manifest(top / SEVERAL / label) for label in labels}


def paper_table(top: Path, parts: Mapping[str, Manifest]) -> PaperTable:
    return PaperTable([Scored.read(top / SEVERAL / label, own) for label, own in parts.items()])


def check_joined(top: Path, manifest: Manifest) -> Iterator[str]:
    for name, sources in _sources(top, parts_of(top, manifest)):
        if not pa.concat_tables(map(tables.read_table, sources)).equals(
            tables.read_table(top / name)
        ):
            yield f"{top / name} does not hold the rows of each benchmark's own"


def _sources(top: Path, parts: Mapping[str, Manifest]) -> Iterator[tuple[str, list[Path]]]:
    for name in (f"{table}.parquet" for table in tables.TABLES):
        if own := [
            top / SEVERAL / label / name for label in parts if name in parts[label]["files"]
        ]:
            yield name, own


def _write_page(
    top: Path, manifest: Manifest, parts: Mapping[str, Manifest], table: PaperTable
) -> Path:
    from sweepgate.report.page import write_joined_page  # loads matplotlib

    write_joined_page(top / PAGE, manifest, parts, table)
    return top / PAGE


if __name__ == "__main__":
    join(Path(sys.argv[1]), sys.argv[2])
