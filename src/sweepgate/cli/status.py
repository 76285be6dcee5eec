"""`sweepgate status`: where a campaign stands, while it runs or afterwards."""

import argparse
from pathlib import Path

from sweepgate.base.errors import SweepgateError
from sweepgate.cli.folders import CAMPAIGN_HELP, results_folder

HELP = "Show the gates, the episodes done, running and failed, the scores so far and the time left."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "campaign",
        nargs="?",
        type=Path,
        help=f"{CAMPAIGN_HELP} (default: the last one run)",
    )


def run(arguments: argparse.Namespace) -> int:
    from sweepgate.base.manifest import MANIFEST, read_manifest
    from sweepgate.report.status import show_finished, show_status
    from sweepgate.run.run import RESULTS, RUNS, Run

    if arguments.campaign:
        folder = results_folder(arguments.campaign)
    elif started := [*RESULTS.glob("*/logs/*/"), *RESULTS.glob(f"*/{RUNS}/*/")]:
        folder = max(started, key=lambda path: path.name).parents[1]
    elif finished := list(RESULTS.glob(f"*/{MANIFEST}")):
        folder = max(finished, key=lambda path: path.stat().st_mtime).parent
    else:
        raise SweepgateError(f"no campaign has been started in {RESULTS}")
    runs = sorted(folder.glob(f"{RUNS}/*/run.json"))
    manifest = read_manifest(folder) if (folder / MANIFEST).exists() or not runs else None
    if manifest and all(path.parent.name <= manifest["run"] for path in runs):
        show_finished(folder, manifest)
    else:
        show_status(Run.load(runs[-1].parent))
    return 0
