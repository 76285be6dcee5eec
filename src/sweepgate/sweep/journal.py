"""A running shard's finished episodes, appended one by one.

Each attempt at a shard has a file of its own, `<shard>.<run>.<attempt>.journal`, since appending
to one file from two nodes is not safe on a network file system. A record is its length, its CRC
and its msgpack. The first describes the attempt.
"""

import errno
import os
import struct
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgpack

from sweepgate.base.tables import FORMAT_VERSION
from sweepgate.run.run import Run
from sweepgate.sweep.episodes import Row
from sweepgate.sweep.store import shard_folder

FRAME = struct.Struct("<II")


@dataclass(frozen=True)
class Journal:
    path: Path

    @classmethod
    def start(cls, run: Run, checkpoint: str, shard: str, attempt: dict[str, Any]) -> "Journal":
        folder = journal_folder(run, checkpoint)
        folder.mkdir(parents=True, exist_ok=True)
        journal = cls(folder / f"{shard}.{run.id}.{uuid.uuid4().hex[:8]}.journal")
        journal.path.touch()
        journal.append({"format_version": FORMAT_VERSION, **attempt})
        return journal

    @property
    def shard(self) -> str:
        return self.path.name.split(".")[0]

    @property
    def run(self) -> str:
        return self.path.name.split(".")[1]

    def append(self, record: object) -> None:
        """Whole or not at all, if the process lives. A journal that was removed stays removed."""
        data = msgpack.packb(record)
        rest = FRAME.pack(len(data), zlib.crc32(data)) + data
        with _unless_removed(), self.path.open("r+b", buffering=0) as stream:
            end = stream.seek(0, os.SEEK_END)
            try:
                while rest:
                    rest = rest[stream.write(rest) :]
                os.fsync(stream.fileno())
            except OSError:
                stream.truncate(end)  # or the torn record would hide those after it
                raise

    def attempt(self) -> dict[str, Any]:
        """Where and when it ran, and `failure` if it could say why it stopped."""
        notes = (record for record in self._records() if isinstance(record, dict))
        return {key: value for note in notes for key, value in note.items()}

    def episodes(self) -> list[list[Row]]:
        return [record for record in self._records() if isinstance(record, list)]

    def _records(self) -> Iterator[Any]:
        """Up to the first that is torn."""
        data, start = b"", 0
        with _unless_removed():
            data = self.path.read_bytes()
        while start + FRAME.size <= len(data):
            length, checksum = FRAME.unpack_from(data, start)
            start += FRAME.size + length
            record = data[start - length : start]
            if not length or len(record) < length or zlib.crc32(record) != checksum:
                return
            yield msgpack.unpackb(record)


@contextmanager
def _unless_removed() -> Iterator[None]:
    """Another copy of the shard has just finished it. From another node, NFS says ESTALE."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ESTALE):
            raise


def journal_folder(run: Run, checkpoint: str) -> Path:
    return run.results.joinpath(".journals", *shard_folder(run, checkpoint).parts[-2:])


def journals(run: Run, checkpoint: str) -> list[Journal]:
    return [Journal(path) for path in sorted(journal_folder(run, checkpoint).glob("*.journal"))]
