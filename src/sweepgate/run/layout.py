"""What a checkpoint's files hold, but for the numbers: enough to see that weights are missing."""

import json
import pickletools
import re
import struct
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from sweepgate.base.digests import digest_of, visible_files
from sweepgate.base.model import Strict

MAX_PARSED_BYTES = 20_000_000  # of a header, or of a file that has none
SHORTER, SMALLEST_BYTES = 0.9, 4096  # compression and metadata vary a size by less
NAME = re.compile(r"[\w./-]{1,200}")


class Layout(Strict):
    names: str  # a digest
    size: int

    @classmethod
    def of(cls, weights: Path) -> "Layout":
        """Nothing is unpickled: a pickle's strings are only listed."""
        files = visible_files(weights)
        names = sorted(re.sub(r"\d+", "", name) for file in files for name in _names(file))
        return cls(names=digest_of(names), size=sum(file.stat().st_size for file in files))

    def is_like(self, other: "Layout") -> bool:
        least, most = sorted([self.size, other.size])
        return self.names == other.names and (most < SMALLEST_BYTES or least >= SHORTER * most)


def _names(file: Path) -> Iterator[str]:
    yield file.suffix
    with suppress(ValueError, TypeError, zipfile.BadZipFile), file.open("rb") as stream:
        start, small = stream.read(9), file.stat().st_size <= MAX_PARSED_BYTES
        if start.startswith(b"PK\x03\x04"):
            yield from _archived(file)
        elif start[8:] == b"{" and (length := struct.unpack("<Q", start[:8])[0]) < MAX_PARSED_BYTES:
            yield from json.loads(b"{" + stream.read(length - 1))  # safetensors
        elif small and start.startswith(b"{"):
            yield from set(_keys(json.loads(file.read_bytes())))
        elif small and start.startswith(b"\x80"):
            yield from _pickled(file.read_bytes())


def _archived(file: Path) -> Iterator[str]:
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            yield member.filename.rpartition("/")[2]  # torch names the folder after the file
            if member.filename.endswith(".pkl") and member.file_size <= MAX_PARSED_BYTES:
                yield from _pickled(archive.read(member))


def _pickled(data: bytes) -> Iterator[str]:
    for opcode, text, _ in pickletools.genops(data):
        if "UNICODE" in opcode.name and NAME.fullmatch(str(text)):
            yield str(text)


def _keys(tree: Any, path: str = "") -> Iterator[str]:
    """Not within lists, which hold numbers or a history that grows."""
    for key, branch in tree.items() if isinstance(tree, dict) else ():
        yield f"{path}{key}"
        yield from _keys(branch, f"{path}{key}.")
