"""vla-eval's protocol: numbered envelopes, with a start and an end to each episode."""

import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from sweepgate.contracts.native import Array, Observation
from sweepgate.policies.process import Peer
from sweepgate.policies.servers.messages import from_bytes, numbers, pack, refusal, understanding
from sweepgate.policies.servers.settings import Server, VlaEvalOptions
from sweepgate.policies.servers.websocket import WebSocket, open_websocket

PROTOCOL_VERSION = 1
IMAGES = "images/"  # a contract's keys are flat, and its servers read observation["images"][name]


class VlaEvalPolicy:
    def __init__(self, websocket: WebSocket, server: Server) -> None:
        assert isinstance(server.options, VlaEvalOptions)
        self.websocket, self.task = websocket, server.options.task
        self.instruction_key = server.contract.instruction
        self.number = 0
        self.seed = 0
        self.in_episode = False

    def greet(self) -> None:
        self._send("hello", {"harness_version": "sweepgate", "protocol_version": PROTOCOL_VERSION})
        hello, peer = self._receive("hello"), self.websocket.peer
        if (version := hello.get("protocol_version")) != PROTOCOL_VERSION:
            raise peer.failed(f"speaks version {version} of the protocol, not {PROTOCOL_VERSION}")
        peer.note(f"{peer.name} says {hello}")

    def reset(self, seed: int) -> None:
        """The next episode starts with its first observation, which names its task."""
        if self.in_episode:
            self._send("episode_end", {})
        self.seed, self.in_episode = seed, False

    def act(self, observation: Observation) -> Array:
        instruction = observation[self.instruction_key]
        if not self.in_episode:
            task = {"name": instruction, **self.task}
            self._send("episode_start", {"task": task, "seed": self.seed})
            self.in_episode = True
        self._send("observation", {**_nest_images(observation), "task_description": instruction})
        answer = self._receive("action")
        with understanding(self.websocket.peer, answer):
            return numbers(answer["action"] if "action" in answer else answer["actions"])

    def _send(self, kind: str, payload: dict[str, Any]) -> None:
        self.number += 1
        envelope = {"type": kind, "payload": payload, "seq": self.number, "timestamp": time.time()}
        self.websocket.send(pack(envelope, _encode))

    def _receive(self, kind: str) -> dict[str, Any]:
        envelope = self.websocket.receive(_decode)
        with understanding(self.websocket.peer, envelope):
            seen, payload = (envelope["type"], envelope["seq"]), dict(envelope["payload"])
            if envelope["type"] == "error":
                raise refusal(self.websocket.peer, payload.get("error", payload))
            if seen != (kind, self.number):
                raise ValueError(f"expected {kind} number {self.number}")
            return payload


@contextmanager
def connect(connection: socket.socket, server: Server, peer: Peer) -> Iterator[VlaEvalPolicy]:
    with open_websocket(connection, server, peer) as websocket:
        policy = VlaEvalPolicy(websocket, server)
        policy.greet()
        yield policy  # the server ends the last episode when the connection closes


def _nest_images(observation: Observation) -> dict[str, Any]:
    payload: dict[str, Any] = {}
    for key, value in observation.items():
        if key.startswith(IMAGES):
            payload.setdefault("images", {})[key.removeprefix(IMAGES)] = value
        else:
            payload[key] = value
    return payload


def _encode(value: Any) -> Any:
    """Frames go raw too: the server reads either form, and PNG would only cost time."""
    if isinstance(value, np.generic):
        return value.item()
    return {
        "__ndarray__": True,
        "data": value.tobytes(),
        "dtype": value.dtype.str,
        "shape": list(value.shape),
    }


def _decode(value: dict[Any, Any]) -> Any:
    if "__ndarray__" in value:
        return from_bytes(value["data"], value["dtype"], value["shape"])
    return value
