"""`sweepgate forget`: take checkpoints that are no longer on disk out of the tables."""

import argparse
from pathlib import Path

from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.cli.folders import CAMPAIGN_HELP, results_folder

HELP = "Leave checkpoints whose weights are gone out of the next run's tables. Their shards stay."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("campaign", type=Path, help=CAMPAIGN_HELP)
    parser.add_argument("checkpoints", nargs="+")


def run(arguments: argparse.Namespace) -> int:
    from sweepgate.base.files import path_of
    from sweepgate.run.roster import Roster

    folder = results_folder(arguments.campaign)
    roster = Roster.load(folder)
    known = roster.checkpoints
    for name in arguments.checkpoints:
        if name not in known:
            raise SweepgateError(f"{folder} has no checkpoint '{name}'; {nearest(name, known)}")
        if not (weights := known[name].weights) or path_of(weights, name).exists():
            raise SweepgateError(
                f"{name} is still on disk; take it out of the campaign file instead"
            )
    forgotten = [known[name] for name in arguments.checkpoints]  # under its former names too
    kept = {name: entry for name, entry in known.items() if entry not in forgotten}
    roster.model_copy(update={"checkpoints": kept}).save(folder)
    print(f"The next run leaves out {', '.join(arguments.checkpoints)}.")
    return 0
