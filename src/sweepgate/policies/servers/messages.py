"""What the protocols share: msgpack, arrays as raw bytes, and distrust of an answer."""

import reprlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgpack
import numpy as np

from sweepgate.contracts.native import Array
from sweepgate.policies.process import TAIL_BYTES, HostError, Peer

NUMERIC_KINDS = "biuf"


def pack(message: Any, encode: Callable[[Any], Any]) -> bytes:
    """`encode` gives the protocol's form of a numpy array or scalar."""

    def default(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "OV":
            return encode(value)
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, tuple):
            return list(value)
        raise TypeError(f"a {type(value).__name__} in an observation cannot go to a server")

    # Without strict types msgpack reads a dict subclass's storage, and so a frame not yet drawn.
    return msgpack.packb(message, default=default, strict_types=True)


def unpack(data: bytes, decode: Callable[[dict[Any, Any]], Any]) -> Any:
    return msgpack.unpackb(data, object_hook=decode, strict_map_key=False)


def from_bytes(data: bytes, dtype: str, shape: list[int]) -> Array:
    """A writable array. numpy makes no objects from a buffer, so nothing here can unpickle."""
    return np.frombuffer(data, np.dtype(dtype)).reshape(shape).copy()


def numbers(actions: Any) -> Array:
    array = np.asarray(actions)
    if array.dtype.kind not in NUMERIC_KINDS or not array.ndim:
        raise ValueError(f"the actions are {reprlib.repr(actions)}, not an array of numbers")
    return array


def refusal(peer: Peer, text: object) -> HostError:
    """The error for an error that the server reported. A traceback's cause is at its end."""
    return peer.failed(f"reported an error: {str(text).strip()[-TAIL_BYTES:]}")


@contextmanager
def understanding(peer: Peer, answer: object) -> Iterator[None]:
    """Whatever goes wrong while `answer` is taken apart is the server's fault."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, EOFError) as error:
        why = f"no {error}" if isinstance(error, KeyError) else str(error) or type(error).__name__
        raise peer.failed(
            f"answered {reprlib.repr(answer)}, which is not of its protocol ({why}); "
            "check that `policy` names the protocol that the server speaks"
        ) from error
