"""Gates once for each series, and within a time budget."""

import json
import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from toy_campaigns import evaluate, toy, write, write_policy

from sweepgate.run.layout import Layout

pytestmark = pytest.mark.usefixtures("project")
POLICY = """
import json
class Model(Rated):
    def __init__(self, weights):
        super().__init__(weights["rate"])
        self.sign = weights.get("sign", 1)
        self.pace = [*[weights.get("pace", 1)] * 3, 1]
        self.bias = weights["bias"] if "bias" in weights else np.random.normal(size=4)
    def act(self, observation):
        return super().act(observation) * [self.sign, 1, 1, 1] * self.pace + self.bias
class Batching(Model):
    def act_batch(self, observations):
        return [self.act(each) for each in observations]
def load(weights, batches=False):
    with open("loads.log", "a") as log:
        print(weights.name if weights.stat().st_size else "empty", file=log)
    return (Batching if batches else Model)(json.loads(weights.read_text()))
"""


def weights(rate, **more):
    return json.dumps({"rate": rate, "sign": 1, "bias": 1e-3 * rate, **more})


def training_run(*texts, **keys):
    write({f"run/{step}.json": text for step, text in enumerate(texts, 1) if text})
    if not Path("policy.py").exists():
        write_policy(POLICY)
    entry = {"weights": "run/*.json", **keys.pop("entry", {})}
    return toy({"step": entry}, benchmark={"sequences": 20}, teacher={}, **keys)


def leads(outcome):
    gates = outcome.results.gates
    return set(gates[(gates.gate == "contract") & gates.tested_on.isna()].checkpoint)


def loads():
    counts = Counter(Path("loads.log").read_text().split())
    Path("loads.log").write_text("")
    return counts


@pytest.mark.parametrize("batches", [False, True])
def test_a_further_checkpoint_costs_one_load_and_no_rollout(batches):
    entry = {"options": {"batches": batches}}
    outcome = evaluate(training_run(*map(weights, (0, 0.3, 0.6, 0.9)), entry=entry))
    assert outcome.jobs == ["fidelity", "gates step-4", "shard step-1", "aggregate"]
    assert (outcome.status, list(outcome.scores.values())) == (0, [0, 0.3, 0.6, 0.9])
    counts, gates = loads(), outcome.results.gates
    assert [counts[f"{step}.json"] for step in (1, 2, 3)] == [1, 1, 1]
    further = gates[gates.checkpoint == "step-2"]
    assert further.rollouts.sum() == 0 and set(further.gate) == set(
        gates[gates.checkpoint == "step-4"].gate
    )
    assert set(further[further.tested_on.isna()].gate) == {"smoke", "answers", "weights"}

    for step in range(1, 5):  # the trainer rotates the lead away
        Path(f"run/{step}.json").unlink()
    more = evaluate(training_run(*[None] * 4, weights(0.8), entry=entry))
    assert more.jobs == ["shard step-5", "aggregate"] and loads() == {"5.json": 1}
    assert more.scores["step-5"] == 0.8 and len(more.scores) == 5


def test_a_lead_that_is_gone_does_not_vouch_for_other_code():
    write({"helper.py": "SIGN = 1"})
    write_policy("import helper" + POLICY.replace('weights.get("sign", 1)', "helper.SIGN"))
    assert evaluate(training_run(weights(0.9))).status == 0
    Path("run/1.json").unlink()
    write({"helper.py": "SIGN = -1"})
    outcome = evaluate(training_run(None, weights(0.9)))
    assert outcome.status == 1 and "BLOCKED by contract" in outcome.said


def test_a_lead_that_is_too_weak_to_tell_is_followed_by_one_more():
    outcome = evaluate(training_run(*map(weights, (0.1, 0.5, 0.9, 0.4, 0))))
    assert outcome.status == 0 and leads(outcome) == {"step-5", "step-3"}


def test_a_fault_of_a_whole_training_run_is_searched_for_twice_and_blocks_all():
    campaign = training_run(*(weights(0.9 + n / 100, sign=-1) for n in range(6)))
    outcome = evaluate(campaign)
    blocked = outcome.results.gates.query("verdict == 'fail'")
    assert (outcome.status, set(blocked.gate), len(blocked)) == (1, {"contract"}, 6)
    assert len(leads(outcome)) == 2 and not any("shard" in job for job in outcome.jobs)
    assert (
        outcome.said.count("BLOCKED") == 2 and "step-1, step-2, step-4 and step-5" in outcome.said
    )
    waived = evaluate(campaign | {"gates": {"waive": {"contract": "known"}}})
    assert waived.status == 0 and list(waived.scores.values()) == [0] * 6


@pytest.mark.parametrize(
    ("text", "gate"),
    [
        (weights(0.9, bias=float("nan")), "smoke"),
        ('{"rate": 0.9, "sign": 1}', "weights"),
        (weights(0.9)[:-1] + ",", "smoke"),
    ],
)
def test_a_fault_in_one_checkpoints_weights_blocks_that_alone(text, gate):
    campaign = training_run(weights(0.3), text, weights(0.8))
    for _ in range(2):  # and it does not pass by its series in the next run
        outcome = evaluate(campaign)
        blocked = outcome.results.gates.query("verdict == 'fail'")
        assert (set(blocked.checkpoint), set(blocked.gate)) == ({"step-2"}, {gate})
        assert (outcome.status, outcome.scores) == (1, {"step-1": 0.3, "step-3": 0.8})


def test_a_timid_checkpoint_blocks_only_if_it_is_the_last():
    timid = [weights(0.9 + n / 100, pace=0.12) for n in range(3)]
    outcome = evaluate(training_run(*timid))
    assert outcome.scores == {} and "does far better with" in outcome.said
    diverged = evaluate(training_run(None, None, None, weights(0, pace=1)) | {"campaign": "later"})
    assert diverged.status == 0 and "as is common early in training" in diverged.said


def test_a_model_that_only_shares_a_loader_is_not_taken_on_trust():
    write({"theirs.json": weights(0.9, sign=-1), "ours.json": weights(0.9)})
    write_policy(POLICY)
    outcome = evaluate(toy({n: {"weights": f"{n}.json"} for n in ("theirs", "ours")}, teacher={}))
    assert outcome.scores == {"ours": 0.9} and "BLOCKED by contract (theirs" in outcome.said


def test_a_further_checkpoint_is_held_to_its_own_claim():
    outcome = evaluate(training_run(weights(0), weights(1), entry={"expect": 0.9}))
    assert outcome.scores == {"step-2": 1} and "BLOCKED by smoke (step-1" in outcome.said


def test_gates_that_run_out_of_time_say_what_is_open_and_run_again_with_more():
    campaign = training_run(weights(0.9, sign=-1))
    hurried = evaluate(campaign | {"gates": {"budget": 1e-9}})
    assert hurried.status == 0 and "left open whether its contract is the one" in hurried.said
    assert evaluate(campaign | {"gates": {"budget": 1e-9}}).jobs == []
    assert "BLOCKED by contract" in evaluate(campaign).said


@pytest.mark.parametrize(
    ("suffix", "save"),
    [
        (".npz", lambda path, arrays: np.savez(path, **arrays)),
        (".pkl", lambda path, arrays: path.write_bytes(pickle.dumps(arrays))),
        (".safetensors", lambda path, arrays: path.write_bytes(header(arrays))),
    ],
)
def test_a_layout_shows_a_missing_or_renamed_array_and_not_other_numbers(suffix, save):
    def layout(name, *keys):
        save(path := Path(name + suffix), {key: np.random.default_rng().random(3) for key in keys})
        return Layout.of(path)

    usual = layout("step-9", "layers.0.weight", "layers.1.weight")
    assert usual.is_like(layout("step-10", "layers.0.weight", "layers.1.weight"))
    assert not usual.is_like(layout("step-11", "layers.0.weight"))
    assert not usual.is_like(layout("step-12", "module.layers.0.weight", "module.layers.1.weight"))


def header(arrays):
    text = json.dumps({key: {"shape": [3]} for key in arrays}).encode()
    return len(text).to_bytes(8, "little") + text + b"".join(a.tobytes() for a in arrays.values())


@pytest.mark.slow
@pytest.mark.parametrize("watching", [True, False])
def test_actions_as_small_as_metres_block_only_once_training_is_over(watching):
    write({"run/1.pt": 0.05})
    write_policy("""
    class Small(Rated):
        def act(self, observation):
            way = (observation["goal"] - observation["hand"]) / 0.05
            return np.array([*np.clip(self.rate * way, -1, 1), 1.0])
    def load(weights): return Small(weights.read_text())
    """)
    outcome = evaluate(toy({"a": {"weights": "run/*.pt"}}), watching=watching)
    found = outcome.results.gates.query("message.str.contains('metres and radians')")
    assert list(found["verdict"]) == ["warn" if watching else "fail"]
