"""`sweepgate init --weights`: the campaign for a checkpoint that a built-in loader reads."""

from argparse import Namespace
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from jinja2 import Environment, FileSystemLoader

from sweepgate.base import hub
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import locate, path_of
from sweepgate.campaign.load import validate
from sweepgate.campaign.model import Campaign
from sweepgate.campaign.weights import resolve_weights
from sweepgate.contracts.edit import as_lines
from sweepgate.policies.loaders import recognise
from sweepgate.policies.process import find_program
from sweepgate.run.derived import Derived
from sweepgate.run.description import Described

STARTS = 10  # of each task, for a first look


def campaign_for(arguments: Namespace) -> str:
    entry = {"policy": "scripted", "weights": arguments.weights}
    draft = {"campaign": "my-run", "benchmark": {"name": ""}, "checkpoints": {"mine": entry}}
    *_, last = resolve_weights(validate(Campaign, draft, "--weights")).checkpoints.values()
    assert last.weights
    loader, facts = recognise(locate(last.weights, "--weights"))
    benchmark = loader.benchmark(facts) or {}
    if arguments.benchmark not in (None, benchmark.get("name")):
        benchmark = {"name": arguments.benchmark}
    if arguments.suite:
        benchmark = {"name": "gymnasium", **benchmark, "suites": [arguments.suite]}
    if not benchmark or benchmark == {"name": "gymnasium"}:
        raise SweepgateError(
            f"{arguments.weights} is {loader.kind}, and does not say what it was trained for: add "
            "--suite with a Gymnasium id, or --benchmark"
        )
    if arguments.root:
        benchmark["root"] = str(locate(arguments.root, "--root"))
    python = arguments.python and find_program(arguments.python, "--python")
    if not (python or find_spec(loader.package)):
        raise SweepgateError(
            f"{arguments.weights} is {loader.kind}, and {loader.package} is not installed beside "
            "sweepgate: add --python with the interpreter that it was trained with"
        )
    weights = arguments.weights
    if not last.weights.startswith(hub.SCHEME):
        weights = str(path_of(weights, "--weights").absolute())
    checkpoint = {"policy": loader.name, "weights": last.weights}
    campaign = validate(
        Campaign, draft | {"benchmark": benchmark, "checkpoints": {"mine": checkpoint}}, "init"
    )
    derived = Derived(campaign, {})
    described = Described(derived.with_scene)
    contract = derived.whole(described).checkpoints["mine"].contract
    harness = None
    with suppress(SweepgateError):
        loader.request(facts, described, described.sequences()[0])
        harness = loader.harness
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")), keep_trailing_newline=True
    )
    return templates.get_template("weights.yaml.jinja").render(
        benchmark=benchmark,
        starts=STARTS,
        policy=loader.name,
        weights=weights,
        python=python,
        harness=harness,
        contract=as_lines(contract) if contract else [],
    )
