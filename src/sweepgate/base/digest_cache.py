"""Digests of files, remembered for as long as nothing writes to them."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sweepgate.base.digests import digest_file, digest_of, digest_path
from sweepgate.base.files import write_text
from sweepgate.base.recording.sweepgate_recorder import signature

# A file written twice within one tick of the file system's clock keeps its signature.
SETTLED_NS = 2 * 10**9
WORTH_KEEPING = 1_000_000  # bytes that were read; each file counts as a block at least
BLOCK = 4096


class DigestCache:
    """One group of files, such as a checkpoint's weights. It does without a folder to write to."""

    def __init__(self, folder: Path, group: object) -> None:
        self._path = folder / f"{digest_of(str(group))}.json"
        self._known: dict[str, list] = {}
        self._read = 0
        with suppress(OSError, ValueError):
            self._known = json.loads(self._path.read_bytes())

    def of_file(self, file: Path | str) -> str:
        name = os.fspath(file)
        now, (then, digest) = signature(name), self._known.get(name, (None, ""))
        if now is None or now != then:
            began, digest = time.time_ns(), digest_file(Path(name))
            if now and now == signature(name) and now[-1] < began - SETTLED_NS:
                self._known[name] = [now, digest]
                self._read += max(now[1], BLOCK)
        return str(digest)

    def save(self) -> None:
        if self._read >= WORTH_KEEPING:
            with suppress(OSError):
                write_text(self._path, json.dumps(self._known))
            self._read = 0


@contextmanager
def cached(folder: Path, group: object) -> Iterator[DigestCache]:
    cache = DigestCache(folder, group)
    yield cache
    cache.save()


def cached_digest(path: Path, folder: Path) -> str:
    """`digest_path`, with the cache in `folder`."""
    with cached(folder, path) as cache:
        return digest_path(path, cache.of_file)
