"""Starting a benchmark's interpreter or container, and asking it things."""

import csv
import io
import json
import os
import shutil
import socket
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import locate, path_of
from sweepgate.base.gpus import visible_gpus
from sweepgate.base.recording.sweepgate_recorder import SWEEPGATE, Notes
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.policies.host import receive, send
from sweepgate.policies.interpreter import OUR_VARIABLES
from sweepgate.policies.process import Peer, find_program, start
from sweepgate.remote.messages import from_plain, to_plain

SCRIPT = Path(__file__).with_name("start.py")


class Connection:
    """To one host. After a crash, the next request starts another."""

    def __init__(self, settings: BenchmarkSettings, log: Path, data: Iterable[str]) -> None:
        self._settings, self._log = settings, log
        self._command = command_of(settings, data)
        self._name = f"the benchmark in {settings.container or settings.python}"
        self._stack = ExitStack()
        self._open: tuple[socket.socket, Peer] | None = None
        self.notes = Notes()  # what a plug-in has used there
        self.hosts = 0  # that have been started
        self.facts = self._start()

    def ask(self, request: str, *arguments: Any) -> Any:
        """Call a method of `host.Host`."""
        channel, peer = self.connect()
        try:
            send(channel, (request, to_plain(arguments)))
            error, answer, used = receive(channel)
        except (EOFError, OSError) as lost:
            failure = peer.lost(lost)
            self.close()
            raise failure from lost
        for event in json.loads(used) if used else ():
            self.notes.add(*event)
        if error is None:
            return from_plain(answer)
        if error == SweepgateError.__name__:
            raise SweepgateError(answer)
        if error == ValueError.__name__:
            raise ValueError(answer)
        raise peer.failed(f"raised {error}: {answer}")

    @property
    def is_open(self) -> bool:
        return self._open is not None

    def connect(self) -> tuple[socket.socket, Peer]:
        if self._open is None:
            self._start()
        assert self._open is not None
        return self._open

    def close(self) -> None:
        self._open = None
        self._stack.close()

    def _start(self) -> dict[str, Any]:
        ours, theirs = socket.socketpair()
        with theirs:
            started = start(
                self._name, self._command, self._log, theirs, dict.fromkeys(OUR_VARIABLES)
            )
            self._open = ours, self._stack.enter_context(started)
        self._stack.enter_context(ours)
        self.hosts += 1
        return dict(self.ask("load", dict(self._settings)))


def command_of(settings: BenchmarkSettings, data: Iterable[str]) -> list[str]:
    """`data` are further paths that a container has to see."""
    if settings.container is None:
        return [find_program(str(settings.python), "benchmark.python"), str(SCRIPT)]
    image = locate(settings.container, "benchmark.container")
    if not (runtime := shutil.which("apptainer") or shutil.which("singularity")):
        raise SweepgateError("benchmark.container: neither apptainer nor singularity is on PATH")
    adapter = settings.name.rpartition(":")[0]
    named = [*data, settings.root, adapter if adapter.endswith(".py") else None]
    paths = [Path(SWEEPGATE), Path.cwd(), *(path_of(text, "") for text in named if text)]
    folders = {path if path.is_dir() else path.parent for path in paths if path.exists()}
    mounts = [word for folder in sorted(folders) for word in ("--mount", _mount(folder))]
    return [
        *(
            runtime,
            "exec",
            *["--nv"] * bool(visible_gpus()),
            *mounts,
            "--pwd",
            os.fspath(Path.cwd()),
        ),
        # Without -s, the packages in the user's home would come before the image's.
        *(str(image), settings.python or "python3", "-s", str(SCRIPT)),
    ]


def _mount(folder: Path) -> str:
    """Apptainer reads it as a row of CSV."""
    row = io.StringIO()
    csv.writer(row, lineterminator="").writerow(["type=bind", f"src={folder}", f"dst={folder}"])
    return row.getvalue()
