"""`sweepgate run`: the workflow, from an installed package, in any folder."""

import argparse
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


def run(arguments: argparse.Namespace) -> int:
    from sweepgate.campaign.load import load_campaign
    from sweepgate.workflow.software import METHODS

    file = Path(arguments.campaign or CAMPAIGN_FILE)
    if not file.is_file():
        raise SweepgateError(f"there is no campaign file {file}; `sweepgate init` writes one")
    software = load_campaign(file).software
    if not os.access(Path.cwd(), os.W_OK) and not {"-d", "--directory"} & set(arguments.flags):
        raise SweepgateError(f"{Path.cwd()} is read-only, and a run writes its results there")
    command = snakemake_command(file, arguments.flags)
    methods = [method for key, method in METHODS.items() if getattr(software, key)]
    if methods and not any(
        flag.startswith(("--sdm", "--software-dep")) for flag in arguments.flags
    ):
        command += ["--sdm", *methods]
    if software.container and not any("-args" in flag for flag in arguments.flags):
        command.append("--apptainer-args=--nv")
    os.execv(command[0], command)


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
