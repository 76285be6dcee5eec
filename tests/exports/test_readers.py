"""Each reader against a file from the format's own writer, whole and damaged."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from calvin_support import FIRST_FRAME, write_dataset

from sweepgate.base.digests import digest_file
from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks import load_benchmark
from sweepgate.benchmarks.base import Subtask
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.teachers.exports import find_export

SAMPLES = Path(__file__).parent / "samples"
LEROBOT = ["lerobot-v2.1", "lerobot-v3.0"]
ALL = slice(None)


def export_at(path):
    return find_export(path, load_benchmark(BenchmarkSettings(name="robosuite")))


def episodes_at(path):
    """The longer first, as in robomimic.hdf5: TFDS shuffles."""
    return sorted(export_at(path).episodes(), key=lambda episode: -len(episode.actions(ALL)))


def read_all(path):
    for episode in episodes_at(path):
        for film in episode.observations().films.values():
            film.frame(film.steps - 1)


@pytest.fixture(scope="module")
def written():
    """What the writers were given."""
    with h5py.File(SAMPLES / "robomimic.hdf5") as file:
        return [
            {key: column[()] for key, column in {**demo["obs"], "actions": demo["actions"]}.items()}
            for demo in file["data"].values()
        ]


@pytest.mark.parametrize(
    ("sample", "label", "state", "rate"),
    [
        ("robomimic.hdf5", "Lift", "obs/robot0_eef_pos", 20),
        ("lerobot-v2.1", "lift the cube", "observation.state", 20),
        ("lerobot-v3.0", "lift the cube", "observation.state", 20),
        ("rlds", "lift the cube", "observation/state", None),
        ("rlds/lift/1.0.0", "lift the cube", "observation/state", None),
    ],
)
def test_actions_states_and_labels_are_those_written(written, sample, label, state, rate):
    for episode, given in zip(episodes_at(SAMPLES / sample), written, strict=True):
        assert label in episode.labels and episode.stated_hz == rate
        assert episode.stated_steps in (None, len(given["actions"]))
        assert episode.actions(ALL) == pytest.approx(given["actions"], abs=1e-6)
        assert episode.actions(slice(1)).shape == (1, 7)
        seen = episode.observations()
        assert seen.readings[state][:, :3] == pytest.approx(given["robot0_eef_pos"], abs=1e-6)
        assert {film.steps for film in seen.films.values()} == {len(given["actions"])}


@pytest.mark.parametrize(
    ("sample", "key", "stride"),
    [
        *((sample, "observation.images.still", 2) for sample in LEROBOT),
        ("rlds", "observation/small", 4),
        ("robomimic.hdf5", "obs/agentview_image", 1),
    ],
)
def test_lossless_frames_are_those_written(written, sample, key, stride):
    frame = episodes_at(SAMPLES / sample)[1].observations().films[key].frame(9)
    assert np.array_equal(frame, written[1]["agentview_image"][9, ::stride, ::stride])


@pytest.mark.parametrize(
    ("sample", "key"),
    [*((sample, "observation.images.video") for sample in LEROBOT), ("rlds", "observation/image")],
)
def test_lossy_frames_are_nearest_to_their_own_step(written, sample, key):
    film = episodes_at(SAMPLES / sample)[1].observations().films[key]
    for step in (0, 7, 8, 26):
        errors = (written[1]["agentview_image"] - film.frame(step).astype(float)) ** 2
        assert errors.sum(axis=(1, 2, 3)).argmin() == step


def test_rlds_doubles_are_read_plain_and_compressed(written):
    readings = episodes_at(SAMPLES / "rlds")[0].observations().readings
    assert np.array_equal(readings["observation/object"], written[0]["object"])
    assert readings["observation/joint_vel"] == pytest.approx(written[0]["robot0_joint_vel"])


def test_only_the_newest_rlds_version_is_read(tmp_path):
    for version in ("1.9.0", "1.10.0"):
        shutil.copytree(SAMPLES / "rlds/lift/1.0.0", tmp_path / "lift" / version)
    assert export_at(tmp_path).found == (tmp_path / "lift/1.10.0",)


@pytest.mark.parametrize(
    ("sample", "pattern"),
    [
        *((sample, file) for sample in LEROBOT for file in ("data/**/*.parquet", "**/*.mp4")),
        ("lerobot-v2.1", "meta/info.json"),
        ("rlds", "**/*.tfrecord-*"),
        ("rlds", "**/features.json"),
    ],
)
def test_a_file_cut_short_is_named_and_changes_the_digest(tmp_path, sample, pattern):
    copy = shutil.copytree(SAMPLES / sample, tmp_path / sample)
    before = export_at(copy).digest(digest_file)
    assert before == export_at(SAMPLES / sample).digest(digest_file)
    file = max(copy.glob(pattern))
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert export_at(copy).digest(digest_file) != before
    with pytest.raises(SweepgateError, match=file.name):
        read_all(copy)


@pytest.mark.parametrize(
    ("change", "words"),
    [({"codebase_version": "v1.6"}, "convert it"), ({"features": {"pose": {}}}, "only pose")],
)
def test_a_lerobot_set_that_cannot_be_used_says_why(tmp_path, change, words):
    info = shutil.copytree(SAMPLES / LEROBOT[1], tmp_path / "set") / "meta/info.json"
    info.write_text(json.dumps(json.loads(info.read_text()) | change))
    with pytest.raises(SweepgateError, match=words):
        read_all(tmp_path / "set")


@pytest.fixture
def split_v3(tmp_path):
    """The second episode is in a file of its own, and the index still names the first."""
    copy = shutil.copytree(SAMPLES / LEROBOT[1], tmp_path / "set")
    table = pq.read_table(copy / "data/chunk-000/file-000.parquet")
    for number in 0, 1:
        rows = table.filter(table["episode_index"].to_numpy() == number)
        pq.write_table(rows, copy / f"data/chunk-000/file-00{number}.parquet")
    return copy


@pytest.mark.parametrize("stated", [[0, 0], [1, 0], [7, 8]])
def test_lerobot_episodes_are_found_despite_a_stale_file_index(written, split_v3, stated):
    index = pq.read_table(file := split_v3 / "meta/episodes/chunk-000/file-000.parquet")
    column = index.schema.get_field_index("data/file_index")
    pq.write_table(index.set_column(column, "data/file_index", pa.array(stated)), file)
    for episode, given in zip(episodes_at(split_v3), written, strict=True):
        assert episode.actions(ALL) == pytest.approx(given["actions"], abs=1e-6)
        seen = episode.observations()
        assert len(seen.readings["observation.state"]) == len(given["actions"])
        frame = seen.films["observation.images.still"].frame(9)
        assert np.array_equal(frame, given["agentview_image"][9, ::2, ::2])


def test_a_lerobot_episode_that_no_file_holds_is_named(split_v3):
    (split_v3 / "data/chunk-000/file-001.parquet").unlink()
    with pytest.raises(SweepgateError, match=r"a row of episode 1.*incomplete"):
        read_all(split_v3)


def test_an_unknown_folder_lists_the_formats(tmp_path):
    with pytest.raises(SweepgateError, match="none of the formats LeRobot, CALVIN, RLDS, HDF5"):
        read_all(tmp_path)


@pytest.fixture
def calvin_split(tmp_path):
    frames = [
        {"robot_obs": np.eye(15)[0] * step / 100, "rgb_static": np.full((8, 8, 3), step, np.uint8)}
        | {"rgb_tactile": np.array(None)}  # loading it would raise
        for step in range(5)
    ]
    return write_dataset(tmp_path / "training", [(Subtask("open_drawer", "pull"), frames)])


def test_calvin_frames_are_opened_only_when_asked_for(calvin_split):
    [episode] = episodes_at(calvin_split.parent)
    seen = episode.observations()
    assert episode.labels == ("open_drawer",) and episode.stated_steps == 4
    assert seen.readings["robot_obs"][:, 0].tolist() == [0, 0.01, 0.02, 0.03]
    assert list(seen.films) == ["rgb_static"] and (seen.films["rgb_static"].frame(3) == 3).all()
    (last := calvin_split / f"episode_{FIRST_FRAME + 3:07d}.npz").write_bytes(b"cut")
    assert episode.actions(slice(1)).tolist() == [[0.5, 0, 0, 0, 0, 0, 0]]
    with pytest.raises(SweepgateError, match=last.name):
        episode.actions(ALL)


def test_calvin_annotations_run_no_code(calvin_split, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    np.save(calvin_split / "lang_annotations/auto_lang_ann.npy", {"language": Trap()})
    with pytest.raises(SweepgateError, match="could run code"):
        read_all(calvin_split)
    assert not (tmp_path / "ran").exists()
