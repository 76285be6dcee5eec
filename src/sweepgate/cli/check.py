"""`sweepgate check`: validate a campaign, load each series once, and take one step."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from sweepgate.base.errors import SweepgateError
from sweepgate.base.shipped import CAMPAIGN_FILE

if TYPE_CHECKING:
    from rich.console import Console

    from sweepgate.campaign.model import Campaign
    from sweepgate.gates.first_step import FirstStep
    from sweepgate.run.run import Run

HELP = "Check a campaign in seconds: load each series once, show what it sees, and take one step."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "campaign",
        nargs="?",
        type=Path,
        default=Path(CAMPAIGN_FILE),
        help=f"default: {CAMPAIGN_FILE}",
    )


def run(arguments: argparse.Namespace) -> int:
    from sweepgate.campaign.load import load_campaigns
    from sweepgate.gates.running import validate_run
    from sweepgate.report import terminal
    from sweepgate.run.several import homes_of, new_runs

    if not arguments.campaign.is_file():
        raise SweepgateError(
            f"there is no campaign file {arguments.campaign}; `sweepgate init` writes one"
        )
    campaigns = load_campaigns(arguments.campaign)
    runs = new_runs(campaigns, homes_of(campaigns), watching=False)
    for planned in runs:
        with campaigns.about(planned.label):
            validate_run(planned)
    out, faults = terminal.console(), 0
    for planned in runs:
        starts, seeds = len(planned.benchmark.sequences()), len(planned.campaign.seeds)
        counts = f"Checkpoints: {len(planned.on_disk)}; starts: {starts}; seeds: {seeds}"
        label = f"\n[{planned.label}] " * (len(runs) > 1)
        out.print(f"{label}{arguments.campaign} is valid. {counts}.")
        faults += _check(out, planned, campaigns[planned.label])
    if not faults:
        out.print(f"\nNext: sweepgate run {arguments.campaign}")
    return int(bool(faults))


def _check(out: "Console", planned: "Run", written: "Campaign") -> int:
    """The number of faults."""
    from sweepgate.gates.first_step import first_steps
    from sweepgate.report.news import RunOutput, derived_lines

    news, names, faults = RunOutput(out), planned.on_disk, 0
    for line in derived_lines(planned, written, names):
        out.print(line)
    for name, waiting in planned.waiting.items():
        out.print(f"{name} cannot be checked yet: {waiting.reason}.")
        faults += waiting.asked_for
    folder = planned.results / "check"
    (folder / "first-step.log").unlink(missing_ok=True)
    for step in first_steps(planned, names, folder, True, news.of_first_step):
        _show(out, step)
        news.tell([step.fault] if step.fault else [])
        faults += bool(step.fault and step.fault.blocks)
    return faults


def _show(out: "Console", step: "FirstStep") -> None:
    if step.served:
        out.print(f"\n{step.checkpoint} loaded in {step.load_seconds:.1f} s.", style="bold")
    width = max(map(len, (*step.served, *step.returned, *step.executed)), default=0)
    for title, lines in (
        ("It is served", step.served),
        ("It returns", step.returned),
        ("The simulator's first action is", step.executed),
    ):
        if lines:
            out.print(f"{title}:", *(f"  {k:{width}}  {v}" for k, v in lines.items()), sep="\n")
    if step.picture:
        out.print(f"Its frames are in {step.picture}. Do they look like its training data?")
