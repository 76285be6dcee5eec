"""GR00T's protocol: `{endpoint, data}` over a ZeroMQ request socket."""

import io
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import zmq

from sweepgate.contracts.native import Array, Observation
from sweepgate.policies.process import Peer
from sweepgate.policies.servers.gr00t_layout import Modalities
from sweepgate.policies.servers.messages import from_bytes, pack, refusal, understanding, unpack
from sweepgate.policies.servers.settings import Gr00tOptions, Server


class Gr00tPolicy:
    def __init__(self, requests: Any, monitor: Any, server: Server, peer: Peer) -> None:
        assert isinstance(server.options, Gr00tOptions)
        self.requests, self.contract, self.peer = requests, server.contract, peer
        self.poller = zmq.Poller()
        self.poller.register(requests, zmq.POLLIN)
        self.poller.register(monitor, zmq.POLLIN)
        self.encode = _encode_npy  # the first request holds no array
        config = self._call("get_modality_config", {})
        with understanding(peer, config):
            self.modalities = Modalities.read(config)
        if (server.options.arrays or self.modalities.arrays) == "msgpack_numpy":
            self.encode = _encode_msgpack_numpy
        peer.note(f"{peer.name} has {self.modalities}")

    def reset(self, seed: int) -> None:
        if self.modalities.batched:
            self._call("reset", {"options": {"seed": seed}})

    def act(self, observation: Observation) -> Array | dict[str, Array]:
        data = self.modalities.observation(observation, observation[self.contract.instruction])
        if self.modalities.batched:
            data = {"observation": data, "options": None}
        answer = self._call("get_action", data)
        with understanding(self.peer, answer):
            parts = self.modalities.actions(answer)
            if self.contract.action and self.contract.action.keys:
                return parts  # the contract joins them, in its own order
            return np.concatenate(list(parts.values()), axis=1)

    def _call(self, endpoint: str, data: dict[str, Any]) -> Any:
        self.requests.send(pack({"endpoint": endpoint, "data": data}, self.encode))
        if self.requests not in dict(self.poller.poll()):
            raise self.peer.lost("it died, or does not speak ZeroMQ")
        frame = self.requests.recv()
        if frame == b"ERROR":
            raise refusal(self.peer, "it gave no reason")
        with understanding(self.peer, frame):
            answer = unpack(frame, _decode)
        if isinstance(answer, dict) and "error" in answer:
            raise refusal(self.peer, answer["error"])
        return answer


@contextmanager
def connect(connection: socket.socket, server: Server, peer: Peer) -> Iterator[Gr00tPolicy]:
    host, ipv6 = connection.getpeername()[0], connection.family == socket.AF_INET6
    connection.close()  # it showed which address listens; ZeroMQ makes its own
    context = zmq.Context()
    try:
        requests = context.socket(zmq.REQ)
        requests.ipv6 = ipv6
        # ZeroMQ would reconnect in silence and wait for ever for the answer of a dead server.
        monitor = requests.get_monitor_socket(zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED)
        requests.connect(f"tcp://{f'[{host}]' if ipv6 else host}:{server.port}")
        yield Gr00tPolicy(requests, monitor, server, peer)
    finally:
        context.destroy(linger=0)


def _encode_npy(value: Any) -> dict[Any, Any]:
    stream = io.BytesIO()
    np.save(stream, value, allow_pickle=False)
    return {"__ndarray_class__": True, "as_npy": stream.getvalue()}


def _encode_msgpack_numpy(value: Any) -> dict[Any, Any]:
    return {
        b"nd": True,
        b"type": value.dtype.str,
        b"kind": b"",
        b"shape": list(value.shape),
        b"data": value.tobytes(),
    }


def _decode(value: dict[Any, Any]) -> Any:
    """Either encoding. The msgpack-numpy package is not used, because it unpickles."""
    if "__ndarray_class__" in value:
        return np.lib.format.read_array(io.BytesIO(value["as_npy"]), allow_pickle=False)
    if b"nd" in value:
        if value.get(b"kind"):
            raise ValueError("an array of objects or records, which is never decoded")
        return from_bytes(value[b"data"], value[b"type"], value.get(b"shape", []))
    return value
