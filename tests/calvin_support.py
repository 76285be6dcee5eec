"""The CALVIN checkout, and a small data set in CALVIN's layout recorded from the teacher."""

import os
from collections import Counter
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from sweepgate.benchmarks import load_benchmark
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.native import View

FIRST_FRAME = 358482  # the real sets do not start at 0 either


def calvin_root():
    """`$CALVIN_ROOT`, then `~/calvin`; the test skips without a checkout."""
    for root in filter(None, (os.environ.get("CALVIN_ROOT"), "~/calvin")):
        if (Path(root).expanduser() / "calvin_env" / "calvin_env").is_dir():
            if find_spec("pybullet") is None:
                pytest.skip("the calvin extra is not installed")
            return Path(root).expanduser()
    pytest.skip("no CALVIN checkout at $CALVIN_ROOT or ~/calvin")


def calvin(**settings):
    return load_benchmark(BenchmarkSettings(name="calvin", root=str(calvin_root()), **settings))


def record_dataset(
    folder,
    tasks=("open_drawer", "move_slider_left", "turn_on_led", "lift_red_block_table"),
    episodes=2,
    suite="D",
    cameras=(),
    tail=4,
):
    """Write `folder` as a split (such as `task_D_D/training`), and return it.

    For each task, the teacher plays official sequences that have it in second place, so that the
    annotated part starts away from the neutral pose and in motion, as in play data. An annotation
    ends `tail` frames after success. `cameras` are drawn for the first annotated frame only.
    """
    benchmark = calvin(suites=[suite])
    sizes = {name: benchmark.conventions.cameras[name].size for name in cameras}
    simulator, teacher = benchmark.simulator(View(sizes)), benchmark.teacher()
    recordings, counts = [], Counter()
    try:
        for sequence in benchmark.sequences():
            lead_in, subtask = sequence.subtasks[:2]
            if subtask.task in tasks and counts[subtask.task] < episodes:
                simulator.reset(sequence)
                _play(simulator, teacher, lead_in, tail=0)
                if simulator.succeeded() and (frames := _play(simulator, teacher, subtask, tail)):
                    recordings.append((subtask, frames))
                    counts[subtask.task] += 1
    finally:
        simulator.close()
    assert counts == dict.fromkeys(tasks, episodes), counts
    return write_dataset(folder, recordings, suite)


def _play(simulator, teacher, subtask, tail):
    """The frames of a success, with one more for the last action's target; else none."""
    simulator.begin(subtask)
    teacher.reset(0)
    frames, end = [], None
    for step in range(360):
        observation = simulator.observe()
        frames.append({key: observation[key] for key in ("robot_obs", "scene_obs")})
        if step == 0:
            frames[0].update(observation["rgb_obs"].items())
        if end is None and simulator.succeeded():
            end = step + tail
        if step == end:
            return frames
        observation["instruction"] = subtask.instruction
        simulator.step(teacher.act(observation))
    return []


def write_dataset(folder, recordings, suite="D"):
    """`recordings` are pairs of a `Subtask` and its frames, the last of which is not stored."""
    folder = Path(folder)
    for name in ("lang_annotations", ".hydra"):
        (folder / name).mkdir(parents=True)
    number, ranges = FIRST_FRAME, []
    for _, frames in recordings:
        ranges.append((number, number + len(frames) - 2))
        for frame, following in pairwise(frames):
            actions = np.append(following["robot_obs"][:6], following["robot_obs"][-1])
            way = actions[:6] - frame["robot_obs"][:6]  # from the measured pose, as CALVIN's are
            turn = (way[3:] + np.pi) % (2 * np.pi) - np.pi
            relative = np.clip([*way[:3] / 0.02, *turn / 0.05, actions[-1]], -1, 1)
            file = folder / f"episode_{number:07d}.npz"
            np.savez_compressed(file, actions=actions, rel_actions=relative, **frame)
            number += 1
    language = {
        "ann": [subtask.instruction for subtask, _ in recordings],
        "task": [subtask.task for subtask, _ in recordings],
        "emb": np.zeros((len(recordings), 1, 384), np.float32),
    }
    annotations = {"language": language, "info": {"episodes": [], "indx": ranges}}
    np.save(folder / "lang_annotations" / "auto_lang_ann.npy", annotations)
    np.save(folder / "ep_start_end_ids.npy", np.array(ranges))
    np.save(folder / "scene_info.npy", {f"calvin_scene_{suite}": [FIRST_FRAME, number - 1]})
    table = f"calvin_table_{suite}/urdf/calvin_table_{suite}.urdf"
    (folder / ".hydra" / "merged_config.yaml").write_text(
        "scene:\n  data_path: ${data_path}\n  objects:\n    fixed_objects:\n"
        f"      table:\n        file: {table}\n"
    )
    return folder
