"""Each gate has its own key and revision, and leaves the next one a runner as it found it."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from campaigns import findings, new_run
from toy_campaigns import TOY, evaluate, toy, write, write_policy

from sweepgate.contracts.native import View
from sweepgate.gates import FIDELITY_GATES, actions, fast_path, registry, running, smoke
from sweepgate.gates.context import Context

FILMED = {"name": f"{TOY}:Filmed"}


@pytest.fixture
def ran(monkeypatch):
    """Runs a campaign of two checkpoints, and gives the gates that were really run."""
    write_policy()
    write({"a.txt": 1, "b.txt": 0.9})
    original, log = running.findings_of, Path("ran").absolute()

    def noted(gate, context, *more):
        with log.open("a") as stream:
            print(gate.name, context.name or "", file=stream)
        return original(gate, context, *more)

    monkeypatch.setattr(running, "findings_of", noted)

    def run(more=None, **keys):
        log.write_text("")
        checkpoints = {name: {"weights": f"{name}.txt", **(more or {})} for name in "ab"}
        outcome = evaluate(toy(checkpoints, benchmark=FILMED, **keys))
        assert outcome.status == 0
        return {line.strip() for line in log.read_text().splitlines()}, outcome

    return run


def revise(monkeypatch, name):
    revised = replace(registry.BY_ID[name], revision=99)
    for group in "FIDELITY", "OF_A_CHECKPOINT":
        gates = tuple(revised if gate.id == name else gate for gate in getattr(registry, group))
        monkeypatch.setattr(registry, group, gates)
    monkeypatch.setitem(registry.BY_ID, name, revised)


def test_a_mended_gate_or_a_changed_setting_reruns_only_the_gates_concerned(ran, monkeypatch):
    first, before = ran()
    assert {"frames b", "fast_path b", "smoke b"} <= first and not {
        "frames a",
        "contract a",
    } & first
    for name, expected in ("responses", {"responses b"}), ("tasks", {"tasks"}):
        revise(monkeypatch, name)
        again, outcome = ran()
        assert again == expected and not any(job.startswith("shard") for job in outcome.jobs)
        assert list(outcome.results.gates["message"]) == list(before.results.gates["message"])
    again, outcome = ran({"expect": 0.8})  # each is held to its claim, on its series' findings
    smoked = outcome.results.gates.query("gate == 'smoke'")["message"]
    assert not again and list(smoked.str.contains("expected rate of 80%")) == [True, True]


def test_the_workflows_rules_are_the_registrys_fidelity_gates():
    assert tuple(gate.name for gate in registry.FIDELITY) == FIDELITY_GATES


def test_a_gate_finds_the_same_whichever_ran_before_it(project):
    write_policy("def load(weights): return Rated(0.5)")
    run = new_run(project, toy({"a": {"expect": 0.6}}, benchmark=FILMED, teacher={}))
    seen = []
    for earlier in [], [smoke.GATE, fast_path.GATE]:
        with closing(Context(run, "a")) as context:
            for gate in earlier:
                findings(gate, context)
            seen.append(findings(actions.GATE, context))
            assert (context.runner.fast, context.runner.view) == (True, View({"top": 32}, None))
    assert seen[0] == seen[1]
