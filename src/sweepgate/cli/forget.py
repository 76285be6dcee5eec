"""`sweepgate forget`: take checkpoints that are no longer on disk out of the tables."""

import argparse
from pathlib import Path

from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.cli.folders import CAMPAIGN_HELP, each_benchmark, results_folder

HELP = "Leave checkpoints whose weights are gone out of the next run's tables. Their shards stay."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("campaign", type=Path, help=CAMPAIGN_HELP)
    parser.add_argument("checkpoints", nargs="+")


def run(arguments: argparse.Namespace) -> int:
    from sweepgate.base.files import path_of
    from sweepgate.run.checkpoint_list import CheckpointList
    from sweepgate.run.held import Held

    folder = results_folder(arguments.campaign)
    lists = {own: CheckpointList.load(own) for own in each_benchmark(folder)}
    known = [item for listed in lists.values() for item in listed.checkpoints.items()]
    for name in arguments.checkpoints:
        if name not in dict(known):
            raise SweepgateError(
                f"{folder} has no checkpoint '{name}'; {nearest(name, dict(known))}"
            )
    forgotten = [(name, entry) for name, entry in known if name in arguments.checkpoints]
    for name, entry in forgotten:
        if not entry.weights or path_of(entry.weights, name).exists():
            raise SweepgateError(
                f"{name} is still on disk; take it out of the campaign file instead"
            )
    entries = [entry for _, entry in forgotten]  # under their former names too
    for own, listed in lists.items():
        kept = {name: entry for name, entry in listed.checkpoints.items() if entry not in entries}
        for entry in (entry for entry in listed.checkpoints.values() if entry in entries):
            Held(own).drop(str(entry.weights))
        listed.model_copy(update={"checkpoints": kept}).save(own)
    print(f"The next run leaves out {', '.join(arguments.checkpoints)}.")
    return 0
