"""The fidelity gates on real robosuite, with its scripted teachers and its recorded episodes."""

import shutil

import h5py
import numpy as np
import pytest
from campaigns import SHIPPED_DEMONSTRATIONS, lift, new_run

from sweepgate.base.files import locate
from sweepgate.gates import FIDELITY_GATES
from sweepgate.gates.running import run_gates

pytestmark = pytest.mark.slow
THREE = FIDELITY_GATES[:3]


def gate(folder, name, **campaign):
    return run_gates(new_run(folder, lift(**campaign)), [name])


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


def test_exported_data_that_is_cut_short_is_a_defect(tmp_path):
    teacher = exported(tmp_path, lambda actions: [actions[:100]])
    finding = defect(gate(tmp_path, "export_horizon", teacher=teacher))
    assert [e["kept"] for e in finding.evidence["episodes"]] == [100, 100]


def test_short_windows_that_cover_the_episodes_are_healthy(tmp_path):
    teacher = exported(tmp_path, lambda a: [a[t : t + 8] for t in range(0, len(a), 8)])
    [finding] = gate(tmp_path, "export_horizon", teacher=teacher)
    assert finding.verdict == "pass"
    assert finding.evidence["kept_fraction"] == 1


def test_a_flipped_gripper_in_the_data_is_named(tmp_path):
    source = edited_demonstrations(tmp_path, lambda actions: actions * [1, 1, 1, 1, 1, 1, -1])
    finding = defect(gate(tmp_path, "teacher_replay", teacher={"source": source}))
    assert "the gripper sign is flipped" in finding.message
    assert "restores 3/3" in finding.message


def test_a_wrong_action_scale_in_the_data_is_named(tmp_path):
    source = edited_demonstrations(tmp_path, lambda a: a * [*[0.05] * 3, *[0.5] * 3, 1])
    finding = defect(gate(tmp_path, "teacher_replay", teacher={"source": source, "episodes": 2}))
    assert "metres and radians" in finding.message
