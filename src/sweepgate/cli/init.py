"""`sweepgate init`: a campaign file to start from."""

import argparse
import re
from pathlib import Path

from sweepgate.base.errors import SweepgateError
from sweepgate.base.shipped import CAMPAIGN_FILE, shipped

HELP = (
    "Write a commented campaign and a policy stub. Without --benchmark, the campaign is the demo."
)
TEMPLATES = Path(__file__).with_name("templates")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), help="default: this one")
    parser.add_argument(
        "--benchmark", help="robosuite, calvin, libero, skills, or an installed one"
    )
    parser.add_argument("--root", help="a CALVIN checkout, or LIBERO's assets")


def run(arguments: argparse.Namespace) -> int:
    from jinja2 import Environment, FileSystemLoader

    from sweepgate.base.files import locate
    from sweepgate.benchmarks import load_benchmark
    from sweepgate.campaign.model import BenchmarkSettings

    root = arguments.root and str(locate(arguments.root, "--root"))  # as an absolute path
    settings = BenchmarkSettings(name=arguments.benchmark or "robosuite", root=root)
    benchmark = load_benchmark(settings)
    templates = Environment(loader=FileSystemLoader(TEMPLATES), keep_trailing_newline=True)
    facts = {
        "settings": settings,
        "conventions": benchmark.conventions,
        "suites": list(dict.fromkeys(sequence.suite for sequence in benchmark.sequences())),
        "scripted": benchmark.teacher() is not None,
    }
    files = {
        name: templates.get_template(f"{name}.jinja").render(facts)
        for name in (CAMPAIGN_FILE, "policy.py")
    }
    if not arguments.benchmark:
        files[CAMPAIGN_FILE] = _demo()
    for name in files:
        if (arguments.folder / name).exists():
            raise SweepgateError(f"{arguments.folder / name} exists already; nothing was written")
    try:
        arguments.folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (arguments.folder / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise SweepgateError(f"{arguments.folder} cannot be written to: {error}") from error
    print(f"Wrote {' and '.join(files)} in {arguments.folder.resolve()}. There, run: sweepgate run")
    if arguments.benchmark:
        print("The stub holds still: expect a score of 0, and warnings, until your model is in it.")
    return 0


def _demo() -> str:
    from sweepgate.benchmarks._mujoco.releases import installed_series

    text = (shipped() / "config" / "config.yaml").read_text(encoding="utf-8")
    if installed_series() != "1.4":  # later releases ship no demonstrations
        text = re.sub("source: package://robosuite/.*", "source: scripted", text)
    return text
