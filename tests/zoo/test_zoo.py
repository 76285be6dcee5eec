"""One fault of each kind and one for each control, at its gate. `perf/fault_zoo.py` runs all."""

import pytest
from campaigns import new_run
from zoo.examine import Examined
from zoo.faults import FAULTS

from sweepgate.gates import FIDELITY_GATES
from sweepgate.gates.running import run_gates

pytestmark = pytest.mark.slow

# The last gate is the one that must block.
GATES = {
    "absolute-read-as-relative": ["actions"],
    "actions-in-metres": ["contract"],
    "restored-replay-diverges": ["reset_fidelity"],
    "physics-version-drift": ["teacher_replay"],
    "stale-first-frame": ["frames"],
    "state-frame-mismatch": ["teacher_replay"],
    "memory-survives-reset": ["responses"],
    "observation-action-off-by-one": ["dataset"],
    "executed-chunk-length-wrong": ["contract"],
    "oracle-too-lenient": ["tasks"],
    "task-starts-solved": ["tasks"],
    "weights-partly-loaded": ["weights"],
    "weights-ignored": ["weights"],
    "instruction-from-file-name": ["tasks"],
    "action-blocks-permuted": ["teacher_replay"],
    "quaternion-order-both-ways": ["contract"],
    "statistics-not-found": ["contract"],
    "other-home-pose": ["training_data"],
    "other-scene": ["training_data"],
    "one-instruction-a-batch": ["batching"],
    "step-limit-too-short": ["step_limit"],
}
LONG = ["action-blocks-permuted", "statistics-not-found"]  # their gates have other cases
TWINS = [
    "absolute-read-as-relative",
    "physics-version-drift",
    "memory-survives-reset",
    "weights-ignored",
    "other-scene",
]


def at_its_gate(folder, name, faulty):
    run, gates = new_run(folder, FAULTS[name].make(folder, faulty)), GATES[name]
    return Examined(run_gates(run, gates, None if gates[0] in FIDELITY_GATES else "ours"))


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.thorough] * (name in LONG)) for name in GATES]
)
def test_a_fault_is_blocked_and_named(tmp_path, name):
    examined = at_its_gate(tmp_path, name, faulty=True)
    assert GATES[name][-1] in examined.blocked_by, examined.alarms
    assert examined.names(FAULTS[name].cause), examined.alarms


@pytest.mark.parametrize("name", TWINS)
def test_its_twin_passes(tmp_path, name):
    examined = at_its_gate(tmp_path, name, faulty=False)
    assert {finding.verdict for finding in examined.findings} == {"pass"}, examined.findings
