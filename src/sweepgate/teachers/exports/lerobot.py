"""LeRobot data sets. v2 has a Parquet file and a video for each episode; v3 joins many in one."""

import json
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import imageio_ffmpeg
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sweepgate.base.errors import SweepgateError
from sweepgate.contracts.native import Array
from sweepgate.teachers.exports.episode import (
    Episode,
    Observations,
    StoredFrames,
    action_key,
    as_actions,
    decode_image,
    is_frame,
    is_observed,
    is_reading,
    reading,
)

INFO = "meta/info.json"
EXPECTED = "part of a LeRobot data set"


def find(path: Path) -> list[Path]:
    return [path] if (path / INFO).is_file() else []


def read(root: Path) -> Iterator[Episode]:
    with reading(root / INFO, EXPECTED):
        info = json.loads((root / INFO).read_bytes())
        version, fps = str(info["codebase_version"]), float(info["fps"])
        key = action_key(info["features"], root)
    if not version.startswith(("v2.", "v3.")):
        raise SweepgateError(f"{root} is in LeRobot's format {version}: convert it to v2.1 or v3")
    table = lru_cache(maxsize=2)(_table)  # in v3, the next episode is in the same file
    joined = _JoinedFiles(root) if version.startswith("v3.") else None
    with reading(root / "meta", EXPECTED):
        for entry in _index_v3(root) if joined else _index_v2(root):
            stored = _Stored(root, info, entry, joined)
            yield Episode(
                f"episode {entry['episode_index']}",
                tuple(map(str, entry["tasks"])),
                partial(stored.actions, table, key),
                stored.observations,
                int(entry["length"]),
                fps,
            )


def _index_v2(root: Path) -> Iterator[dict[str, Any]]:
    lines = (root / "meta/episodes.jsonl").read_bytes().splitlines()
    return (json.loads(line) for line in lines if line.strip())


def _index_v3(root: Path) -> Iterator[dict[str, Any]]:
    if not (files := sorted((root / "meta/episodes").glob("*/*.parquet"))):
        raise ValueError("it lists no episodes, as when the writer is not finalised")
    for file in files:
        columns = [name for name in pq.read_schema(file).names if not name.startswith("stats/")]
        yield from pq.read_table(file, columns=columns).to_pylist()


class _JoinedFiles:
    """v3's Parquet files. LeRobot reads them all and never follows the index's `data/file_index`,
    so published data sets get away with a wrong one."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._episodes: dict[Path, set[int]] = {}

    def holding(self, episode: int, stated: Path) -> Path:
        if stated.is_file() and episode in self._episodes_in(stated):
            return stated
        if (file := self._by_episode.get(episode)) is None:
            raise SweepgateError(
                f"no file in {self._root / 'data'} has a row of episode {episode}, which the index "
                f"puts in {stated.name}; the data set is incomplete: copy or download it again"
            )
        return file

    @cached_property
    def _by_episode(self) -> dict[int, Path]:
        files = sorted((self._root / "data").glob("*/[!.]*.parquet"), reverse=True)
        return {episode: file for file in files for episode in self._episodes_in(file)}

    def _episodes_in(self, file: Path) -> set[int]:
        if file not in self._episodes:
            with reading(file, EXPECTED):
                self._episodes[file] = set(_table(file)["episode_index"].unique().to_pylist())
        return self._episodes[file]


@dataclass(frozen=True)
class _Stored:
    root: Path
    info: Mapping[str, Any]
    entry: Mapping[str, Any]  # the episode's row of the index
    joined: _JoinedFiles | None  # None in v2

    def actions(self, table: Any, key: str, steps: slice) -> Array:
        with reading(file := self._data_file(), EXPECTED):
            return as_actions(_numbers(self._own(table(file, key))[key]))[steps]

    def observations(self) -> Observations:
        readings, films = {}, {}
        with reading(file := self._data_file(), EXPECTED):
            steps = len(self._own(_table(file)))
            for key, feature in self.info["features"].items():
                kind, shape = feature["dtype"], tuple(feature["shape"])
                if not is_observed(key):
                    continue
                if kind.startswith("float") and is_reading(shape) and shape != (1,):
                    readings[key] = _numbers(self._own(_table(file, key))[key])
                elif kind == "image" and is_frame(shape):
                    films[key] = StoredFrames(steps, partial(self._image, file, key))
                elif kind == "video" and is_frame(shape):
                    films[key] = self._video(key, steps)
        return Observations(readings, films)

    def _data_file(self) -> Path:
        stated = self._file("data_path", "data")
        return self.joined.holding(self.entry["episode_index"], stated) if self.joined else stated

    def _file(self, template: str, prefix: str, **fields: str) -> Path:
        with reading(self.root / INFO, EXPECTED):
            number = self.entry["episode_index"]
            name = self.info[template].format(
                episode_index=number,
                episode_chunk=number // self.info["chunks_size"],
                chunk_index=self.entry.get(f"{prefix}/chunk_index"),
                file_index=self.entry.get(f"{prefix}/file_index"),
                **fields,
            )
            return self.root / str(name)

    def _own(self, table: pa.Table) -> pa.Table:
        rows = table.filter(table["episode_index"].to_numpy() == self.entry["episode_index"])
        if not len(rows):
            raise ValueError(f"it has no row of episode {self.entry['episode_index']}")
        return rows

    def _image(self, file: Path, key: str, step: int) -> Array:
        with reading(file, EXPECTED):
            own = [("episode_index", "=", self.entry["episode_index"])]
            cell = pq.read_table(file, columns=[key], filters=own)[key][step].as_py()
            return decode_image(cell["bytes"] or (self.root / cell["path"]).read_bytes())

    def _video(self, key: str, steps: int) -> StoredFrames:
        fps, prefix = self.info["fps"], f"videos/{key}"
        start = self.entry.get(f"{prefix}/from_timestamp", 0.0)
        end = self.entry.get(f"{prefix}/to_timestamp", steps / fps)
        file = self._file("video_path", prefix, video_key=key)
        # ffmpeg gives the first frame at or after a time, so ask for one between two frames.
        return StoredFrames(
            round((end - start) * fps), lambda n: _still(file, start + (n - 0.5) / fps)
        )


def _table(file: Path, *keys: str) -> pa.Table:
    with pq.ParquetFile(file) as parquet:
        return parquet.read(["episode_index", *keys])


def _numbers(column: pa.ChunkedArray) -> Array:
    return np.array(column.to_pylist(), float)


def _still(file: Path, seconds: float) -> Array:
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-nostdin", "-v", "error", "-threads", "1"]
    command += ["-ss", f"{max(seconds, 0):.6f}", "-i", f"file:{file}", "-frames:v", "1"]
    done = subprocess.run([*command, "-f", "image2pipe", "-c:v", "ppm", "-"], capture_output=True)
    with reading(file, "a video as long as its episodes"):
        if not done.stdout:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise ValueError(cause or f"it has no frame at {seconds:.2f} s")
        return decode_image(done.stdout)
