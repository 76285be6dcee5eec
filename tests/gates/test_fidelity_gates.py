"""The three fidelity gates on the real simulator: each blocks real faults and passes health."""

import shutil

import h5py
import numpy as np
import pytest
from campaigns import SHIPPED_DEMONSTRATIONS, lift, new_run

from sweepgate.base.files import locate
from sweepgate.benchmarks._mujoco.stack import import_robosuite
from sweepgate.gates import FIDELITY_GATES
from sweepgate.gates.running import run_gates

import_robosuite()  # once, not in each gate's process
THREE = FIDELITY_GATES[:3]
SCRIPTED = {"source": "scripted", "episodes": 2}


def gate(folder, name, **campaign):
    return run_gates(new_run(folder, lift(**campaign)), [name])


def faulty(fault):
    return {"name": "faulty_benchmarks:load", "options": {"fault": fault}}


def defect(findings):
    finding = next(finding for finding in findings if finding.blocks)
    assert finding.kind == "defect", finding.message
    return finding


def edited_demonstrations(folder, edit):
    path = shutil.copy(locate(SHIPPED_DEMONSTRATIONS, ""), folder / "edited.hdf5")
    with h5py.File(path, "r+") as file:
        for episode in file["data"].values():
            episode["actions"][...] = edit(episode["actions"][...])
    return str(path)


def exported(folder, cut):
    """The shipped demonstrations as a training pipeline would store them: renamed, in float32."""
    with (
        h5py.File(locate(SHIPPED_DEMONSTRATIONS, "")) as source,
        h5py.File(folder / "export.hdf5", "w") as export,
    ):
        windows = [w for episode in source["data"].values() for w in cut(episode["actions"][...])]
        for number, window in enumerate(windows):
            export[f"data/window_{number}/actions"] = window.astype(np.float32)
    path = str(folder / "export.hdf5")
    return {"source": SHIPPED_DEMONSTRATIONS, "export": {"path": path}, "episodes": 2}


def test_scripted_teachers_pass_on_every_task(tmp_path):
    suites = ["Lift", "Stack", "Door"]
    teacher = {"source": "scripted", "episodes": 1, "export": {"horizon": "full"}}
    run = new_run(tmp_path, lift(benchmark={"suites": suites}, teacher=teacher))
    findings = run_gates(run, THREE)
    assert {finding.verdict for finding in findings} == {"pass"}
    assert {(f.gate, f.task) for f in findings if f.task} == {
        (gate, task) for gate in THREE for task in suites
    }


@pytest.mark.full
def test_shipped_demonstrations_pass_and_depend_on_their_start(tmp_path):
    teacher = {"source": SHIPPED_DEMONSTRATIONS, "export": {"horizon": "full"}}
    # A policy's step limit must not cut the teacher short.
    run = new_run(tmp_path, lift(benchmark={"max_steps": 10}, teacher=teacher))
    export, replay, *_, starts, resumed = findings = run_gates(run, THREE)
    assert {finding.verdict for finding in findings} == {"pass"}
    assert [e["length"] for e in export.evidence["episodes"]] == [482, 510, 392]
    assert all(100 < e["onset"] <= e["completion"] for e in export.evidence["episodes"])
    assert replay.evidence["successes"] == replay.evidence["successes_bare"] == 3
    assert starts.evidence["successes_exact"] == 3
    assert resumed.evidence["resumed_gap"] < 1e-6


def test_a_gate_with_nothing_to_check_is_skipped(tmp_path):
    export, replay, *resets = run_gates(new_run(tmp_path, lift()), THREE)
    assert (export.verdict, replay.verdict) == ("skipped", "skipped")
    assert "no teacher" in replay.message
    assert [finding.verdict for finding in resets] == ["pass", "pass", "skipped"]
    [undeclared] = gate(tmp_path, "export_horizon", teacher=SCRIPTED)
    assert undeclared.verdict == "skipped" and "teacher.export" in undeclared.message


def test_a_declared_horizon_that_ends_before_the_effect_is_a_defect(tmp_path):
    teacher = {**SCRIPTED, "export": {"horizon": 8}}
    finding = defect(gate(tmp_path, "export_horizon", teacher=teacher))
    assert "0/2 as exported and 2/2 at full length" in finding.message
    assert all(e["kept"] == 8 < e["onset"] for e in finding.evidence["episodes"])


def test_exported_data_that_is_cut_short_is_a_defect(tmp_path):
    teacher = exported(tmp_path, lambda actions: [actions[:100]])
    finding = defect(gate(tmp_path, "export_horizon", teacher=teacher))
    assert [e["kept"] for e in finding.evidence["episodes"]] == [100, 100]


def test_short_windows_that_cover_the_episodes_are_healthy(tmp_path):
    teacher = exported(tmp_path, lambda a: [a[t : t + 8] for t in range(0, len(a), 8)])
    [finding] = gate(tmp_path, "export_horizon", teacher=teacher)
    assert finding.verdict == "pass"
    assert finding.evidence["kept_fraction"] == 1


@pytest.mark.slow
def test_a_flipped_gripper_in_the_data_is_named(tmp_path):
    source = edited_demonstrations(tmp_path, lambda actions: actions * [1, 1, 1, 1, 1, 1, -1])
    finding = defect(gate(tmp_path, "teacher_replay", teacher={"source": source}))
    assert "the gripper sign is flipped" in finding.message
    assert "restores 3/3" in finding.message


@pytest.mark.full
def test_a_wrong_action_scale_in_the_data_is_named(tmp_path):
    source = edited_demonstrations(tmp_path, lambda a: a * [*[0.05] * 3, *[0.5] * 3, 1])
    finding = defect(gate(tmp_path, "teacher_replay", teacher={"source": source, "episodes": 2}))
    assert "metres and radians" in finding.message


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("halved_actions", "states part from the bare"),
        pytest.param("blind_oracle", "success check", marks=pytest.mark.full),
    ],
)
def test_a_path_that_does_worse_than_the_bare_simulator_is_a_defect(tmp_path, fault, words):
    teacher = (
        SCRIPTED if fault == "halved_actions" else {"source": SHIPPED_DEMONSTRATIONS, "episodes": 2}
    )
    findings = gate(tmp_path, "teacher_replay", benchmark=faulty(fault), teacher=teacher)
    assert words in defect(findings).message


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("start_overwritten", "restoring a snapshot lands"),
        ("starts_repeat", "4 official conditions give 1 robot and 1 scene"),
        ("gripper_survives_reset", "gives other bits than in a new simulator"),
    ],
)
def test_a_wrong_reset_is_a_defect(tmp_path, fault, words):
    assert words in defect(gate(tmp_path, "reset_fidelity", benchmark=faulty(fault))).message


def test_a_file_that_is_no_export_blocks_with_its_cause(tmp_path):
    (tmp_path / "export.hdf5").write_text("not HDF5")
    teacher = {**SCRIPTED, "episodes": 1, "export": {"path": str(tmp_path / "export.hdf5")}}
    [finding] = gate(tmp_path, "export_horizon", teacher=teacher)
    assert finding.blocks and "export.hdf5 should be HDF5" in finding.message
