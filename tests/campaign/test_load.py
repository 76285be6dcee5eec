"""A campaign file is checked whole, before any job, and its faults are named."""

import json
import re
import sys

import pytest
from support import ROOT

from sweepgate.base.errors import SweepgateError
from sweepgate.campaign.load import load_campaign
from sweepgate.campaign.model import Campaign
from sweepgate.cli.reference import generated_files
from sweepgate.gates.verdicts import check_waivers
from sweepgate.run.planning import new_run

HEAD = "campaign: c\nbenchmark: {name: robosuite}\n"
BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def checked(folder, text):
    (folder / "c.yaml").write_text(text)
    campaign = load_campaign(folder / "c.yaml")
    check_waivers(campaign)
    return new_run(campaign, folder)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEAD + "seed: [0]", "seed: unknown key; did you mean 'seeds'?"),
        (
            HEAD + "sweep: {shardsize: 2}",
            "sweep.shardsize: unknown key; did you mean 'shard_size'?",
        ),
        (HEAD + "checkpoints: {policy: {policy: scripted, weigths: w}}", "did you mean 'weights'?"),
        (
            HEAD + "checkpoints: {a: {policy: p, contract: {images: {i: {orientation: rot-180}}}}}",
            "a.contract.images.i.orientation: 'rot-180' is not valid; did you mean 'rot180'?",
        ),
        (HEAD + "checkpoints: {a: {weights: w}}", "checkpoints.a.policy: this key is required"),
        (HEAD + "checkpoints: {a: {policy: scripted}, a: {policy: scripted}}", 'duplicate key "a"'),
        (HEAD + "checkpoints: {'../a': {policy: scripted}}", "the name '../a' should"),
        (HEAD + "checkpoints: {'a $(id)': {policy: scripted}}", "the name 'a $(id)' should"),
        (HEAD + "checkpoints: {a: {policy: 'nowhere.py:load'}}", "checkpoints.a.policy: "),
        (HEAD + "checkpoints: {a: {policy: 'json:load', weights: no.pt}}", "no.pt does not exist"),
        (HEAD + "checkpoints: {a: {policy: p, action: {}}}", "indent it under 'contract'"),
        (HEAD + "checkpoints: {a: {policy: p}}\nshard_size: 2", "indent it under 'sweep'"),
        (HEAD + "seeds: [1, 1]", "1 is listed twice"),
        (HEAD + "seeds: [true]", "seeds.0"),
        (HEAD + "gates: {waive: {export: why}}", "did you mean 'export_horizon'?"),
        (HEAD + "teacher: {export: {horizon: 8, path: p}}", "either 'horizon' or 'path'"),
        (HEAD + "teacher: {tasks: [Lyft]}", "did you mean 'Lift'?"),
        ("campaign: c\nbenchmark: {name: robosuit}", "did you mean 'robosuite'?"),
        (
            "campaign: c\nbenchmark: {name: robosuite, cameras: [agent]}",
            "did you mean 'agentview'?",
        ),
        ("campaign: c\nbenchmark: {name: robosuite, sequences: 999999999}", "100000"),
        ("", "should hold keys and values"),
        ("campaign: [", "cannot be read"),
        pytest.param(BOMB, "more than the limit", id="aliases"),
        pytest.param("#" * 2_000_000, "larger than the limit", id="size"),
    ],
)
def test_a_fault_is_named(tmp_path, text, words):
    with pytest.raises(SweepgateError, match=re.escape(words)):
        checked(tmp_path, text)


def test_a_file_saved_on_windows_reads_like_the_clean_one(tmp_path):
    (tmp_path / "windows.yaml").write_bytes(
        b"\xef\xbb\xbf" + HEAD.replace("\n", "\r\n\r\n").encode()
    )
    assert load_campaign(tmp_path / "windows.yaml") == checked(tmp_path, HEAD).campaign


@pytest.mark.parametrize("path", sorted((ROOT / "config").rglob("*.yaml")), ids=lambda p: p.name)
def test_the_shipped_campaigns_are_valid_and_survive_being_saved(path):
    campaign = load_campaign(path)
    check_waivers(campaign)
    assert Campaign.model_validate_json(campaign.model_dump_json()) == campaign


def test_the_reference_is_up_to_date():
    for path, text in generated_files().items():
        assert (ROOT / path).read_text() == text, "run `make reference`"


@pytest.mark.parametrize("python", [None, sys.executable])
def test_each_loader_has_its_own_key_though_the_source_is_shared(tmp_path, monkeypatch, python):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.py").write_text("import b")
    (tmp_path / "b.py").write_text("import a")
    policies = ["a.py:load", "a.py:load_ema", "b.py:load", "a:load"]
    checkpoints = {f"c{n}": {"policy": p, "python": python} for n, p in enumerate(policies)}
    run = checked(tmp_path, f"{HEAD}checkpoints: {json.dumps(checkpoints)}")
    *distinct, as_module = (keys.policy for keys in run.keys.checkpoints.values())
    assert len(set(distinct)) == 3 and as_module == distinct[0]
