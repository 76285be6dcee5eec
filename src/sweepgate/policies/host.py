"""The script that serves a policy in its own interpreter, and the wire that it speaks.

It runs on Python 3.8 and later with any numpy, and needs nothing of sweepgate but the recorder.
The library imports the wire and the seeding from here, so that both ends share one definition.

A message is a JSON tree and then the raw bytes of its arrays. Nothing is pickled.
"""

from __future__ import annotations

import importlib
import importlib.util
import io
import json
import os
import random
import socket
import struct
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

OLDEST_PYTHON = (3, 8)
LENGTH = struct.Struct("<Q")
LOAD_SEED = 0  # what `load` draws, such as a layer that the weights lack, is the same in every job


def seed_globals(seed: int) -> None:
    """Seed the generators that models draw from without being asked."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)


def send(channel: socket.socket, value: Any) -> None:
    """Send all of `value`, or raise `TypeError` having sent nothing."""
    channel.sendall(pack(value))


def pack(value: Any) -> bytes:
    buffers: list[bytes] = []
    tree = _encode(value, buffers)
    header = json.dumps([tree, [len(buffer) for buffer in buffers]]).encode()
    return b"".join([LENGTH.pack(len(header)), header, *buffers])


def receive(channel: socket.socket) -> Any:
    """The next value, with writable arrays. `EOFError` if the other end has gone."""
    return _next(channel.recv_into)


def unpack(data: bytes) -> Any:
    return _next(io.BytesIO(data).readinto)


def _next(read_into: Callable[[memoryview], int]) -> Any:
    def read(size: int) -> bytearray:
        buffer = bytearray(size)
        view = memoryview(buffer)
        while view:
            count = read_into(view)
            if not count:
                raise EOFError("the connection closed")
            view = view[count:]
        return buffer

    (length,) = LENGTH.unpack(read(LENGTH.size))
    tree, sizes = json.loads(read(length))
    return _decode(tree, iter([read(size) for size in sizes]))


def _encode(value: Any, buffers: list[bytes]) -> Any:
    if hasattr(value, "detach"):  # a torch tensor, perhaps on a GPU
        value = value.detach().cpu().numpy()
    if hasattr(value, "__array__"):  # first, since numpy's float64 is a float too
        array = np.asarray(value)
        if array.dtype.kind in "OV":
            raise TypeError(f"an array of dtype {array.dtype} cannot go between interpreters")
        buffers.append(array.tobytes())
        kind = "scalar" if isinstance(value, np.generic) else "array"
        return [kind, [array.dtype.str, array.shape]]
    if value is None or isinstance(value, (bool, int, float, str)):
        return ["plain", value]
    if isinstance(value, bytes):
        buffers.append(value)
        return ["bytes", None]
    if isinstance(value, Mapping):
        return ["dict", [_encode((key, value[key]), buffers) for key in value]]
    if isinstance(value, (list, tuple)):
        kind = "list" if isinstance(value, list) else "tuple"
        return [kind, [_encode(item, buffers) for item in value]]
    raise TypeError(
        f"a {type(value).__name__} cannot go between interpreters; "
        "use arrays, numbers, text, and lists, tuples or dicts of them"
    )


def _decode(tree: Any, buffers: Iterator[bytearray]) -> Any:
    kind, content = tree
    if kind == "plain":
        return content
    if kind == "bytes":
        return bytes(next(buffers))
    if kind in ("array", "scalar"):
        array = np.frombuffer(next(buffers), content[0]).reshape(content[1])
        return array if kind == "array" else array[()]
    return {"dict": dict, "list": list, "tuple": tuple}[kind](
        _decode(item, buffers) for item in content
    )


class Host:
    """What the other end may ask for."""

    model: Any

    def load(
        self,
        root: str,
        where: str,
        name: str,
        weights: str | None,
        options: dict[str, Any],
        seed: int,
    ) -> None:
        """`where` is a module under `root`, or a file."""
        if root not in sys.path:
            sys.path.insert(0, root)
        if where.endswith(".py"):
            spec = importlib.util.spec_from_file_location(f"{Path(where).stem}_policy", where)
            assert spec is not None and spec.loader is not None
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
        else:
            module = importlib.import_module(where)
        load = getattr(module, name)
        seed_globals(seed)
        self.model = load(Path(weights) if weights else None, **options)

    def seed(self, seed: int) -> None:
        seed_globals(seed)

    def has(self, method: str) -> bool:
        return callable(getattr(self.model, method, None))

    def call(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = getattr(self.model, method)(*args, **kwargs)
        return None if method in ("reset", "close") else result  # these may return anything


def serve(recorder: Any, package: str) -> None:
    """Answer requests on the socket that came as standard input, each with what it has used."""
    channel = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # a policy that reads its input finds none
    host, notes = Host(), recorder.Notes(package)
    while True:
        try:
            request, args = receive(channel)
        except (EOFError, ConnectionError):
            return
        try:
            with recorder.recording(notes):
                result = getattr(host, request)(*args)
            notes.pull()
            send(channel, (True, result, json.dumps(notes.events)))
        except Exception as error:
            traceback.print_exc()
            send(channel, (False, f"{type(error).__name__}: {error}", json.dumps(notes.events)))
        notes.events.clear()


if __name__ == "__main__":  # PACKAGE [FILE]: serve its policy, or write where it would be found
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"this is Python {sys.version.split()[0]}")
    here = Path(__file__).resolve().parent
    sys.path[:] = [str(here.parent / "base/recording"), *(p for p in sys.path if Path(p) != here)]
    sweepgate_recorder = importlib.import_module("sweepgate_recorder")
    del sys.path[0]
    if sys.argv[2:]:
        Path(sys.argv[2]).write_text(json.dumps(sweepgate_recorder.import_roots(sys.argv[1])))
    else:
        serve(sweepgate_recorder, sys.argv.pop())
