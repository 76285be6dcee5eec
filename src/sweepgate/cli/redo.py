"""`sweepgate redo`: have the next run do stored work again."""

import argparse
from pathlib import Path

from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.cli.folders import CAMPAIGN_HELP, results_folder

HELP = "Have the next run repeat gates and episodes, though nothing has changed. It deletes none."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("campaign", type=Path, help=CAMPAIGN_HELP)
    parser.add_argument("checkpoints", nargs="*", help="default: all, and the fidelity gates too")


def run(arguments: argparse.Namespace) -> int:
    from sweepgate.gates.verdicts import FOLDER
    from sweepgate.run.histories import History
    from sweepgate.run.roster import Roster

    folder = results_folder(arguments.campaign)
    known = Roster.load(folder).checkpoints
    for name in arguments.checkpoints:
        if name not in known:
            raise SweepgateError(f"{folder} has no checkpoint '{name}'; {nearest(name, known)}")
    for name in arguments.checkpoints or known:
        keys = known[name].keys
        digest = keys.history.partition("-")[0]
        for history in History.newest_first(folder, keys.filed_as, digest):
            history.retire("`sweepgate redo` asked for it")
    for verdict in () if arguments.checkpoints else (folder / FOLDER).glob("*.parquet"):
        verdict.unlink()
    print(f"The next run repeats {', '.join(arguments.checkpoints) or 'every gate and episode'}.")
    return 0
