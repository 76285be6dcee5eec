"""The data set reader. Only the last test needs the checkout."""

import os
from itertools import islice

import numpy as np
import pytest
from calvin_support import FIRST_FRAME, calvin, record_dataset, write_dataset

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.base import Subtask
from sweepgate.benchmarks.calvin.dataset import ANNOTATIONS, digest_dataset, read_demonstrations
from sweepgate.benchmarks.calvin.scenes import state_of
from sweepgate.benchmarks.calvin.starts import start_of
from sweepgate.benchmarks.calvin.symbols import START_CONDITIONS
from sweepgate.rollout.runner import Runner

TASKS = ["open_drawer", "open_drawer", "turn_on_led"]


@pytest.fixture
def split(tmp_path):
    """Three annotations of four frames, in which the hand moves 1 cm a step."""
    robot_obs, scene_obs = start_of(START_CONDITIONS[0])
    picture = np.full((200, 200, 3), 7, np.uint8)
    frames = [
        {"robot_obs": robot_obs + np.eye(15)[0] * i / 100, "scene_obs": scene_obs}
        | {"rgb_static": picture, "rgb_tactile": np.array(None)}  # loading the latter would raise
        for i in range(5)
    ]
    recordings = [(Subtask(task, f"say {i}"), frames) for i, task in enumerate(TASKS)]
    return write_dataset(tmp_path / "task_D_D" / "training", recordings)


def frame_file(split, offset):
    return split / f"episode_{FIRST_FRAME + offset:07d}.npz"


def test_ranges_are_inclusive_and_tasks_come_in_turn(split):
    found = list(read_demonstrations(split.parent))
    assert [d.subtask.instruction for d in found] == ["say 0", "say 2", "say 1"]
    first = found[0]
    assert first.suite == "D" and len(first.states) == 4
    assert first.actions == pytest.approx(np.array([[0.5, 0, 0, 0, 0, 0, 1]] * 4))
    assert first.absolute_actions[0, 0] == first.start["robot_obs"][0] + 0.01
    assert list(first.frames) == ["static"] and (first.frames["static"] == 7).all()


def test_only_the_frames_asked_for_are_opened(split, monkeypatch):
    for offset in range(4, 8):
        frame_file(split, offset).write_bytes(b"cut short")
    listed = []
    with monkeypatch.context() as patch:
        for real in (os.listdir, os.scandir):
            patch.setattr(os, real.__name__, lambda p, real=real: listed.append(p) or real(p))
        demonstrations = read_demonstrations(split)
        assert len(list(islice(demonstrations, 2))) == 2
        assert digest_dataset(split) == digest_dataset(split.parent)
    assert not any("task_D_D" in str(path) for path in listed)
    with pytest.raises(SweepgateError, match=frame_file(split, 4).name):
        next(demonstrations)


def test_the_digest_follows_annotations_and_frames(split):
    digests = {digest_dataset(split)}
    frame_file(split, 0).write_bytes(b"other")
    digests.add(digest_dataset(split))
    stored = np.load(split / ANNOTATIONS, allow_pickle=True).item()
    stored["info"]["indx"][0] = (FIRST_FRAME, FIRST_FRAME + 1)
    np.save(split / ANNOTATIONS, stored)
    assert len(digests | {digest_dataset(split)}) == 3


@pytest.mark.parametrize(
    ("info", "suites"),
    [
        (None, "DDD"),
        ({"calvin_scene_A": [0, 10**6]}, "DDD"),  # as in early downloads of task_D_D
        (
            {"calvin_scene_B": [0, FIRST_FRAME + 7], "calvin_scene_C": [FIRST_FRAME + 8, 10**6]},
            "BCB",
        ),
    ],
)
def test_each_demonstration_has_its_scene(split, info, suites):
    (split / "scene_info.npy").unlink()
    if info:
        np.save(split / "scene_info.npy", info)
    assert "".join(d.suite for d in read_demonstrations(split)) == suites


def test_annotations_cannot_run_code(split, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    np.save(split / ANNOTATIONS, {"language": MakesAFolder()})
    with pytest.raises(SweepgateError, match="could run code"):
        next(read_demonstrations(split))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ({"language": {}}, "should hold"),
        ({"language": {"task": ["fly"], "ann": [""]}, "info": {"indx": [(0, 1)]}}, "'fly'"),
        ({"language": {"task": TASKS[:1], "ann": [""]}, "info": {"indx": [(5, 1)]}}, "ends before"),
    ],
)
def test_bad_annotations_get_a_message(split, stored, message):
    np.save(split / ANNOTATIONS, stored)
    with pytest.raises(SweepgateError, match=message):
        next(read_demonstrations(split))


def test_another_folder_gets_a_message(tmp_path):
    with pytest.raises(SweepgateError, match="not a CALVIN data set"):
        digest_dataset(tmp_path)


def test_a_state_does_not_jump_where_euler_angles_do():
    robot_obs, scene_obs = start_of(START_CONDITIONS[0])
    states = []
    for angle in (np.pi - 1e-4, -np.pi + 1e-4):
        robot_obs[3] = scene_obs[11] = angle
        states.append(state_of(robot_obs, scene_obs).flat)
    assert np.abs(states[0] - states[1]).max() < 1e-4


def test_recorded_data_replays_from_its_frames(tmp_path):
    tasks = ("open_drawer", "turn_off_led", "place_in_slider")
    benchmark = calvin()
    found = list(benchmark.demonstrations(record_dataset(tmp_path, tasks, episodes=1)))
    assert {d.subtask.task for d in found} == set(tasks)
    with Runner(benchmark) as runner:
        simulator = runner.simulator
        for demonstration in found:
            simulator.restore(demonstration.start)
            assert np.abs(simulator.state().flat - demonstration.states[0]).max() < 0.002
            simulator.begin(demonstration.subtask)
            solved = False
            for action in demonstration.absolute_actions:
                simulator.step(action, absolute=True)
                solved = solved or simulator.succeeded()
            assert solved, demonstration.subtask
            official = benchmark.official_start(demonstration)
            assert (official is None) == (demonstration.subtask.task == "place_in_slider")
