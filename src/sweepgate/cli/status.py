"""`sweepgate status`: where a campaign stands, while it runs or afterwards."""

import argparse
import json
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
    parser.add_argument("--json", action="store_true", help="the same for a program")


def run(arguments: argparse.Namespace) -> int:
    from sweepgate.base.manifest import MANIFEST, read_manifest
    from sweepgate.report import terminal
    from sweepgate.report.conclusion import show_joined
    from sweepgate.report.facts import facts_of
    from sweepgate.report.status import Unfinished, show_finished, show_unfinished, status_of
    from sweepgate.run.places import RESULTS
    from sweepgate.run.run import RUNS
    from sweepgate.run.several import benchmark_folders

    if arguments.campaign:
        folder = results_folder(arguments.campaign)
    elif started := [*RESULTS.glob("*/logs/*/"), *RESULTS.glob(f"*/{RUNS}/*/")]:
        folder = max(started, key=lambda path: path.name).parents[1]
    elif finished := list(RESULTS.glob(f"*/{MANIFEST}")):
        folder = max(finished, key=lambda path: path.stat().st_mtime).parent
    else:
        raise SweepgateError(f"no campaign has been started in {RESULTS}")
    if arguments.json:
        print(json.dumps(facts_of(folder), indent=1))
        return 0
    out, several = terminal.console(), benchmark_folders(folder)
    for label, own in (several or {"": folder}).items():
        if label:
            out.print(f"\n[{label}] ", style="bold", end="")
        if isinstance(status := status_of(own), Unfinished):
            show_unfinished(status)
        else:
            show_finished(own, status)
    if several and (folder / MANIFEST).exists():
        show_joined(out, folder, read_manifest(folder))
    return 0
