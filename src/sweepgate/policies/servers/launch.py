"""Reaching a server, after starting it if the checkpoint says how."""

import importlib
import os
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from sweepgate.base import recording
from sweepgate.base.recording.sweepgate_recorder import Notes
from sweepgate.policies.base import Policy
from sweepgate.policies.process import Peer, filled, start, with_home
from sweepgate.policies.servers.settings import SCHEMES, Server

CONNECT_SECONDS = 30  # a firewall that drops packets never refuses
RETRY_SECONDS = 0.1
RECORDER = str(Path(recording.__file__).parent)  # on PYTHONPATH, its sitecustomize.py starts it


@contextmanager
def open_server(server: Server, weights: Path | None, log: Path, notes: Notes) -> Iterator[Policy]:
    client = importlib.import_module(f"{__package__}.{SCHEMES[server.scheme].module}")
    with ExitStack() as stack:
        if server.command:
            server = replace(server, port=stack.enter_context(_free_port()))
        name = f"the {server.scheme} server at {server.address}"
        if server.command:
            variables = stack.enter_context(_recorded(server, notes))
            peer = stack.enter_context(start(name, _command(server, weights), log, None, variables))
        else:
            log.parent.mkdir(parents=True, exist_ok=True)
            peer = Peer(name, log)
        connection = stack.enter_context(_reach(server, peer))
        yield stack.enter_context(client.connect(connection, server, peer))


@contextmanager
def _recorded(server: Server, notes: Notes) -> Iterator[dict[str, str]]:
    """The variables under which each Python process of the server reports to `notes`."""
    module = next((word for before, word in pairwise(server.command) if before == "-m"), "")
    with tempfile.NamedTemporaryFile(suffix=".notes") as file:
        notes.follow(file)
        notes.add("variable", "PYTHONPATH")
        try:
            yield {
                "PYTHONPATH": os.pathsep.join(filter(None, [RECORDER, os.getenv("PYTHONPATH")])),
                "SWEEPGATE_NOTES": os.pathsep.join([file.name, module.partition(".")[0]]),
            }
        finally:
            notes.follow(None)


def _command(server: Server, weights: Path | None) -> list[str]:
    values = {"{port}": str(server.port), "{weights}": str(weights)}
    kept = f"PYTHONPATH={RECORDER}{os.pathsep}"  # or `env PYTHONPATH=src` would drop the recorder
    words = [with_home(word).replace("PYTHONPATH=", kept) for word in server.command]
    return [filled(word, values) for word in words]


@contextmanager
def _free_port() -> Iterator[int]:
    """A TCP port that no other job takes during the minutes before the server binds it.

    Two jobs with one port would both score the first server's weights. Holding the UDP port of the
    same number is the lock: it hinders no server, and the kernel frees it when we die.
    """
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        with socket.socket(type=socket.SOCK_DGRAM) as lock:
            try:
                lock.bind(("127.0.0.1", port))
            except OSError:
                continue
            yield port
            return


def _reach(server: Server, peer: Peer) -> socket.socket:
    """A TCP connection, never through a proxy. Our own server is awaited while it lives."""
    while True:
        try:
            connection = socket.create_connection((server.host, server.port), CONNECT_SECONDS)
        except OSError as error:
            if peer.process is None:
                raise peer.failed(
                    f"cannot be reached ({error}); start it, or let each job do so with `serve`"
                ) from error
            if peer.process.poll() is not None:
                raise peer.lost(error) from error
            time.sleep(RETRY_SECONDS)
        else:
            connection.settimeout(None)
            return connection
