"""The `sweepgate` command. Each subcommand is a module with `HELP`, `configure` and `run`."""

import argparse
import importlib
import sys
from importlib.metadata import version

from sweepgate.base.errors import SweepgateError
from sweepgate.base.shipped import CAMPAIGN_FILE

COMMANDS = (
    "init",
    "check",
    "run",
    "status",
    "redo",
    "forget",
    "table",
    "compare",
    "verify",
    "video",
    "diff",
)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="sweepgate", description="Evaluate robot policies, with cheap gates first."
    )
    parser.add_argument("--version", action="version", version=version("sweepgate"))
    commands = parser.add_subparsers(required=True, metavar="command")
    for name in COMMANDS:
        module = importlib.import_module(f"{__name__}.{name}")
        command = commands.add_parser(name, help=module.HELP, description=module.HELP)
        module.configure(command)
        command.set_defaults(run=module.run)
    argv = sys.argv[1:] if argv is None else argv
    if (
        argv[:1] == ["run"]
        and argv[1:2] not in ([], ["-h"], ["--help"])
        and argv[1].startswith("-")
    ):
        argv = ["run", CAMPAIGN_FILE, *argv[1:]]  # argparse would take Snakemake's flag for ours
    arguments = parser.parse_args(argv)
    try:
        return int(arguments.run(arguments))
    except KeyboardInterrupt:
        return 130
    except SweepgateError as error:
        print(f"sweepgate: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        if error.filename is None:
            raise
        print(f"sweepgate: {error.filename}: {error.strerror}", file=sys.stderr)
        return 1
