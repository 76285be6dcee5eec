import json
import re
import shutil
from contextlib import closing
from pathlib import Path

import h5py
import numpy as np
import pytest

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks._mujoco.stack import import_robosuite, seeded
from sweepgate.benchmarks.libero import demonstrations, package, tasks
from sweepgate.rollout.replay import replay
from sweepgate.rollout.runner import Runner

pytestmark = pytest.mark.slow

SKIPPED = 5  # the steps that create_dataset.py drops
CENTER, COOKIES = 2, 3


@pytest.fixture(scope="module")
def recorded(spatial, assets, tmp_path_factory):
    """The teacher's episode, twice, as create_dataset.py saved it elsewhere on robosuite 1.4.0."""
    task, teacher, robosuite = spatial.tasks[CENTER], spatial.teacher(), import_robosuite()
    settings = {"has_offscreen_renderer": False, "use_camera_obs": False, "hard_reset": False}
    with seeded(3), closing(package.stock_env(task.bddl, assets, **settings)) as env:
        observation, done, states, actions = env.reset(), False, [], []
        xml = env.sim.model.get_xml()
        while not done:
            states.append(env.sim.get_state().flatten())
            actions.append(teacher.act(observation))
            observation, _, done, _ = env.step(actions[-1])
        for _ in range(5):
            states.append(env.sim.get_state().flatten())
            actions.append(teacher.act(observation))
            observation, *_ = env.step(actions[-1])
    xml = xml.replace(str(assets), "/Users/recorder/libero-dev/chiliocosm/assets")
    xml = xml.replace(str(Path(robosuite.__file__).parent), "/Users/recorder/master/robosuite")
    xml, removed = re.subn(r'<geom name="robot0_link7_collision"[^>]*>', "", xml)
    assert removed == 1 and "chiliocosm" in xml

    path = tmp_path_factory.mktemp("datasets") / f"{task.name}_demo.hdf5"
    controller = robosuite.load_controller_config(default_controller="OSC_POSE")
    arguments = {"robots": ["Panda"], "controller_configs": controller, "control_freq": 20}
    with h5py.File(path, "w") as file:
        data = file.create_group("data")
        data.attrs["bddl_file_name"] = f"libero/libero/bddl_files/{task.suite}/{task.name}.bddl"
        data.attrs["macros_image_convention"] = "opengl"
        data.attrs["env_args"] = json.dumps(
            {"type": 1, "env_name": "Libero_Tabletop_Manipulation", "env_kwargs": arguments}
        )
        for name in ("demo_0", "demo_1"):
            demo = data.create_group(name)
            demo.attrs["model_file"], demo.attrs["init_state"] = xml, states[SKIPPED]
            demo["states"], demo["actions"] = states[SKIPPED:], actions[SKIPPED:]
            for seed, key in enumerate(["agentview_rgb", "eye_in_hand_rgb"]):
                shape = (len(actions) - SKIPPED, 128, 128, 3)
                demo[f"obs/{key}"] = np.random.default_rng(seed).integers(
                    256, size=shape, dtype="B"
                )
    return path


@pytest.fixture
def copy(recorded, tmp_path):
    """Copies the file under another name, with other attributes."""

    def make(name, **attributes):
        path = shutil.copy(recorded, tmp_path / name)
        with h5py.File(path, "r+") as file:
            file["data"].attrs.update(attributes)
        return path

    return make


def test_a_demonstration_replays_in_both_paths(spatial, recorded):
    episode = next(spatial.demonstrations(recorded))
    assert episode.subtask == spatial.tasks[CENTER].subtask
    assert spatial.official_start(episode) == spatial.sequences()[CENTER]
    bare = spatial.replay_bare(episode)
    with Runner(spatial) as runner:
        runner.go_to(spatial.sequences()[0])
        official = runner.simulator.state().flat
        ours = replay(runner, episode.start, episode.subtask, episode.actions)
        runner.go_to(spatial.sequences()[0])
        np.testing.assert_array_equal(runner.simulator.state().flat, official)
    assert bare.success and ours.completion == bare.completion
    np.testing.assert_array_equal(ours.states, bare.states)
    np.testing.assert_allclose(ours.states[0], episode.states[0], atol=1e-12)


def test_a_folder_is_read_task_by_task_in_turn(spatial, copy, tmp_path):
    center, cookies = spatial.tasks[CENTER].name, spatial.tasks[COOKIES].name
    copy(f"{cookies}_demo.hdf5", bddl_file_name="chiliocosm/bddl_files/an_older_name.bddl")
    copy("renamed.HDF5")
    copy("of_goal.hdf5", bddl_file_name=f"{tasks.suites()['libero_goal'][0].name}.bddl")
    episodes = list(spatial.demonstrations(tmp_path))
    assert [episode.subtask.task for episode in episodes] == [center, cookies] * 2
    assert episodes[2].name == "renamed.HDF5:demo_1"


def test_stored_frames_come_by_camera_in_the_simulators_orientation(spatial, recorded, copy):
    frames = next(spatial.demonstrations(recorded)).frames
    with h5py.File(recorded) as file:
        wrist = file["data/demo_0/obs/eye_in_hand_rgb"][0]
    assert frames.keys() == {"agentview", "robot0_eye_in_hand"}
    np.testing.assert_array_equal(frames["robot0_eye_in_hand"], wrist)
    upright = next(spatial.demonstrations(copy("a.hdf5", macros_image_convention="opencv")))
    np.testing.assert_array_equal(upright.frames["robot0_eye_in_hand"], wrist[::-1])


def test_the_digest_covers_what_is_read_and_skips_later_frames(spatial, recorded, copy):
    def digest_after_changing(key, row):
        with h5py.File(path := copy("changed.hdf5"), "r+") as file:
            file[f"data/demo_1/{key}"][row] += 1
        return spatial.data_digest(path)

    original = spatial.data_digest(recorded)
    assert digest_after_changing("obs/agentview_rgb", 9) == original
    for key, row in [("obs/agentview_rgb", 0), ("actions", 9), ("states", 9)]:
        assert digest_after_changing(key, row) != original


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"bddl_file_name": "mine.bddl"}, "<task>_demo.hdf5"),
        ({"bddl_file_name": "turn_on_the_stove.bddl"}, "libero_goal.*benchmark.suites"),
        ({"env_args": '{"env_kwargs": {"robots": ["Sawyer"]}}'}, "Sawyer"),
    ],
)
def test_other_demonstrations_are_refused(spatial, copy, attributes, message):
    with pytest.raises(SweepgateError, match=message):
        next(spatial.demonstrations(copy("other.hdf5", **attributes)))


def test_a_stored_model_that_needs_another_file_names_it(spatial, copy):
    with h5py.File(path := copy("other.hdf5"), "r+") as file:
        attributes = file["data/demo_0"].attrs
        attributes["model_file"] = attributes["model_file"].replace("plate/texture", "plate/gone")
    with pytest.raises(SweepgateError, match=r"plate/gone\.png"):
        spatial.replay_bare(next(spatial.demonstrations(path)))


def test_an_object_is_found_under_its_name_of_the_time(spatial, recorded, copy, monkeypatch):
    """The plate stands in for the salad dressing, whose assets the tests lack."""
    with h5py.File(path := copy("older.hdf5"), "r+") as file:
        attributes = file["data/demo_0"].attrs
        attributes["model_file"] = attributes["model_file"].replace('"plate_1_', '"dish_1_')
    with pytest.raises(SweepgateError, match="has no 'plate_1', which the task"):
        next(spatial.demonstrations(path))
    monkeypatch.setitem(demonstrations.RENAMED, "plate_1", "dish_1")
    episode = next(spatial.demonstrations(path))
    expected = spatial.replay_bare(next(spatial.demonstrations(recorded)))
    with Runner(spatial) as runner:
        ours = replay(runner, episode.start, episode.subtask, episode.actions)
    for played in ours, spatial.replay_bare(episode):
        assert played.success
        np.testing.assert_array_equal(played.states, expected.states)


def test_the_salad_dressing_is_renamed_in_its_five_tasks_alone(copy):
    def names_read(task):
        things = [name.removeprefix("new_") for name in task.things()]
        bodies = "".join(f'<body name="{name}_main"/>' for name in things)
        mesh = '<mesh name="salad_dressing_1_vis" file="salad_dressing_1_vis.msh"/>'
        model = f"<mujoco><asset>{mesh}</asset><worldbody>{bodies}</worldbody></mujoco>"
        with h5py.File(path := copy("old.hdf5", bddl_file_name=task.bddl.name), "r+") as file:
            file["data/demo_0"].attrs["model_file"] = model
        xml = str(next(demonstrations.read(path, [task])).start["xml"])
        assert 'file="salad_dressing_1_vis.msh"' in xml
        return set(re.findall(r'name="(\w*salad_dressing_1)_', xml))

    having = [task for task in tasks.by_name().values() if "salad_dressing" in str(task.things())]
    renamed = [task for task in having if task.suite == "libero_90"]
    assert len(renamed) == 5 < len(having)
    for task in having:
        assert names_read(task) == {"new_" * (task in renamed) + "salad_dressing_1"}
