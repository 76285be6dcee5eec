"""`sweepgate verify`: does a campaign's evidence hold together?"""

import argparse
from pathlib import Path

from sweepgate.base.errors import SweepgateError

HELP = "Check a results folder: its digests, its figures and, if asked, its traces."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="results/<campaign>, or a copy of it")
    parser.add_argument(
        "--replay", type=int, default=0, metavar="N", help="replay N episodes' stored actions"
    )
    parser.add_argument("--root", help="the CALVIN checkout or LIBERO assets on this machine")


def run(arguments: argparse.Namespace) -> int:
    if arguments.replay < 0:
        raise SweepgateError("--replay takes a number of episodes")
    _verify(arguments.folder, arguments)
    return 0


def _verify(folder: Path, arguments: argparse.Namespace) -> None:
    from sweepgate.base.manifest import damaged_files, read_manifest
    from sweepgate.report.joined import check_joined, parts_of
    from sweepgate.report.verify import check_replays, check_tables
    from sweepgate.run.places import SEVERAL

    manifest = read_manifest(folder)
    if manifest.get("out_of_date"):
        raise SweepgateError(f"{folder} holds tables that are out of date; run the campaign again")
    _require(list(damaged_files(folder, manifest)))
    print(f"All {len(manifest['files'])} files match their digests.")
    if "benchmarks" in manifest:
        _require(list(check_joined(folder, manifest)))
        for label in parts_of(folder, manifest):
            print(f"[{label}]")
            _verify(folder / SEVERAL / label, arguments)
        print(*manifest["problems"], sep="\n", end="")
        return
    _require(list(check_tables(folder, manifest)))
    if "rollouts.parquet" in manifest["files"]:
        print("The rollouts are the shards', and the summary and comparisons follow from them.")
    if manifest["format_version"] == 1:
        print(
            "They are in format 1, which counts seeds with equal traces once and marks no protocol."
        )
    if arguments.replay:
        replays = list(check_replays(folder, manifest, arguments.replay, arguments.root))
        _require([fault for fault in replays if fault])
        print(f"{len(replays)} episodes replay to the same traces.")
    if not manifest["ok"]:
        print("The evidence is intact, but the campaign was blocked or has errors: see its report.")


def _require(faults: list[str]) -> None:
    if faults:
        raise SweepgateError("\n  ".join(["the evidence does not hold:", *faults]))
