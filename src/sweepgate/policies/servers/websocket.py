"""The WebSocket under the openpi and vla-eval protocols."""

import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.sync.client import ClientConnection, connect

from sweepgate.policies.process import EXIT_SECONDS, Peer
from sweepgate.policies.servers.messages import refusal, understanding, unpack
from sweepgate.policies.servers.settings import Server


class WebSocket:
    def __init__(self, connection: ClientConnection, peer: Peer) -> None:
        self.connection, self.peer = connection, peer

    def send(self, data: bytes) -> None:
        with suppress(ConnectionClosed):  # `receive` says so, after any last words of the server
            self.connection.send(data)

    def receive(self, decode: Callable[[Any], Any], timeout: float | None = None) -> Any:
        try:
            frame = self.connection.recv(timeout)
        except ConnectionClosed as error:
            raise self.peer.lost(error) from error
        if isinstance(frame, str):
            raise refusal(self.peer, frame)
        with understanding(self.peer, frame):
            return unpack(frame, decode)


@contextmanager
def open_websocket(connection: socket.socket, server: Server, peer: Peer) -> Iterator[WebSocket]:
    with ExitStack() as stack:
        try:
            opened = stack.enter_context(
                connect(
                    f"ws://{server.address}",
                    sock=connection,
                    proxy=None,
                    compression=None,
                    max_size=None,
                    # A server that compiles its model answers nothing for minutes, pings included.
                    open_timeout=None,
                    ping_interval=None,
                    close_timeout=EXIT_SECONDS,
                )
            )
        except (WebSocketException, OSError) as error:
            raise peer.failed(
                f"opened no WebSocket ({error}); check the protocol and port in `policy`"
            ) from error
        yield WebSocket(opened, peer)
