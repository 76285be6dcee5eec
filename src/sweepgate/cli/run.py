"""`sweepgate run`: the workflow, from an installed package, in any folder."""

import argparse
import json
import os
import sys
from pathlib import Path

from sweepgate.base.errors import SweepgateError
from sweepgate.base.shipped import CAMPAIGN_FILE, shipped

HELP = "Run a campaign. Flags after the file go to Snakemake, such as --profile slurm or --verbose."
SIZING_FLAGS = ("-c", "--cores", "-j", "--jobs", "--profile")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("campaign", nargs="?", help=f"the campaign file (default: {CAMPAIGN_FILE})")
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="Snakemake's flags and targets")
    _add_own_flags(parser)


def _add_own_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--watch", action="store_true", help="follow a training run: score each new checkpoint"
    )
    parser.add_argument(
        "--until-file", type=Path, metavar="FILE", help="with --watch: finish once this file exists"
    )
    parser.add_argument(
        "--json", action="store_true", help="end by printing what `sweepgate status --json` does"
    )


def split_flags(flags: list[str]) -> tuple[argparse.Namespace, list[str]]:
    """Ours, and Snakemake's."""
    parser = argparse.ArgumentParser("sweepgate run", allow_abbrev=False, add_help=False)
    _add_own_flags(parser)
    return parser.parse_known_args(flags)


def run(arguments: argparse.Namespace) -> int:
    from sweepgate.campaign.load import load_campaigns
    from sweepgate.workflow.software import METHODS

    own, flags = split_flags(arguments.flags)
    moved = any(flag.partition("=")[0] in ("-d", "--directory") for flag in flags)
    if own.until_file and not own.watch:
        raise SweepgateError("--until-file ends a --watch: give both")
    if moved and (own.watch or own.json):
        raise SweepgateError("--watch and --json work in the current folder: go there, without -d")
    file = Path(arguments.campaign or CAMPAIGN_FILE)
    if not file.is_file():
        raise SweepgateError(f"there is no campaign file {file}; `sweepgate init` writes one")
    campaigns = load_campaigns(file)
    software = {key for each in campaigns.values() for key, value in each.software if value}
    if not os.access(Path.cwd(), os.W_OK) and not moved:
        raise SweepgateError(f"{Path.cwd()} is read-only, and a run writes its results there")
    command = snakemake_command(file, flags)
    methods = [method for key, method in METHODS.items() if key in software]
    if methods and not any(flag.startswith(("--sdm", "--software-dep")) for flag in flags):
        command += ["--sdm", *methods]
    if "container" in software and not any("-args" in flag for flag in flags):
        command.append("--apptainer-args=--nv")
    if not (own.watch or own.json):
        os.execv(command[0], command)
    from sweepgate.report.facts import closing_facts
    from sweepgate.run.places import RESULTS
    from sweepgate.workflow.watch import run_once, watch

    status = watch(file, command, own.until_file) if own.watch else run_once(command, {})
    if own.json:
        print(json.dumps(closing_facts(RESULTS / campaigns.name, status), indent=1))
    return status


def snakemake_command(file: Path, flags: list[str]) -> list[str]:
    words = [
        w
        for flag in flags
        for w in (flag.split("=", 1) if flag.startswith("--profile=") else [flag])
    ]
    for position, word in enumerate(words[1:], 1):
        ours = shipped() / "profiles" / word
        if words[position - 1] == "--profile" and not Path(word).exists() and ours.is_dir():
            words[position] = str(ours)
    if not any(word.startswith(SIZING_FLAGS) for word in words):
        words += ["--cores", "all"]
    if not any(word.startswith("--logger") for word in words):
        words += ["--logger", "sweepgate"]
    files = ["--snakefile", str(shipped() / "Snakefile"), "--configfile", str(file.absolute())]
    return [sys.executable, "-m", "snakemake", *words, *files]
