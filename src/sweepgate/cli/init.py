"""`sweepgate init`: a campaign file to start from, and a profile for this cluster."""

import argparse
import re
import shlex
from pathlib import Path

from sweepgate.base.errors import SweepgateError
from sweepgate.base.shipped import CAMPAIGN_FILE, shipped

HELP = "Write a campaign: for --weights, or with a policy stub for --benchmark, or else the demo."
TEMPLATES = Path(__file__).with_name("templates")
POLICY_FILE = "policy.py"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), help="default: this one")
    parser.add_argument(
        "--benchmark", help="such as robosuite, libero, calvin, maniskill, robotwin or gymnasium"
    )
    parser.add_argument(
        "--weights", help="a LeRobot, robomimic or Stable-Baselines3 checkpoint, or a glob of them"
    )
    parser.add_argument(
        "--python",
        help="the interpreter of that model's own environment; without --weights, the simulator's",
    )
    parser.add_argument("--suite", help="the suite, where the checkpoint does not tell it")
    parser.add_argument("--root", help="the benchmark's checkout, or LIBERO's assets")
    parser.add_argument(
        "--profile",
        nargs="?",
        const="",
        metavar="NAME",
        help="also write a profile for this SLURM cluster, in the folder NAME (default: slurm); "
        "beside an existing campaign, write only that",
    )
    parser.add_argument("--executor", choices=("slurm", "submitit"), help="of that profile")


def run(arguments: argparse.Namespace) -> int:
    folder = arguments.folder
    files: dict[str, str] = {}
    notes: list[str] = []
    command = "sweepgate run"
    if arguments.executor and arguments.profile is None:
        raise SweepgateError("--executor chooses the executor of a profile: add --profile")
    has_campaign = any(folder.glob("*.y*ml")) or (folder / POLICY_FILE).exists()
    if arguments.weights:
        from sweepgate.cli.from_weights import campaign_for

        files[CAMPAIGN_FILE], command = campaign_for(arguments), "sweepgate check && sweepgate run"
    elif (arguments.python or arguments.suite) and not arguments.benchmark:
        raise SweepgateError("--python and --suite go with --weights or --benchmark")
    elif arguments.profile is None or arguments.benchmark or not has_campaign:
        files |= _campaign_files(arguments)
    if arguments.profile is not None:
        from sweepgate.cli.profile import profile_for

        executor = arguments.executor or (
            "submitit" if arguments.profile == "submitit" else "slurm"
        )
        name = arguments.profile or _profile_name(folder, executor)
        files[f"{name}/config.yaml"], notes = profile_for(executor)
        command += f" --profile {shlex.quote(name)}"
        if CAMPAIGN_FILE not in files and not (folder / CAMPAIGN_FILE).exists():
            command = command.replace("run", "run CAMPAIGN.yaml", 1)
    _write(folder, files)
    print(f"Wrote {', '.join(files)} in {folder.resolve()}. There, run: {command}")
    if POLICY_FILE in files and arguments.benchmark:
        print(
            "The stub solves nothing: expect the lowest score, and warnings, until you replace it."
        )
    for note in notes:
        print(note)
    return 0


def _profile_name(folder: Path, executor: str) -> str:
    """In a checkout, the executor's name is that of the shipped profile."""
    taken = (folder / executor).resolve() == (shipped() / "profiles" / executor).resolve()
    return f"my-{executor}" if taken else executor


def _campaign_files(arguments: argparse.Namespace) -> dict[str, str]:
    import numpy as np
    from jinja2 import Environment, FileSystemLoader

    from sweepgate.base.files import locate
    from sweepgate.campaign.load import validate
    from sweepgate.campaign.model import BenchmarkSettings
    from sweepgate.remote.benchmark import open_benchmark
    from sweepgate.run.suites import suites_of

    name = arguments.benchmark
    given = {
        "name": name or "robosuite",
        "root": arguments.root and str(locate(arguments.root, "--root")),  # as an absolute path
        "suites": arguments.suite,
        "python": arguments.python,
    }
    benchmark = open_benchmark(settings := validate(BenchmarkSettings, given, "the benchmark"))
    space = benchmark.conventions.actions
    templates = Environment(loader=FileSystemLoader(TEMPLATES), keep_trailing_newline=True)
    facts = {
        "settings": settings,
        "conventions": benchmark.conventions,
        "suites": suites_of(benchmark),
        "scripted": benchmark.teacher() is not None,
        "still": space.hold(
            {p.name: np.clip(0, *p.bounds) for p in space.parts if p.is_target}
        ).tolist(),
    }
    files = {
        file: templates.get_template(f"{file}.jinja").render(facts)
        for file in (CAMPAIGN_FILE, POLICY_FILE)
    }
    return files if name else files | {CAMPAIGN_FILE: _demo()}


def _write(folder: Path, files: dict[str, str]) -> None:
    for name in files:
        if (folder / name).exists():
            raise SweepgateError(f"{folder / name} exists already; nothing was written")
    try:
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise SweepgateError(f"{folder} cannot be written to: {error}") from error


def _demo() -> str:
    from sweepgate.benchmarks._mujoco.releases import installed_series

    text = (shipped() / "config" / "config.yaml").read_text(encoding="utf-8")
    if installed_series() != "1.4":  # later releases ship no demonstrations
        text = re.sub("source: package://robosuite/.*", "source: scripted", text)
    return text
