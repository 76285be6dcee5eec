"""Reading and replaying the demonstrations that robosuite ships, and spoilt copies of them."""

import json
import shutil
from contextlib import closing
from dataclasses import replace

import h5py
import numpy as np
import pytest

from sweepgate.base.errors import SweepgateError
from sweepgate.contracts.native import View


@pytest.fixture
def copy(shipped, tmp_path):
    return shutil.copyfile(shipped / "lift/demo.hdf5", tmp_path / "demo.hdf5")


def settings(**changes):
    def edit(data):
        data.attrs["env_info"] = json.dumps(json.loads(data.attrs["env_info"]) | changes)

    return edit


def table(key, change):
    def edit(data):
        values = data["demo_1"].pop(key)[()]
        if change:
            data["demo_1"][key] = change(values)

    return edit


@pytest.mark.parametrize("index", range(3))
@pytest.mark.slow
def test_a_shipped_demonstration_replays_as_on_the_bare_simulator(robosuite, shipped, index):
    benchmark = robosuite()
    demonstration = list(benchmark.demonstrations(shipped / "lift/demo.hdf5"))[index]
    with closing(benchmark.simulator(View())) as simulator:
        simulator.restore(demonstration.start)
        states, solved = [simulator.state().flat], []
        for action in demonstration.actions:
            simulator.step(action)
            states.append(simulator.state().flat)
            solved.append(simulator.succeeded())
    bare = benchmark.replay_bare(demonstration)
    assert bare.completion == solved.index(True) + 1
    assert np.array_equal(bare.states, states)
    assert np.array_equal(states[0], demonstration.states[0])
    assert np.abs(states[:-1] - demonstration.states)[:, :7].max() < 1e-3


def test_robomimics_layout_reads_alike_with_its_first_frames(robosuite, copy):
    original = list(robosuite().demonstrations(copy))
    frames = np.arange(2 * 4 * 4 * 3, dtype=np.uint8).reshape(2, 4, 4, 3)
    with h5py.File(copy, "a") as file:
        data = file["data"]
        stored = json.loads(data.attrs.pop("env_info"))
        data.attrs["env_args"] = json.dumps(
            {"env_name": stored.pop("env_name"), "type": 1, "env_kwargs": stored}
        )
        del data.attrs["env"]
        data.move("demo_1", "demo_10")
        data["demo_2/obs/agentview_image"] = frames
        data["demo_2/obs/object"] = np.zeros((2, 10))
    read = list(robosuite().demonstrations(copy))
    assert [demonstration.name for demonstration in read] == ["demo_2", "demo_3", "demo_10"]
    assert np.array_equal(read[2].actions, original[0].actions)
    assert list(read[0].frames) == ["agentview"]
    assert np.array_equal(read[0].frames["agentview"], frames[0])


def test_a_folder_is_read_task_by_task_in_turn(robosuite, copy):
    with h5py.File(shutil.copyfile(copy, copy.with_name("stack.HDF5")), "a") as file:
        settings(env_name="Stack")(file["data"])
    both = robosuite(suites=["Lift", "Stack"]).demonstrations(copy.parent)
    assert [demonstration.suite for demonstration in both] == ["Lift", "Stack"] * 3
    assert len(list(robosuite().demonstrations(copy.parent))) == 3


def test_a_recording_of_door_keeps_the_pose_that_lives_in_its_model(robosuite, copy):
    benchmark = robosuite(suites=["Door"])
    with closing(benchmark.simulator(View())) as simulator:
        simulator.reset(benchmark.sequences()[0])
        expected = simulator.state().flat
        with h5py.File(copy, "a") as file:
            settings(env_name="Door")(file["data"])
            table("states", lambda _: [simulator.snapshot()["state"]])(file["data"])
            table("actions", lambda actions: actions[:1])(file["data"])
            file["data/demo_1"].attrs["model_file"] = simulator.env.sim.model.get_xml()
        demonstration = next(benchmark.demonstrations(copy))
        simulator.restore(demonstration.start)
        assert simulator.state().flat == pytest.approx(demonstration.states[0], abs=1e-12)
        assert demonstration.states[0] == pytest.approx(expected, abs=1e-5)  # XML has 6 digits


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (settings(robots="Sawyer"), "robots = .*Sawyer"),
        (settings(robots=["Panda", "Panda"]), "one Panda"),
        (settings(control_freq=10), "control_freq = 10"),
        (settings(controller_configs={"type": "JOINT_POSITION"}), "type = JOINT_POSITION"),
        (settings(controller_configs={"control_delta": False}), "control_delta = False"),
        (settings(env_name="Stack"), "of Stack, and the campaign runs Lift: add it"),
        (settings(env_name="Juggle"), "'Juggle' is no suite"),
        (lambda data: data.attrs.pop("env_info"), "no readable 'env_info'"),
        (lambda data: data.clear(), "holds no demonstration"),
        (lambda data: data.file.move("data", "episodes"), "no group 'data'"),
        (lambda data: data["demo_1"].attrs.pop("model_file"), "demo_1 .* 'model_file'"),
        (table("states", None), "no table of numbers named 'states'"),
        (table("actions", lambda actions: actions[:8]), "482 states for 8 actions"),
        (table("actions", lambda actions: actions[:, :4]), "actions of 4 numbers"),
        (table("actions", lambda actions: actions * np.nan), "NaN"),
    ],
)
def test_a_wrong_file_is_refused_with_the_reason(robosuite, copy, edit, message):
    with h5py.File(copy, "a") as file:
        edit(file["data"])
    with pytest.raises(SweepgateError, match=message):
        list(robosuite().demonstrations(copy))


def test_a_truncated_or_missing_file_is_refused(robosuite, copy):
    copy.write_bytes(copy.read_bytes()[:100_000])
    with pytest.raises(SweepgateError, match="cut short"):
        list(robosuite().demonstrations(copy))
    copy.unlink()
    with pytest.raises(SweepgateError, match="does not exist"):
        list(robosuite().demonstrations(copy))
    with pytest.raises(SweepgateError, match=r"no \.hdf5 file"):
        list(robosuite().demonstrations(copy.parent))


def test_a_model_with_missing_meshes_is_refused(robosuite, copy):
    demonstration = next(robosuite().demonstrations(copy))
    xml = np.array(str(demonstration.start["xml"]).replace("link0.stl", "absent.stl"))
    with pytest.raises(SweepgateError, match="model does not load"):
        robosuite().replay_bare(replace(demonstration, start={**demonstration.start, "xml": xml}))
