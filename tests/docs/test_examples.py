"""The manual's YAML is valid, and its Python runs."""

import copy
import re
import subprocess
import tomllib

import numpy as np
import pytest
from campaigns import BIN, lift
from invented import as_table, invent
from manual import blocks
from ruamel.yaml import YAML
from snakemake.cli import get_argument_parser
from support import ROOT

from sweepgate.analysis.comparisons import compare
from sweepgate.analysis.summary import summarize
from sweepgate.base.documents import parse_yaml
from sweepgate.base.tables import write_table
from sweepgate.benchmarks.skills.model import TaskFile
from sweepgate.campaign.load import campaigns_of, load_campaign, validate
from sweepgate.campaign.model import Checkpoint
from sweepgate.campaign.several import CampaignFile
from sweepgate.contracts.model import Contract
from sweepgate.gates.verdicts import check_waivers

RESULTS = "sweepgate.load("
PYTHON = blocks("python")


def is_snakefile(text):
    return "\nrule " in text or "\nuse rule " in text


def python(kind):
    return pytest.mark.parametrize("text", [block for block in PYTHON if kind(block.values[0])])


@pytest.mark.parametrize("text", blocks("yaml"))
def test_yaml_is_part_of_a_valid_file(text):
    """Of a campaign, a checkpoint, a contract, a file of tasks or a profile, by its first key."""
    data = parse_yaml(text, "the example")
    first = next(iter(data))
    if first in CampaignFile.model_fields:
        rest = {"campaign": "test"} if "benchmarks" in data else lift()
        for campaign in campaigns_of(rest | data, "the example").values():
            check_waivers(campaign)
    elif first in Checkpoint.model_fields:
        validate(Checkpoint, {"policy": "scripted", **data}, "the example")
    elif first in Contract.model_fields:
        validate(Contract, data, "the example")
    elif first in TaskFile.model_fields:
        validate(TaskFile, data, "the example")
    else:
        flags = get_argument_parser().format_help().replace(",", " ").split()
        assert not [key for key in data if f"--{key}" not in flags], "no file has these keys"


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("examples/*/*.yaml")), ids=lambda p: p.parent.name
)
def test_an_examples_campaign_is_valid(path):
    assert load_campaign(path).checkpoints


@pytest.mark.parametrize("text", blocks("toml"))
def test_toml_is_quoted_from_a_working_project(text):
    assert tomllib.loads(text)
    projects = [ROOT / "pyproject.toml", *ROOT.glob("examples/*/pyproject.toml")]
    assert any(text in project.read_text() for project in projects)


@python(lambda text: RESULTS not in text and not is_snakefile(text))
def test_python_runs(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # What a fragment takes from the reader's own evaluation loop.
    theirs = {"seen": [], "sent": [], "model_input": {"state": np.zeros(3)}, "action": np.zeros(7)}
    exec(text, {"np": np, "copy": copy, **theirs})


@python(lambda text: RESULTS in text and not is_snakefile(text))
def test_python_runs_on_results(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rollouts = as_table(invent({"a": 0.9, "b": 0.4}))
    tables = {
        "rollouts": rollouts,
        "summary": summarize(rollouts),
        "comparisons": compare(rollouts),
    }
    for folder in re.findall(r'load\("(results/[\w-]+)"', text):
        for name, table in tables.items():
            write_table(tmp_path / folder / f"{name}.parquet", table)
    exec(text, {})


@pytest.mark.slow
@python(is_snakefile)
def test_a_snakefile_plans_its_jobs(text, tmp_path):
    (tmp_path / "Snakefile").write_text(text)
    YAML().dump({"evaluation": lift(campaign="my-run")}, tmp_path / "config.yaml")
    subprocess.run([BIN / "snakemake", "--dry-run", "--quiet"], cwd=tmp_path, check=True)
