"""A gate that never ran has not passed, and has established nothing."""

from toy_campaigns import RATED, evaluate, toy, write, write_policy

from sweepgate.gates.registry import OF_A_CHECKPOINT

INVERTED = """
class Inverted(Rated):
    def act(self, observation): return super().act(observation) * [1, 1, 1, -1]
def load(weights): return Inverted(1)
"""


def verdicts(outcome):
    rows = outcome.results.gates.query("checkpoint == 'a'")
    return {gate: set(own.verdict) for gate, own in rows.groupby("gate")}


def test_a_waiver_lets_the_later_gates_run():
    write_policy(INVERTED)
    campaign = toy({"a": {"expect": 0.9}}, teacher={"source": "scripted"})
    blocked = evaluate(campaign)
    assert "BLOCKED by contract" in blocked.said and verdicts(blocked)["smoke"] == {"skipped"}
    waived = evaluate(campaign | {"gates": {"waive": {"contract": "I know better"}}})
    assert (waived.status, waived.scores) == (1, {})
    assert "BLOCKED by smoke" in waived.said
    both = evaluate(campaign | {"gates": {"waive": {"contract": "so", "smoke": "so"}}})
    assert (both.status, both.scores) == (0, {"a": 0.1})  # it closes in passing at one start
    assert set(verdicts(both)) == {gate.name for gate in OF_A_CHECKPOINT}
    assert not both.results.gates.message.str.contains("not run").any()
    assert "gate contract waived; gate smoke waived" in both.figures["a"].notes


def test_the_fast_path_is_taken_only_once_its_gate_has_shown_it(monkeypatch):
    def fast(outcome):
        return [node["fast"] for node in outcome.results.manifest["hardware"]]

    write({"policy.py": RATED + "def load(weights): return Rated(1)"})
    assert fast(evaluate()) == [True]
    monkeypatch.setattr("sweepgate.gates.fast_path.measure", lambda *_: 1 / 0)
    crashed = evaluate(
        toy({"a": {"waive": {"fast_path": "it crashes"}}}, benchmark={"max_steps": 9})
    )
    assert fast(crashed) == [False]
