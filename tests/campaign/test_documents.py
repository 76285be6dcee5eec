"""YAML and JSON as people write them."""

import json
import re
from pathlib import Path

import pytest
from campaigns import snakemake

from sweepgate.base.documents import read_json, read_yaml
from sweepgate.base.errors import SweepgateError

MERGES = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60)
)


def yaml(folder, content):
    (path := folder / "c.yaml").write_bytes(content if type(content) is bytes else content.encode())
    return read_yaml(path)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("lr: 1e-4", {"lr": 0.0001}),
        ("a: [no, Off, YES, 'no', n]", {"a": [False, False, True, "no", "n"]}),
        ("on: 1\n020000: 020000\nzero: 0", {"on": 1, "020000": "020000", "zero": 0}),
        ("2024-03-01: [2024-13-45, 1:30]", {"2024-03-01": ["2024-13-45", "1:30"]}),
        ("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}", {"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 3}}),
        ("\ufeff---\ra: 1\r\n", {"a": 1}),
    ],
)
def test_a_value_reads_as_it_is_meant(tmp_path, text, meant):
    assert yaml(tmp_path, text) == meant


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("a: 1\nb: 2\na: 1", 'duplicate key "a" on lines 1 and 3'),
        ("a: &a {x: 1}\nb: {<<: *a, y: 1, y: 2}", 'duplicate key "y"'),
        ("1: a\n'1': b", 'duplicate key "1"'),
        ("a:\n\tb: 1", "spaces in place of the tab"),
        ("a:\xa01\nb: 2", "line 1 holds a no-break space"),
        ("```yaml\na: 1\n```", "line 1, '```yaml'"),
        ("weights: {{ folder }}", "line 1: a key is a list or is in braces"),
        ("a: !!python/name:os.getcwd ''", "could not determine a constructor"),
        ("a: é".encode("utf-16"), "not UTF-8"),
        ("a: &a [*a]", "more than the limit"),
        pytest.param(MERGES, "more than the limit", id="merges"),
        pytest.param("[" + "1," * 300_000, "more than the limit", id="values"),
        pytest.param("[" * 500_000, "deeper than the limit", id="depth"),
    ],
)
def test_a_fault_is_named(tmp_path, content, words):
    with pytest.raises(SweepgateError, match=re.escape(words)):
        yaml(tmp_path, content)


def test_json_refuses_a_duplicate_key_and_a_file_without_end(tmp_path):
    (path := tmp_path / "a.json").write_text('{"a": {"b": 1, "b": 2}}')
    with pytest.raises(SweepgateError, match="duplicate key 'b'"):
        read_json(path, 100)
    with pytest.raises(SweepgateError, match="larger than the limit of 1 MB"):
        read_json(Path("/dev/zero"), 10**6)


@pytest.mark.slow
def test_the_workflow_reads_the_campaign_as_we_do(tmp_path):
    """Snakemake's reader would give the checkpoint 8192, and text for its rate."""
    (tmp_path / "bench.py").write_text(
        "def load(settings):\n    raise SystemExit(settings.model_dump_json())"
    )
    (path := tmp_path / "c.yaml").write_text(
        "campaign: c\nbenchmark: {name: 'bench.py:load', options: {020000: 1e-4, kept: 1}}"
    )
    done = snakemake(tmp_path, path, "-n", "--config", "benchmark={max_steps: 7}")
    settings = json.loads(re.search(r"\{.*\}", done.stdout)[0])
    assert settings["options"] == {"020000": 0.0001, "kept": 1}
    assert settings["max_steps"] == 7
