"""`sweepgate status`: where a campaign stands, while it runs or afterwards."""

import argparse
from pathlib import Path

from sweepgate.base.errors import SweepgateError
from sweepgate.base.shipped import CAMPAIGN_FILE

HELP = "Show the gates, the episodes done, running and failed, the scores so far and the time left."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "campaign",
        nargs="?",
        type=Path,
        help=f"its name, folder or file, such as {CAMPAIGN_FILE} (default: the last one run)",
    )


def run(arguments: argparse.Namespace) -> int:
    from sweepgate.campaign.load import load_campaign
    from sweepgate.report.status import show_status
    from sweepgate.run.run import RESULTS, RUNS, Run

    where = arguments.campaign
    if where and where.is_file():
        where = RESULTS / load_campaign(where).campaign
    elif where and (RESULTS / where).is_dir():
        where = RESULTS / where
    pattern = f"{RUNS}/*/run.json"
    runs = list(where.glob(pattern) if where else RESULTS.glob(f"*/{pattern}"))
    if not runs:
        raise SweepgateError(f"no campaign has been started in {where or RESULTS}")
    show_status(Run.load(max(runs, key=lambda path: path.parent.name).parent))
    return 0
