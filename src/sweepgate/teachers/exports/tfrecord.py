"""TFRecord files of `tf.train.Example`, without TensorFlow.

An example is a whole episode and nearly all of it is frames. A protobuf library would load them to
reach the actions; walking the wire format over a memory map leaves them on the disk. For the same
reason the checksums are not verified.
"""

import mmap
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sweepgate.contracts.native import Array

HEADER, FOOTER = 12, 4  # a length of 8 bytes and its checksum; the checksum of the record
DELIMITED = 2  # the one wire type in an example, whose lists of numbers are packed
BYTES, FLOATS = 1, 2  # the fields of a `Feature`; the third holds integers


def records(path: Path) -> Iterator[memoryview]:
    if not path.stat().st_size:
        return
    with path.open("rb") as stream:
        rest = memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ))
    while rest:
        end = HEADER + int.from_bytes(rest[:8], "little")
        if end + FOOTER > len(rest):
            raise ValueError("it ends inside a record")
        yield rest[HEADER:end]
        rest = rest[end + FOOTER :]


def features(example: memoryview) -> dict[str, memoryview]:
    """Each `Feature` by its name, still encoded."""
    entries = (dict(_fields(entry)) for _, body in _fields(example) for _, entry in _fields(body))
    return {str(entry[1], "utf-8"): entry[2] for entry in entries}


def strings(feature: memoryview) -> list[memoryview]:
    return _values(feature, BYTES)


def floats(feature: memoryview) -> Array:
    return np.frombuffer(b"".join(_values(feature, FLOATS)), "<f4")


def _values(feature: memoryview, kind: int) -> list[memoryview]:
    lists = dict(_fields(feature))
    if lists.keys() - {kind}:
        raise ValueError("a feature is not of the type that features.json gives")
    return [value for body in lists.values() for _, value in _fields(body)]


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        size, at = _varint(message, at)
        if tag & 7 != DELIMITED or at + size > len(message):
            raise ValueError("a record is no tf.train.Example")
        yield tag >> 3, message[at : at + size]
        at += size


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(message[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, at + count + 1
    raise ValueError("a record is no tf.train.Example")
