"""No secret reaches a result or a log."""

import json
import os
import sys
import time
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from campaigns import snakemake
from support import ROOT
from toy_campaigns import evaluate, toy, write, write_policy

from sweepgate.base.environment import expand
from sweepgate.base.secrets import open_log
from sweepgate.campaign.model import Campaign
from sweepgate.campaign.secrets import hide_secrets

SECRET = "s3cr3tS3CR3Ts3cr3t42"
TALKATIVE = f"""
class Talkative(Rated):
    def reset(self, seed):
        print("logging in with", self.token, flush=True)
        if self.fails: raise PermissionError(f"401 for {{self.token}}")
def load(weights, hf_token, fails=False):
    assert hf_token[::-1] == {SECRET[::-1]!r}
    Talkative.token, Talkative.fails = hf_token, fails
    return Talkative(1)
"""


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    before = set(os.environ)
    yield
    for name in set(os.environ) - before:
        del os.environ[name]


def hidden(**keys):
    return hide_secrets(Campaign.model_validate(toy({"a": keys})), "test").checkpoints["a"]


@pytest.mark.parametrize(
    "keys",
    [
        {"options": {"hf_token": SECRET}},
        {"options": {"client": {"apiKey": SECRET, "tokens": [SECRET]}}},
        {"options": {"headers": {"Authorization": f"Bearer {SECRET}"}}},
        {"options": {"url": f"https://me:{SECRET}@example.org/x"}},
        {"options": {"url": f"https://example.org/x?model=1&access_token={SECRET}&y=2"}},
        {"options": {"login": f"hf_{SECRET}"}},
        {"options": {"url": f"https://{SECRET}@example.org/x.git"}},
        {"options": {"url": f"https://example.org/x?sv=1&sig={SECRET}"}},
        {"options": {"url": f"https://example.org/x?X-Amz-Signature={SECRET}&y=2"}},
        {"options": {"cookie": SECRET}},
        {"options": {"gemini_key": SECRET}},
        {"serve": ["serve", "--api-key", SECRET, "{port}"]},
        {"serve": ["serve", f"--policy.hub-token={SECRET}", "{port}"]},
        {"serve": ["env", f"API_KEY={SECRET}", "serve", "{port}"]},
        {"serve": ["sh", "-c", f"WANDB_API_KEY='{SECRET}' serve --token {SECRET} --port {{port}}"]},
        {"serve": ["serve", "-H", f"Authorization: Bearer {SECRET}", "{port}"]},
        {"serve": ["serve", "--json", f'{{"password": "{SECRET}"}}', "{port}"]},
    ],
)
def test_a_secret_is_found_and_still_reaches_the_policy(keys):
    checkpoint = hidden(**keys)
    assert SECRET not in checkpoint.model_dump_json()
    assert expand(checkpoint.model_dump(include=set(keys))) == keys


def test_settings_that_only_look_like_secrets_stay():
    options = {"unnorm_key": "libero_spatial_no_noops", "max_new_tokens": 7, "eos_token": "</s>"}
    options |= {
        "tokenizer": "google/paligemma-3b-pt-224",
        "prompt": "the secret drawer",
        "token": True,
    }
    serve = ["serve", "--image-key", "robot0_eye_in_hand", "--use-auth-token", "--port", "{port}"]
    checkpoint = hidden(options=options, serve=serve)
    assert (checkpoint.options, checkpoint.serve) == (options, serve)


def test_a_secret_that_is_written_in_two_pieces_stays_out_of_a_log(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", SECRET)
    with open_log(Path("log")) as log:
        for piece in f"one {SECRET[:5]}", f"{SECRET[5:]} two {SECRET[:3]}":
            log.write(piece.encode())
            log.flush()
            time.sleep(0.2)
    assert Path("log").read_text() == f"one *** two {SECRET[:3]}"


@pytest.mark.parametrize("text", [SECRET, f"https://me:{SECRET[:9]}@a.org", "hf_" + "aB3" * 11])
def test_a_secret_that_the_policy_finds_for_itself_is_masked(text):
    write({".env": f"export OPENAI_API_KEY='{SECRET}'", "login": text})
    write_policy("def load(weights): raise PermissionError('401 for ' + open('login').read())")
    outcome = evaluate(toy({"a": {"python": sys.executable}}))
    logs = "".join(file.read_text() for file in Path("results").rglob("*.log"))
    for written in outcome.said, logs, "".join(outcome.results.gates.message):
        assert "401 for" in written and text not in written


def test_a_value_from_the_environment_counts_unless_it_is_a_credential(monkeypatch):
    write_policy("def load(weights, rate, hf_token): return Rated(rate)")
    options = {"rate": "${env:RATE}", "hf_token": "${env:MINE}"}
    campaign = toy({"a": {"options": options}}, benchmark={"sequences": "${env:STARTS}"})
    assert "the environment variable STARTS is not set" in evaluate(campaign).said
    for name, value in {"RATE": "0.3", "MINE": SECRET, "STARTS": "10"}.items():
        monkeypatch.setenv(name, value)
    assert evaluate(campaign).scores == {"a": 0.3}
    monkeypatch.setenv("MINE", "renewed")
    assert evaluate(campaign).jobs == []
    monkeypatch.setenv("RATE", "1")
    assert evaluate(campaign).scores == {"a": 1}


@pytest.mark.slow
def test_no_file_of_a_real_run_holds_one(project):
    write_policy(TALKATIVE)
    write({"rate": 1})
    server = [sys.executable, str(ROOT / "tests/toy_server.py"), "{port}", "rate"]
    entries = {
        "here": {"options": {"hf_token": SECRET}},
        "apart": {"options": {"hf_token": "${env:MINE}"}, "python": sys.executable},
        "fails": {"options": {"hf_token": SECRET, "fails": True}, "waive": {"smoke": "see"}},
        "served": {
            "policy": "openpi://",
            "serve": ["env", f"API_KEY={SECRET}", *server, "--api-key", SECRET],
        },
    }
    done = snakemake(project, toy(entries, benchmark={"sequences": 2}), env={"MINE": SECRET})
    manifest = json.loads(Path("results/test/manifest.json").read_text())
    assert [each["finished"] for each in manifest["checkpoints"].values()] == [2, 2, 0, 2], (
        done.stdout
    )
    files = [
        f for folder in ("results", ".snakemake") for f in Path(folder).rglob("*") if f.is_file()
    ]
    texts = {
        f: str(pq.read_table(f).to_pylist()) if f.suffix == ".parquet" else f.read_text("latin1")
        for f in files
    }
    assert [
        file for file, text in texts.items() if SECRET in text
    ] == [] and SECRET not in done.stdout
    for said in "logging in with ***", "401 for ***", "'--api-key', '***'":
        assert any(said in text for text in texts.values())
