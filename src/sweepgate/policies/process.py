"""A process that serves a policy: its life, its log, and the errors that quote the log."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sweepgate.base.errors import SweepgateError

KEEPER = Path(__file__).with_name("keeper.py")
TAIL_LINES = 15  # the end of a traceback, and what was printed just before it
TAIL_BYTES = 3000  # a progress bar is one endless line, and the text goes into every error row
EXIT_SECONDS = 1.0  # a connection drops a moment before the exit status can be read


class HostError(SweepgateError):
    """The interpreter or server of a policy failed. The policy has to be opened anew."""


@dataclass(frozen=True)
class Peer:
    """The other end of a connection. It has a `process` if this job started it."""

    name: str
    log: Path
    log_start: int = 0  # what lies before this offset is from an earlier process
    process: subprocess.Popen[bytes] | None = None

    def failed(self, cause: str) -> HostError:
        """The error to raise, with the end of the log. The log gets the cause in turn."""
        message, tail = f"{self.name} {cause}", self._tail()
        self.note(message)
        return HostError(f"{message}\nlog: {self.log}" + (f", which ends:\n{tail}" if tail else ""))

    def lost(self, cause: object) -> HostError:
        """The error for a connection that broke."""
        if self.process is not None:
            with suppress(subprocess.TimeoutExpired):
                return self.failed(_fate(self.process.wait(EXIT_SECONDS)))
        return self.failed(f"dropped the connection ({cause})")

    def note(self, text: str) -> None:
        with self.log.open("a", encoding="utf-8", errors="replace") as stream:
            print(f"[sweepgate] {text}", file=stream)

    def _tail(self) -> str:
        if self.process is None:
            return ""
        with self.log.open("rb") as stream:
            stream.seek(max(self.log_start, stream.seek(0, os.SEEK_END) - TAIL_BYTES))
            lines = stream.read().decode(errors="replace").splitlines()
        return "\n".join(lines[-TAIL_LINES:])


def _fate(status: int) -> str:
    number = abs(status) if status < 0 else status - 128
    if number not in set(signal.Signals):
        return f"exited with status {status}"
    hint = ", as happens when memory runs out" if number == signal.SIGKILL else ""
    return f"was killed by {signal.Signals(number).name}{hint}"


def find_program(word: str, key: str) -> str:
    """A path, or a name on PATH. Links stay unresolved: a virtual environment's python is one."""
    path = Path(word).expanduser()
    if found := shutil.which(str(path) if word.startswith("~") else word):
        return str(Path(found).absolute())
    if path.is_dir():
        problem = "is a folder; name the program in it, such as bin/python"
    elif path.exists():
        problem = "is not an executable on PATH; make it executable and give its path"
    elif " " in word:
        problem = "was not found; no shell reads it, so it has to be one program without arguments"
    else:
        problem = "was not found, as a path or on PATH"
    raise SweepgateError(f"{key}: '{word}' {problem}")


@contextmanager
def start(
    name: str,
    command: Sequence[str],
    log: Path,
    stdin: socket.socket | None = None,
    unset: Sequence[str] = (),
) -> Iterator[Peer]:
    """Run `command` until the block or this process ends. Its output is appended to `log`."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as stream:
        log_start = stream.tell()
        keeper = subprocess.Popen(
            [sys.executable, "-P", KEEPER, str(os.getpid()), ",".join(unset), *command],
            stdin=stdin.fileno() if stdin else subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
            env={**os.environ, "PYTHONUNBUFFERED": "1"},  # or a crash loses the last lines
            start_new_session=True,  # it has to outlive a kill of our process group
        )
    try:
        yield Peer(name, log, log_start, keeper)
    finally:
        keeper.terminate()
        keeper.wait()
