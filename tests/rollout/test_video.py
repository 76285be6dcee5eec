"""Videos from stored actions."""

import os
import shutil
from argparse import ArgumentParser
from dataclasses import replace

import imageio_ffmpeg
import numpy as np
import pyarrow as pa
import pytest
from campaigns import lift, new_run

from sweepgate.base import tables
from sweepgate.base.errors import SweepgateError
from sweepgate.base.manifest import write_manifest
from sweepgate.benchmarks import load_benchmark
from sweepgate.benchmarks.robosuite.rig import PANDA
from sweepgate.cli import video as command
from sweepgate.contracts.model import Contract
from sweepgate.contracts.resolve import resolve
from sweepgate.report import videos
from sweepgate.rollout import video
from sweepgate.rollout.evaluator import Evaluator
from sweepgate.rollout.pictures import HEADER, PANEL, served_images
from sweepgate.rollout.runner import Runner
from sweepgate.sweep import store
from sweepgate.sweep.episodes import Episode, Sequences, to_rows
from sweepgate.sweep.order import Episodes

POLICY = """
import numpy as np

class Policy:
    def reset(self, seed):
        pass

    def act(self, observation):
        np.save(__file__ + ".npy", observation["image"])
        return np.tile([0, 1.0, 0, 0, 0, 0, 0], (6, 1))

def load(weights):
    return Policy()
"""
SERVED = {"camera": "agentview", "orientation": "flip_horizontal", "channels": "bgr"}
SERVED |= {"layout": "chw", "range": "-1..1", "size": PANEL}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """One failed episode in a shard, and the last image that its policy got. The policy is gone."""
    folder = tmp_path_factory.mktemp("video")
    (folder / "sideways.py").write_text(POLICY)
    checkpoint = {"policy": f"{folder}/sideways.py:load", "contract": {"images": {"image": SERVED}}}
    settings = {"cameras": ["agentview"], "max_steps": 18}
    run = new_run(folder, lift(benchmark=settings, checkpoints={"a": checkpoint}))
    benchmark, episode = load_benchmark(run.campaign.benchmark), Episode(0, "Lift", 2)
    sequence = benchmark.sequences()[2]
    with Runner(benchmark) as runner:
        rollouts = Evaluator(runner, run.campaign.checkpoints["a"], folder / "log").play(sequence)
    path = store.shard_folder(run, "a") / "shard.parquet"
    store.write_shard(path, [to_rows("a", episode, sequence, rollouts)], {"run": run.id})
    checkpoints = {"a": {"key": run.keys.checkpoints["a"].episodes, "blocked": False}}
    manifest = {"campaign": run.campaign.model_dump(mode="json"), "checkpoints": checkpoints}
    write_manifest(run.results, manifest, [path])
    (folder / "sideways.py").unlink()
    seen = np.load(folder / "sideways.py.npy")
    return run, benchmark, {"a": store.collect([path], Episodes([episode]), "a")}, seen


def decode(path):
    meta, *frames = imageio_ffmpeg.read_frames(str(path))
    shape = len(frames), *meta["size"][::-1], 3
    return meta, np.frombuffer(b"".join(frames), np.uint8).reshape(shape).astype(float)


def sweepgate_video(*words):
    parser = ArgumentParser()
    command.configure(parser)
    return command.run(parser.parse_args(list(map(str, words))))


@pytest.mark.slow
def test_a_copied_campaign_replays_to_what_the_policy_saw_beside_the_scene(swept, tmp_path, capsys):
    run, _, _, seen = swept
    copy, output = shutil.copytree(run.results, tmp_path / "copy"), tmp_path / "-a $(b).mp4"
    assert sweepgate_video(copy, "a", 2, "--output", output) == 0
    assert capsys.readouterr().out == f"{output}\n"
    meta, frames = decode(output)
    assert (meta["codec"], meta["pix_fmt"][:7]) == ("h264", "yuv420p")
    first, last = (np.hsplit(frames[n, HEADER : HEADER + PANEL], 2) for n in (0, 2))
    served = (np.moveaxis(seen, 0, -1) + 1) * 127.5
    assert np.abs(last[1] - served).mean() < 4 < np.abs(first[1] - served).mean()
    assert np.abs(last[0] - served[::-1, ::-1, ::-1]).mean() < 4


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["b", 2], "did you mean 'a'"),
        (["a", 9], "the sequences 0 to 3"),
        (["a", 2, "--seed", 5], r"the seeds \[0\]"),
        (["a", 2, "--suite", "lift"], "did you mean 'Lift'"),
        (["a", 2, "--frames", 0], "give 2 to"),
    ],
)
def test_an_episode_that_is_not_there_is_named(swept, words, message):
    with pytest.raises(SweepgateError, match=message):
        sweepgate_video(swept[0].results, *words)


@pytest.mark.slow
def test_failure_videos_survive_a_crash_and_are_made_once(swept, monkeypatch):
    run, _, collected, _ = swept

    def with_a_renderer_that_crashes():
        with monkeypatch.context() as patch:
            patch.setattr(video, "film", lambda *arguments: os._exit(1))
            return videos.failure_videos(run, collected)

    assert with_a_renderer_that_crashes() == []
    [entry] = videos.failure_videos(run, collected)
    assert (entry["sequence"], entry["task"], entry["outcome"]) == (2, "Lift", "failure")
    assert len(decode(run.results / entry["path"])[1]) >= 4
    assert with_a_renderer_that_crashes() == [entry]


def test_without_cameras_the_scene_is_drawn_and_a_replay_that_differs_is_told(swept, tmp_path):
    _, benchmark, collected, _ = swept
    [(episode, stored)] = collected["a"].episodes.items()
    sequences = Sequences(benchmark)
    sequences["Lift", 2] = sequences["Lift", 3]
    take = videos.stored_episode("a", episode, stored, sequences)
    blind, path = resolve(None, benchmark.conventions, []), tmp_path / "scene.mp4"
    with Runner(benchmark) as runner:
        assert not video.film(runner, blind, take, path, frames=2)
        assert video.film(runner, blind, replace(take, sequence=benchmark.sequences()[2]), path, 2)
    assert decode(path)[1][0, HEADER : HEADER + PANEL].std() > 30


@pytest.mark.parametrize("layout", ["hwc", "chw"])
@pytest.mark.parametrize("scale", ["uint8", "0..255", "0..1", "-1..1"])
def test_every_layout_and_range_shows_the_same_pixels(layout, scale):
    frame = np.random.default_rng(0).integers(0, 256, (84, 84, 3), np.uint8)
    images = {
        "image": {"camera": "agentview", "layout": layout, "range": scale, "history": 2},
        "depth": {"camera": "agentview", "depth": True},
    }
    resolution = resolve(Contract(images=images), PANDA, None)
    native = {"agentview_image": frame, "agentview_depth": frame[..., :1] / 100}
    image, depth = served_images(resolution, PANDA, native).values()
    assert (image == frame).all() and (depth == frame[..., :1]).all()


def test_the_failures_chosen_are_few_and_varied():
    rows = [
        {"seed": seed, "suite": "s", "sequence": n, "variant": "nominal", "task": f"t{n % 10}"}
        | {"outcome": "failure" if n % 10 < 7 else "error"}
        for seed in range(3)
        for n in range(100)
    ]
    collected = store.Collected(pa.Table.from_pylist(rows, tables.ROLLOUTS), {}, {})
    chosen = videos.choose_failures(dict.fromkeys("abc", collected))
    assert [name for name, _ in chosen] == list("aabbcc")
    tasks = {episode.sequence % 10 for _, episode in chosen}
    assert len(tasks) == videos.MAX_VIDEOS and max(tasks) < 7
