"""A policy in another interpreter, which runs `host.py`."""

import json
import os
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from sweepgate.base.environment import expand
from sweepgate.base.errors import SweepgateError
from sweepgate.base.recording.sweepgate_recorder import Notes
from sweepgate.base.sources import find_source, split_reference, top_package
from sweepgate.campaign.model import Checkpoint
from sweepgate.policies import host
from sweepgate.policies.process import EXIT_SECONDS, TAIL_BYTES, Peer, find_program, start

OUR_VARIABLES = ("PYTHONPATH", "PYTHONHOME")  # they would put our packages before its own
PROBE_SECONDS = 120  # Python and numpy start far sooner, even from a cold network file system


def their_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in OUR_VARIABLES}


class Interpreter:
    """Our end of the socket."""

    def __init__(self, channel: socket.socket, peer: Peer, notes: Notes) -> None:
        self.channel, self.peer, self.notes = channel, peer, notes

    def ask(self, request: str, *args: Any) -> Any:
        """Call a method of `host.Host`."""
        try:
            host.send(self.channel, (request, args))
            succeeded, answer, used = host.receive(self.channel)
        except (EOFError, OSError) as error:
            raise self.peer.lost(error) from error
        for event in json.loads(used):
            self.notes.add(*event)
        if not succeeded:
            raise self.peer.failed(f"raised {answer}")
        return answer

    def seed(self, seed: int) -> None:
        self.ask("seed", seed)


class RemoteModel:
    """Has just the methods of the object that `load` returned, so a benchmark can adopt it."""

    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter = interpreter
        self._has = cache(lambda name: interpreter.ask("has", name))

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_") or not self._has(name):
            raise AttributeError(f"the policy has no method '{name}'")
        return lambda *args, **kwargs: self._interpreter.ask("call", name, args, kwargs)


def find_remote_source(checkpoint: Checkpoint, key: str) -> tuple[Path, Path]:
    """As `find_source`, in the checkpoint's interpreter, which is checked on the way."""
    assert checkpoint.python is not None
    where, _ = split_reference(checkpoint.policy, f"{key}policy")
    python = find_program(checkpoint.python, f"{key}python")
    try:
        roots = _import_roots(python, top_package(where))
    except SweepgateError as error:
        raise SweepgateError(f"{key}python: {error}") from error
    if where.endswith(".py"):
        return find_source(where, f"{key}policy")
    for root in (*roots, Path.cwd()):
        base = root.joinpath(*where.split("."))
        for file in (base / "__init__.py", Path(f"{base}.py")):
            if file.is_file():
                return root, file
    raise SweepgateError(
        f"{key}policy: no module '{where}' is installed for {python} or in the working directory; "
        "PYTHONPATH is not passed on, so install it there or name its file"
    )


@cache  # a campaign's checkpoints mostly share one interpreter and one package
def _import_roots(python: str, package: str) -> tuple[Path, ...]:
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "roots.json")  # not its output, where site hooks print too
        try:
            run = subprocess.run(
                [python, host.__file__, package, answer],
                env=their_environment(),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=PROBE_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise SweepgateError(f"{python} does not run: {error}") from error
        if answer.exists():
            return tuple(map(Path, json.loads(answer.read_text())))
    said = run.stderr[-TAIL_BYTES:].decode(errors="replace").strip().rpartition("\n")[2]
    major, minor = host.OLDEST_PYTHON
    raise SweepgateError(
        f"{python} cannot host a policy ({said or f'exit status {run.returncode}'}); "
        f"it has to be Python {major}.{minor} or later, with numpy"
    )


@contextmanager
def open_interpreter(
    checkpoint: Checkpoint, weights: Path | None, log: Path, seed: int, notes: Notes
) -> Iterator[Interpreter]:
    """Start the interpreter and load the policy in it."""
    assert checkpoint.python is not None
    root, file = find_remote_source(checkpoint, "")
    where, name = split_reference(checkpoint.policy, "policy")
    command = [find_program(checkpoint.python, "python"), host.__file__, top_package(where)]
    ours, theirs = socket.socketpair()
    title = f"the policy in {checkpoint.python}"
    with ours, theirs, start(title, command, log, theirs, dict.fromkeys(OUR_VARIABLES)) as peer:
        theirs.close()
        interpreter = Interpreter(ours, peer, notes)
        source = str(file) if where.endswith(".py") else where
        options = expand(checkpoint.options)
        interpreter.ask("load", str(root), source, name, weights and str(weights), options, seed)
        yield interpreter
        ours.close()  # it now exits by itself, and flushes the files that the policy left open
        assert peer.process is not None
        with suppress(subprocess.TimeoutExpired):
            peer.process.wait(EXIT_SECONDS)
