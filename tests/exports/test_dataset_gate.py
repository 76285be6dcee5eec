"""The gate `dataset` on the real simulator: each control blocks its fault and passes health."""

import json
import re
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from campaigns import SHIPPED_DEMONSTRATIONS, lift, new_run
from recordings import takes, write_hdf5
from zoo import data_faults

from sweepgate.base.files import locate
from sweepgate.gates import dataset, teacher_replay, verdicts
from sweepgate.gates.context import Context
from sweepgate.gates.running import findings_of

pytestmark = pytest.mark.slow

SAMPLES = Path(__file__).parent / "samples"
BGR = {"images": {"image": {"camera": "agentview", "channels": "bgr"}}}


def findings(folder, campaign, gate=dataset):
    with closing(Context(new_run(folder, campaign))) as context:
        found = list(findings_of(gate.GATE, context))
        draws = any(finding.waits for finding in found)
        return found + list(gate.check_drawing(context) if draws else ())


def alarms(folder, campaign):
    found = findings(folder, campaign)
    return [f"{f.verdict}: {f.message}" for f in found if f.verdict in ("warn", "fail")]


def exported(path, cameras=(), episodes=1, **campaign):
    teacher = {"source": "scripted", "episodes": episodes, "export": {"path": str(path)}}
    return lift(benchmark={"cameras": list(cameras)}, teacher=teacher, **campaign)


def from_other_starts(folder, actions=np.copy, obs=np.copy):
    """Neither the teacher nor the file has the simulator states of these episodes."""
    episodes = [
        replace(take, actions=actions(take.actions), obs={k: obs(v) for k, v in take.obs.items()})
        for take in takes()[1:]
    ]
    return exported(write_hdf5(folder / "export.hdf5", episodes, simulator_states=False))


def with_frames(folder, edit):
    path = shutil.copy(SAMPLES / "robomimic.hdf5", folder)
    with h5py.File(path, "r+") as file:
        for demo in file["data"].values():
            demo["obs/agentview_image"][...] = edit(demo["obs/agentview_image"][...])
    return path


def test_demonstrations_without_their_last_steps_are_a_defect(tmp_path):
    [alarm] = alarms(tmp_path, data_faults.demonstration_truncated(tmp_path))
    assert re.match("fail: 3/3 episodes end with their task undone.* within 2 .*cut short", alarm)


def test_a_task_of_the_teacher_that_the_export_lacks_is_a_defect(tmp_path):
    campaign = exported(SAMPLES / "rlds")
    campaign["benchmark"]["suites"] = ["Lift", "Stack"]
    [alarm] = alarms(tmp_path, campaign)
    assert alarm.startswith("fail: the export has no episode of Stack")


def test_episodes_that_end_on_their_completing_step_are_whole(tmp_path):
    assert alarms(tmp_path, data_faults.demonstration_truncated_twin(tmp_path)) == []


def test_a_format_without_states_gets_the_other_checks_and_a_message(tmp_path):
    found = findings(tmp_path, exported(SAMPLES / "lerobot-v3.0", ["agentview"]))
    said = {
        verdict: " ".join(f.message for f in found if f.verdict == verdict)
        for verdict in ("pass", "skipped")
    }
    assert {finding.verdict for finding in found} == set(said)
    for words in ("every task", "agree in length", "20 Hz", "in step", "colours are in our order"):
        assert words in said["pass"]
    assert "keeps no simulator states" in said["skipped"]


def test_such_a_format_may_be_the_only_data(tmp_path):
    campaign = lift(teacher={"source": str(SAMPLES / "lerobot-v2.1")})
    [replayed] = findings(tmp_path / "a", campaign, teacher_replay)
    assert replayed.verdict == "skipped" and "LeRobot keeps no simulator states" in replayed.message
    assert any("in step" in finding.message for finding in findings(tmp_path / "b", campaign))


def test_a_wrong_label_is_told_from_the_motion_alone(tmp_path):
    info = shutil.copytree(SAMPLES / "lerobot-v2.1", tmp_path / "set") / "meta/info.json"
    info.write_text(json.dumps(json.loads(info.read_text()) | {"fps": 10}))
    [alarm] = alarms(tmp_path, exported(tmp_path / "set"))
    assert re.match("fail: the data states 10 Hz.*move the arm it was recorded at 20 Hz", alarm)


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({}, None),
        ({"obs": lambda o: np.roll(o[:-1], -1, axis=0)}, "fail: .* 1 step ahead of the actions"),
        ({"obs": lambda o: np.roll(o, 2, axis=0)}, "fail: .* 2 steps behind the actions"),
        ({"obs": lambda o: o[:-3]}, "fail: .* steps of obs/.* cut short"),
        ({"obs": lambda o: o[:1], "actions": lambda a: a[:8]}, None),
        ({"obs": lambda o: o[::2], "actions": lambda a: a[::2]}, "fail: .* control rate of 10 Hz"),
        ({"actions": lambda a: a * [*[0.5] * 6, 1]}, "warn: .* rescaled"),
    ],
    ids=["healthy", "ahead", "behind", "short", "chunks", "every-other-step", "rescaled"],
)
def test_data_from_unknown_starts(tmp_path, edits, expected):
    found = alarms(tmp_path, from_other_starts(tmp_path, **edits))
    assert [bool(re.match(expected, alarm)) for alarm in found] == [True] * bool(expected), found


@pytest.mark.parametrize("shift", [0, 1])
def test_teleoperated_motion_shows_its_lag(tmp_path, shift):
    with (
        h5py.File(locate(SHIPPED_DEMONSTRATIONS, "")) as source,
        h5py.File(tmp_path / "Lift.hdf5", "w") as export,
    ):
        export["data/demo/actions"] = source["data/demo_1/actions"][:150]
        export["data/demo/states"] = source["data/demo_1/states"][shift : 150 + shift]
    found = alarms(tmp_path, exported(tmp_path / "Lift.hdf5"))
    assert ["1 step ahead" in alarm for alarm in found] == [True] * shift


def test_frames_alone_may_be_late_and_in_another_order(tmp_path):
    path = with_frames(tmp_path, lambda frames: np.roll(frames, -1, axis=0)[:, :, ::-1, ::-1])
    colours, lag = alarms(tmp_path, exported(path, ["agentview"]))
    assert colours.startswith("fail: red and blue are exchanged in obs/agentview_image")
    assert lag.startswith("fail: obs/agentview_image: the observations are 1 step ahead")


def test_a_contract_may_declare_the_order_of_the_data(tmp_path):
    path = with_frames(tmp_path, lambda frames: frames[..., ::-1])
    declared, native = (
        exported(
            path, ["agentview"], checkpoints={"a": {"policy": "scripted", "contract": contract}}
        )
        for contract in (BGR, None)
    )
    assert alarms(tmp_path, declared) == []
    runs = [new_run(tmp_path, campaign) for campaign in (declared, native)]
    assert len({verdicts.campaign_path(run, dataset.DRAWING) for run in runs}) == 2
