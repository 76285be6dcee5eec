"""`sweepgate table A B ...`: one paper's table from finished campaigns."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from sweepgate.base.errors import SweepgateError
from sweepgate.cli.folders import CAMPAIGN_HELP, results_folder

if TYPE_CHECKING:
    from sweepgate.report.paper import Scored

HELP = "Print the paper's table of finished campaigns, marked where their protocols differ."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("campaigns", nargs="+", type=Path, help=f"each by {CAMPAIGN_HELP}")
    parser.add_argument("--format", choices=("md", "tex", "csv"), default="md")


def run(arguments: argparse.Namespace) -> int:
    from sweepgate.report.paper import PaperTable

    folders = {folder.resolve(): folder for folder in map(results_folder, arguments.campaigns)}
    distinct = len({folder.name for folder in folders}) == len(folders)
    parts = [
        part
        for whole, folder in folders.items()
        for part in _read(folder, whole.name if distinct else str(folder))
    ]
    print(PaperTable(parts).files()[f"paper.{arguments.format}"], end="")
    return 0


def _read(folder: Path, source: str) -> list["Scored"]:
    from sweepgate.base.digests import digest_file
    from sweepgate.base.manifest import read_manifest
    from sweepgate.report.paper import Scored
    from sweepgate.run.places import SEVERAL

    manifest, summary = read_manifest(folder), folder / "summary.parquet"
    if manifest.get("out_of_date"):
        raise SweepgateError(f"{folder} holds tables that are out of date; run the campaign again")
    if labels := manifest.get("benchmarks"):
        return [part for label in labels for part in _read(folder / SEVERAL / label, source)]
    if manifest["files"].get(summary.name) != (digest_file(summary) if summary.exists() else None):
        raise SweepgateError(f"{summary} is not as it was written; run the campaign again")
    return [Scored.read(folder, manifest, source)]
