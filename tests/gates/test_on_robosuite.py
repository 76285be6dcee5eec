"""One real case for every gate: the demo's best checkpoint passes them on robosuite."""

import pytest
from campaigns import lift, new_run, pass_gates

from sweepgate.gates import registry, verdicts

pytestmark = pytest.mark.slow

DEMO = "package://sweepgate/demo"


def test_a_healthy_campaign_passes_every_gate_that_applies(tmp_path):
    (tmp_path / "anchor.csv").write_text("task,successes,episodes\nLift,50,50\n")
    checkpoint = {
        "policy": f"{DEMO}/policy.py:load",
        "weights": f"{DEMO}/weights/step-6000.npz",
        "anchor": str(tmp_path / "anchor.csv"),
    }
    campaign = lift(
        benchmark={"cameras": ["agentview"], "max_steps": 40, "sequences": 20},
        teacher={"source": "scripted", "episodes": 1, "export": {"horizon": "full"}},
        checkpoints={"a": checkpoint},
        diagnostics=["lighting"],
        sweep={"cores": 2},
    )
    run = new_run(tmp_path, campaign)
    pass_gates(run)
    findings = verdicts.findings_so_far(run)
    assert [f.message for f in findings if f.verdict in ("warn", "fail")] == []
    passed = {finding.gate for finding in findings if finding.verdict == "pass"}
    # These are in tests/exports, tests/zoo, tests/sweep and test_perturbations.py.
    assert set(registry.NAMES) - passed == {"dataset", "training_data", "breaker", "perturbations"}
