"""`sweepgate redo`: have the next run do stored work again."""

import argparse
from pathlib import Path

from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.cli.folders import CAMPAIGN_HELP, each_benchmark, results_folder

HELP = "Have the next run repeat gates and episodes, though nothing has changed. It deletes none."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("campaign", type=Path, help=CAMPAIGN_HELP)
    parser.add_argument(
        "checkpoints", nargs="*", help="default: all, and the campaign's own gates too"
    )


def run(arguments: argparse.Namespace) -> int:
    from sweepgate.gates.verdicts import FOLDER
    from sweepgate.run.checkpoint_list import CheckpointList
    from sweepgate.run.histories import History

    folder = results_folder(arguments.campaign)
    lists = {own: CheckpointList.load(own).checkpoints for own in each_benchmark(folder)}
    known = [name for listed in lists.values() for name in listed]
    for name in arguments.checkpoints:
        if name not in known:
            raise SweepgateError(f"{folder} has no checkpoint '{name}'; {nearest(name, known)}")
    for own, listed in lists.items():
        for keys in (
            listed[name].keys for name in listed.keys() & (arguments.checkpoints or known)
        ):
            digest = keys.history.partition("-")[0]
            for history in History.newest_first(own, keys.filed_as, digest):
                history.retire("`sweepgate redo` asked for it")
        for verdict in () if arguments.checkpoints else (own / FOLDER).glob("*.parquet"):
            verdict.unlink()
    print(f"The next run repeats {', '.join(arguments.checkpoints) or 'every gate and episode'}.")
    return 0
