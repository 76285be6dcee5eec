"""The fidelity gates on the numpy benchmark: each blocks faults and passes health."""

import pytest
from campaigns import new_run
from toy_campaigns import faulty, toy

from sweepgate.gates import FIDELITY_GATES
from sweepgate.gates.running import run_gates

SCRIPTED = {"source": "scripted", "episodes": 2}


def gates(folder, *names, **campaign):
    return run_gates(new_run(folder, toy({"a": {"policy": "scripted"}}, **campaign)), names)


def defect(findings):
    finding = next(finding for finding in findings if finding.blocks)
    assert finding.kind == "defect", finding.message
    return finding


def test_a_healthy_benchmark_passes_on_every_task(tmp_path):
    suites, teacher = ["reach", "touch"], {**SCRIPTED, "export": {"horizon": "full"}}
    findings = gates(tmp_path, *FIDELITY_GATES[:4], benchmark={"suites": suites}, teacher=teacher)
    assert {finding.verdict for finding in findings} == {"pass"}
    assert {(f.gate, f.task) for f in findings if f.task} == {
        (gate, task) for gate in FIDELITY_GATES[:4] for task in suites
    }


def test_a_gate_with_nothing_to_check_is_skipped(tmp_path):
    export, replay, *resets = gates(tmp_path, *FIDELITY_GATES[:3])
    assert (export.verdict, replay.verdict) == ("skipped", "skipped")
    assert "no teacher" in replay.message
    assert [finding.verdict for finding in resets] == ["pass", "pass", "skipped"]

    [undeclared] = gates(tmp_path, "export_horizon", teacher=SCRIPTED)
    assert undeclared.verdict == "skipped" and "teacher.export" in undeclared.message


def test_a_declared_horizon_that_ends_before_the_effect_is_a_defect(tmp_path):
    teacher = {**SCRIPTED, "export": {"horizon": 1}}
    finding = defect(gates(tmp_path, "export_horizon", teacher=teacher))
    assert "0/2 as exported and 2/2 at full length" in finding.message
    assert all(e["kept"] == 1 < e["onset"] for e in finding.evidence["episodes"])


def test_a_file_that_is_no_export_blocks_with_its_cause(tmp_path):
    (tmp_path / "export.hdf5").write_text("not HDF5")
    teacher = {**SCRIPTED, "export": {"path": str(tmp_path / "export.hdf5")}}
    [finding] = gates(tmp_path, "export_horizon", teacher=teacher)
    assert finding.blocks and "export.hdf5 should be HDF5" in finding.message


@pytest.mark.parametrize(
    ("gate", "fault", "words"),
    [
        ("teacher_replay", "halved_actions", "states part from the stock"),
        ("teacher_replay", "blind_oracle", "success check"),
        ("reset_fidelity", "start_overwritten", "restoring a snapshot lands"),
        ("reset_fidelity", "starts_repeat", "10 official conditions give 1 robot and 1 scene"),
        ("reset_fidelity", "start_follows_resets", "episodes repeat one another"),
        ("reset_fidelity", "noise_of_its_own", "and in a new simulator too"),
    ],
)
def test_a_faulty_adapter_is_a_defect(tmp_path, gate, fault, words):
    assert words in defect(gates(tmp_path, gate, benchmark=faulty(fault), teacher=SCRIPTED)).message


def test_a_leak_that_a_new_simulator_cures_blocks_nothing(tmp_path):
    benchmark = faulty("gripper_survives_reset")
    leak, *others = gates(tmp_path, "reset_fidelity", benchmark=benchmark)
    assert (leak.verdict, leak.clearance.isolate) == ("warn", True)
    assert not any(finding.blocks for finding in others)
