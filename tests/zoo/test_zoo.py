"""One fault of each kind, and one for each control. `perf/fault_zoo.py` runs them all."""

import pytest
from zoo.examine import examine
from zoo.faults import FAULTS

pytestmark = pytest.mark.slow

BLOCKED_BY = {
    "absolute-read-as-relative": "actions",
    "actions-in-metres": "contract",
    "restored-replay-diverges": "reset_fidelity",
    "physics-version-drift": "teacher_replay",
    "stale-first-frame": "frames",
    "state-frame-mismatch": "teacher_replay",
    "memory-survives-reset": "responses",
    "observation-action-off-by-one": "dataset",
    "executed-chunk-length-wrong": "actions",
    "oracle-too-lenient": "tasks",
    "task-starts-solved": "tasks",
    "weights-partly-loaded": "weights",
    "weights-ignored": "weights",
    "instruction-from-file-name": "tasks",
}
TWINS = [
    "absolute-read-as-relative",
    "physics-version-drift",
    "memory-survives-reset",
    "weights-ignored",
]


@pytest.mark.parametrize("name", BLOCKED_BY)
def test_a_fault_is_blocked_and_named(tmp_path, name):
    examined = examine(tmp_path, FAULTS[name].make(tmp_path, True))
    assert BLOCKED_BY[name] in examined.blocked_by, examined.alarms
    assert examined.names(FAULTS[name].cause), examined.alarms


@pytest.mark.parametrize("name", TWINS)
def test_its_twin_passes(tmp_path, name):
    examined = examine(tmp_path, FAULTS[name].make(tmp_path, False))
    assert not examined.blocked_by, examined.alarms
    assert not examined.names(FAULTS[name].cause), examined.alarms
