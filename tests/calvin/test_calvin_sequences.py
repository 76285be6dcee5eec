"""The official sequences and starts, and files of sequences. No checkout is needed."""

import json

import numpy as np
import pytest
from support import shared

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.calvin import sequences
from sweepgate.benchmarks.calvin.starts import nearest_condition, seed_of, start_of
from sweepgate.benchmarks.calvin.symbols import START_CONDITIONS, TASKS, Condition, after

CONDITION = START_CONDITIONS[100]._asdict()


@pytest.fixture(scope="module")
def generated():
    return sequences.generate_chains()


def test_all_sequences_equal_the_golden_ones(generated):
    path = shared("data/calvin/eval_sequences.json")
    assert json.loads(sequences.as_json(generated)) == json.loads(path.read_text())
    assert sequences.read_chains(path) == generated


def test_all_starts_equal_the_golden_ones():
    golden = json.loads(shared("data/calvin/initial_states.json").read_text())
    assert {Condition(**entry["state"]) for entry in golden} == set(START_CONDITIONS)
    assert len(START_CONDITIONS) == 192
    for entry in golden:
        condition = Condition(**entry["state"])
        robot_obs, scene_obs = start_of(condition)
        assert seed_of(condition) == entry["seed"]
        assert (robot_obs.tolist(), scene_obs.tolist()) == (entry["robot_obs"], entry["scene_obs"])


def test_the_cache_is_used_only_with_the_pinned_digest(generated, tmp_path, monkeypatch):
    outputs = [generated[::-1], generated, generated]
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(sequences, "generate_chains", outputs.pop)
    official = sequences.official_chains.__wrapped__
    assert official() == official() == generated and len(outputs) == 2
    (cached,) = (tmp_path / "sweepgate").iterdir()
    cached.write_text(sequences.as_json(generated[:5]))
    assert official() == generated and len(outputs) == 1
    cached.unlink()
    with pytest.raises(SweepgateError, match="does not draw"):
        official()


def test_a_resaved_file_gives_the_same_start(tmp_path):
    resaved = dict(sorted({**CONDITION, "led": True, "grasped": 0.0}.items()))
    path = tmp_path / "eval_sequences.json"
    path.write_text(json.dumps([[resaved, ["open_drawer"]]]), encoding="utf-8-sig")
    (chain,) = sequences.read_chains(path)
    assert seed_of(chain.condition) == seed_of(Condition(**CONDITION))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[[", "JSON"),
        ("[" * 100_000, "JSON"),
        ({}, "should list"),
        ([], "should list"),
        ([[CONDITION, []]], "sequence 0 should be"),
        ([[CONDITION, "open_drawer"]], "sequence 0 should be"),
        ([[{"led": 1}, ["open_drawer"]]], "has the keys led"),
        ([[{**CONDITION, "slider": "up"}, ["open_drawer"]]], "slider is 'up'"),
        ([[{**CONDITION, "red_block": CONDITION["blue_block"]}, ["open_drawer"]]], "two blocks"),
        ([[CONDITION, ["open_drawr"]]], "did you mean 'open_drawer'"),
    ],
    ids=range(10),
)
def test_a_bad_file_gets_a_message(tmp_path, content, message):
    path = tmp_path / "eval_sequences.json"
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(SweepgateError, match=message):
        sequences.read_chains(path)


def test_a_file_past_the_limit_is_not_read(tmp_path):
    path = tmp_path / "eval_sequences.json"
    with path.open("wb") as stream:
        stream.truncate(sequences.MAX_FILE_BYTES + 1)
    with pytest.raises(SweepgateError, match="limit"):
        sequences.read_chains(path)


@pytest.mark.parametrize("suite", "ABCD")
def test_the_nearest_condition_is_the_one_that_allows_the_task(suite):
    random = np.random.default_rng(0)
    for condition in START_CONDITIONS[::23]:
        scene_obs = start_of(condition, suite)[1] + random.normal(0, 0.005, 24)
        task = next(task for task in TASKS if after(condition, task))
        assert nearest_condition(scene_obs, suite, task) == condition
        assert nearest_condition(scene_obs, suite, "open_drawer").drawer == "closed"
        assert nearest_condition(scene_obs, suite, "place_in_drawer") is None
