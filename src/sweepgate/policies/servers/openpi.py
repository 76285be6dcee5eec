"""openpi's protocol: the server's metadata, then one answer to each observation."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from sweepgate.contracts.native import Array, Observation
from sweepgate.policies.process import Peer
from sweepgate.policies.servers.messages import from_bytes, numbers, pack, understanding
from sweepgate.policies.servers.settings import Server
from sweepgate.policies.servers.websocket import WebSocket, open_websocket

# The metadata follows the handshake at once. A vla-eval server would wait for us for ever.
METADATA_SECONDS = 60


class OpenpiPolicy:
    def __init__(self, websocket: WebSocket, instruction_key: str) -> None:
        self.websocket, self.instruction_key = websocket, instruction_key

    def reset(self, seed: int) -> None:
        """The protocol has neither a reset nor a seed."""

    def act(self, observation: Observation) -> Array:
        message = {**observation, "prompt": observation[self.instruction_key]}
        self.websocket.send(pack(message, _encode))
        answer = self.websocket.receive(_decode)
        with understanding(self.websocket.peer, answer):
            return numbers(answer["actions"])


@contextmanager
def connect(connection: socket.socket, server: Server, peer: Peer) -> Iterator[OpenpiPolicy]:
    with open_websocket(connection, server, peer) as websocket:
        try:
            metadata = websocket.receive(_decode, METADATA_SECONDS)
        except TimeoutError as error:
            raise peer.failed("sent no metadata; is it a vla-eval:// server?") from error
        with understanding(peer, metadata):
            peer.note(f"{peer.name} has the metadata {dict(metadata)}")
        yield OpenpiPolicy(websocket, server.contract.instruction)


def _encode(value: Any) -> dict[bytes, Any]:
    if isinstance(value, np.generic):
        return {b"__npgeneric__": True, b"data": value.item(), b"dtype": value.dtype.str}
    return {
        b"__ndarray__": True,
        b"data": value.tobytes(),
        b"dtype": value.dtype.str,
        b"shape": list(value.shape),
    }


def _decode(value: dict[Any, Any]) -> Any:
    if b"__ndarray__" in value:
        return from_bytes(value[b"data"], value[b"dtype"], value[b"shape"])
    if b"__npgeneric__" in value:
        return np.dtype(value[b"dtype"]).type(value[b"data"])
    return value
