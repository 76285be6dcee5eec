"""Reaching a server, after starting it if the checkpoint says how."""

import importlib
import re
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from sweepgate.base.digests import digest_of, digest_path
from sweepgate.base.errors import SweepgateError
from sweepgate.base.sources import digest_source, find_source
from sweepgate.policies.base import Policy
from sweepgate.policies.process import Peer, find_program, start
from sweepgate.policies.servers.settings import SCHEMES, Server

CONNECT_SECONDS = 30  # a firewall that drops packets never refuses
RETRY_SECONDS = 0.1
# What a command reads. Other files that it names may be its output, which changes with each run.
INPUT_SUFFIXES = (".sh", ".yaml", ".yml", ".toml")


def server_digest(server: Server, key: str) -> str:
    """A digest of the address, or of the command with the scripts and configs that it names."""
    if not server.command:
        return digest_of(server.scheme, server.address)
    find_program(server.command[0], f"{key}serve")
    sources = []
    for before, word in pairwise(("", *server.command)):
        file = Path(_expand(word).rpartition("=")[2]).absolute()
        if before == "-m":
            with suppress(SweepgateError):  # it may be installed for the server's Python alone
                sources.append(digest_source(*find_source(word, key)))
        elif file.suffix == ".py" and file.is_file():
            sources.append(digest_source(file.parent, file))
        elif file.suffix in INPUT_SUFFIXES and file.is_file():
            sources.append(digest_path(file))
    return digest_of(server.scheme, server.command, sources)


@contextmanager
def open_server(server: Server, weights: Path | None, log: Path) -> Iterator[Policy]:
    client = importlib.import_module(f"{__package__}.{SCHEMES[server.scheme].module}")
    with ExitStack() as stack:
        if server.command:
            server = replace(server, port=stack.enter_context(_free_port()))
        name = f"the {server.scheme} server at {server.address}"
        if server.command:
            peer = stack.enter_context(start(name, _command(server, weights), log))
        else:
            log.parent.mkdir(parents=True, exist_ok=True)
            peer = Peer(name, log)
        connection = stack.enter_context(_reach(server, peer))
        yield stack.enter_context(client.connect(connection, server, peer))


def _expand(word: str) -> str:
    """There is no shell to expand `~`."""
    return str(Path(word).expanduser()) if word.startswith("~/") else word


def _command(server: Server, weights: Path | None) -> list[str]:
    values = {"{port}": str(server.port), "{weights}": str(weights)}
    words = [_expand(word) for word in server.command]
    return [re.sub(r"\{port\}|\{weights\}", lambda m: values[m[0]], word) for word in words]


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
