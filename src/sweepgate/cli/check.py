"""`sweepgate check`: validate a campaign, load each series once, and take one step."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from sweepgate.base.errors import SweepgateError
from sweepgate.base.shipped import CAMPAIGN_FILE

if TYPE_CHECKING:
    from rich.console import Console

    from sweepgate.gates.first_step import FirstStep

HELP = "Check a campaign in seconds: load each series once, show what it sees, and take one step."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "campaign", nargs="?", type=Path, default=Path(CAMPAIGN_FILE), help="default: %(default)s"
    )


def run(arguments: argparse.Namespace) -> int:
    from sweepgate.campaign.load import load_campaign
    from sweepgate.gates.first_step import first_steps
    from sweepgate.gates.running import validate_run
    from sweepgate.report import terminal
    from sweepgate.report.news import News, derived_lines
    from sweepgate.run.planning import new_run

    if not arguments.campaign.is_file():
        raise SweepgateError(
            f"there is no campaign file {arguments.campaign}; `sweepgate init` writes one"
        )
    campaign = load_campaign(arguments.campaign)
    validate_run(planned := new_run(campaign))
    out, names, faults = terminal.console(), planned.on_disk, 0
    news = News(out)
    starts = len(planned.benchmark.sequences())
    counts = f"Checkpoints: {len(names)}; starts: {starts}; seeds: {len(campaign.seeds)}"
    out.print(f"{arguments.campaign} is valid. {counts}.")
    for line in derived_lines(planned, campaign, names):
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
    if not faults:
        out.print(f"\nNext: sweepgate run {arguments.campaign}")
    return int(bool(faults))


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
