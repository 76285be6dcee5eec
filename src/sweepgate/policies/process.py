"""A process that serves a policy or a benchmark: its life, its log, and errors that quote it."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from sweepgate.base.errors import Killed, SweepgateError
from sweepgate.base.secrets import FILTER_SECONDS, open_log, redact

REAPER = Path(__file__).with_name("process_reaper.py")
TAIL_LINES = 20  # the end of a traceback, and what was printed just before it
TAIL_BYTES = 3000  # a progress bar is one endless line, and the text goes into every error row
EXIT_SECONDS = 1.0  # a connection drops a moment before the exit status can be read


class HostError(SweepgateError):
    """The interpreter or server failed, and has to be started anew."""


class HostKilled(HostError, Killed):
    pass


@dataclass(frozen=True)
class Peer:
    """The other end of a connection. It has a `process` if this job started it."""

    name: str
    log: Path
    log_start: int = 0  # what lies before this offset is from an earlier process
    process: subprocess.Popen[bytes] | None = None
    output: IO[bytes] | None = None  # the stream that it writes its log through

    def failed(self, cause: str, kind: type[HostError] = HostError) -> HostError:
        """The error to raise, with the end of the log. The log gets the cause in turn."""
        message = redact(f"{self.name} {cause}")
        tail = self._tail_before(message)
        return kind(f"{message}\nlog: {self.log}" + (f", which ends:\n{tail}" if tail else ""))

    def lost(self, cause: object) -> HostError:
        """The error for a connection that broke."""
        if self.process is not None:
            with suppress(subprocess.TimeoutExpired):
                return self.failed(*_fate(self.process.wait(EXIT_SECONDS)))
        return self.failed(f"dropped the connection ({cause})")

    def note(self, text: str) -> None:
        with self.log.open("a", encoding="utf-8", errors="replace") as stream:
            print(f"[sweepgate] {redact(text)}", file=stream)

    def _tail_before(self, message: str) -> str:
        """The message follows the process's output, so once it is in the log, all of that is."""
        if self.output is None or self.output.closed:
            self.note(message)
            return ""
        line = f"[sweepgate] {message}\n".encode(errors="replace")
        start = max(self.log_start, self.log.stat().st_size - TAIL_BYTES)
        os.write(self.output.fileno(), line)
        deadline = time.monotonic() + FILTER_SECONDS
        with self.log.open("rb") as stream:
            stream.seek(start)
            text = stream.read()
            while line not in text and time.monotonic() < deadline:
                time.sleep(0.01)
                text += stream.read()
        lines = (text.rpartition(line)[0] if line in text else text)[-TAIL_BYTES:].splitlines()
        return b"\n".join(lines[-TAIL_LINES:]).decode(errors="replace")


def _fate(status: int) -> tuple[str, type[HostError]]:
    number = abs(status) if status < 0 else status - 128
    if number not in set(signal.Signals):
        return f"exited with status {status}", HostError
    if number == signal.SIGKILL:
        return "was killed by SIGKILL, as happens when memory runs out", HostKilled
    return f"was killed by {signal.Signals(number).name}", HostError


def with_home(word: str) -> str:
    """There is no shell to expand `~`."""
    return str(Path(word).expanduser()) if word.startswith("~/") else word


def filled(word: str, values: Mapping[str, str]) -> str:
    """In one pass, so that a placeholder inside a value stays text."""
    return re.sub("|".join(map(re.escape, values)), lambda match: values[match[0]], word)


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
    variables: Mapping[str, str | None] | None = None,
) -> Iterator[Peer]:
    """Run `command` until the block or this process ends. Its output is appended to `log`.

    `variables` are set for it, or unset where they are None.
    """
    with open_log(log) as stream:
        log_start = log.stat().st_size
        process_reaper = subprocess.Popen(
            [sys.executable, "-P", REAPER, str(os.getpid()), json.dumps(variables or {}), *command],
            stdin=stdin.fileno() if stdin else subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
            env={**os.environ, "PYTHONUNBUFFERED": "1"},  # or a crash loses the last lines
            start_new_session=True,  # it has to outlive a kill of our process group
        )
        try:
            yield Peer(name, log, log_start, process_reaper, stream)
        finally:
            process_reaper.terminate()
            process_reaper.wait()
