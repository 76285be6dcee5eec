"""In a job: turning the recorder's notes into records, and seeing when they contradict them."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sweepgate.base.errors import Changed
from sweepgate.base.recording.sweepgate_recorder import (
    INSTALLED,
    STANDARD_LIBRARY,
    SWEEPGATE,
    Notes,
    signature,
)
from sweepgate.run.histories import History
from sweepgate.run.inputs import Change, Input, Kind, Present, Record

# What belongs to the machine, and the caches that libraries keep on it.
MACHINE = re.compile(
    r"^/(proc|sys|dev|run|etc)(?<!^/dev/shm)(/(?!shm/)|$)|^/(usr/)?lib(32|64)?/(?!python)"
    r"|^/usr/(local/)?(share/(fonts|zoneinfo)|cuda)|\.(pyc|lock|nb[ic])$"
    r"|/(__pycache__|\.git|\.snakemake|\.triton|\.nv|\.locks|\.no_exist|torchinductor_[^/]*)(/|$)"
    r"|/\.(cache|config)/(matplotlib|fontconfig|numba|jax|torch_extensions|wandb|huggingface/\w*token)"
    r"|/\.netrc$|/\.aws/"
)
MAX_SCRIPT_BYTES = 100_000
# A file that is older than this, and not as the model saw it, is another file in its container.
CLOCK_SKEW_NS = 300 * 10**9


class Witness:
    def __init__(self, notes: Notes, history: History, present: Present) -> None:
        self._notes, self._history, self._present = notes, history, present
        self._began = time.time_ns()
        self._seen = 0  # of the notes' events
        self._written: set[str] = set()
        self._folders: dict[str, bool] = {}  # that it asked for, and whether that made them
        self._expected: dict[Input, str | None] = {}
        self._outputs: set[str] = set()

    def check_records(self, unrecorded: bool = False) -> None:
        """After a load: all that any job has used must still be the same."""
        self._take_notes(self._history.records(), unrecorded)
        self._compare()

    def check_news(self) -> None:
        """After a call: so must what it has just used."""
        self._notes.pull()
        if self._seen < len(self._notes.events) and self._take_notes(None):
            self._compare()  # another job may have recorded otherwise at the same moment

    def _compare(self) -> None:
        for change in self._present.changes(self._history.records()):
            raise _changed(change)
        self._present.digests.save()

    def _take_notes(self, records: list[Record] | None, unrecorded: bool = False) -> bool:
        """Write a record if there is anything new, and tell whether there was."""
        self._notes.pull()
        present, events = self._present, self._notes.events[self._seen :]
        self._seen += len(events)
        if records is not None:
            self._expected, self._outputs = (
                dict(present.expected(records)),
                present.outputs(records),
            )
        self._written |= {name for kind, name, _ in events if kind == "written"}
        self._folders |= {name: True for kind, name, made in events if kind == "folder" and made}
        self._folders = {
            name: False for kind, name, _ in events if kind == "folder"
        } | self._folders
        wanted = [event for event in _inputs(events) if self._counts(*event[:2])]
        # What it read and then wrote is its output. What it only wrote, another job may depend on.
        used = {name for _, name, _ in wanted} | {name for _, name in self._expected}
        outputs = {name for name in used - self._outputs if self._is_output(name)}
        self._outputs |= outputs
        values: dict[Input, str | None] = {}
        for kind, name, detail in wanted:
            if name not in self._outputs and self._as_seen(kind, name, detail):
                value = values[kind, name] = present.value(kind, name)
                if value != (then := self._expected.get((kind, name), value)):
                    raise _changed(Change(kind, name, then, value))
        new = {key: value for key, value in values.items() if key not in self._expected}
        if not (new or outputs or records == []):
            return False
        self._expected |= new
        packages = [os.path.split(name) for kind, name in values if kind == "package"]
        found = present.roots(package for _, package in packages) if present.places.source else {}
        record = Record(
            places=present.places,
            inputs=[(*key, value) for key, value in new.items()],
            roots={package: root for root, package in packages if root in found.get(package, ())},
            outputs=sorted(outputs),
            unrecorded=unrecorded,
        )
        self._history.add(record)
        return True

    def _counts(self, kind: str, name: str) -> bool:
        if kind in ("variable", "importable"):
            return True
        weights = self._present.places.weights
        if weights and Path(name).is_relative_to(weights):  # their digest has the visible files
            return "/." in name.removeprefix(weights) and not MACHINE.search(name)
        ours = kind == "file" and name.startswith((SWEEPGATE, STANDARD_LIBRARY))
        ours = ours and not INSTALLED.match(name) and name.endswith(".py")
        return not (
            ours or MACHINE.search(name) or Path(name).is_relative_to(self._present.results)
        )

    def _is_output(self, name: str) -> bool:
        if name in self._written or name in self._folders:
            return True
        if "*" in name:  # a listing of the folder that it writes to
            return any(Path(path).match(name) for path in (*self._written, *self._folders))
        return any(name.startswith(f"{folder}/") for folder, made in self._folders.items() if made)

    def _as_seen(self, kind: Kind, name: str, seen: Any) -> bool:
        """Whether its digest is of what the model saw. Not so for what this job brought about."""
        if kind not in ("code", "file", "exists"):
            return True
        now, on_record = signature(name), (kind, name) in self._expected
        same = seen == (bool(now) if kind == "exists" else now)
        if kind != "code" and not on_record:
            if kind == "exists" or seen is None:
                return bool(same)
            if seen[-1] >= self._began:  # as by a helper process
                return False
        if same:
            return True
        apart = self._present.python or self._present.places.source is None
        older = now[-1] < self._began - CLOCK_SKEW_NS if now else not Path(name).parent.exists()
        if apart and older and not on_record:
            return False
        raise _changed(Change(kind, name, "seen" if seen else None, "other" if now else None))


def _changed(change: Change) -> Changed:
    return Changed(
        str(change), of_node=bool(INSTALLED.match(change.name)) or change.kind == "package"
    )


def _inputs(events: list[list[Any]]) -> Iterator[tuple[Any, str, Any]]:
    for kind, name, detail in events:
        if kind == "named":
            yield from (("file", file, signature(file)) for file in named_files(name))
        elif kind not in ("written", "folder", "process"):
            yield kind, name, detail


def named_files(text: str, folder: str = ".", in_script: bool = False) -> Iterator[str]:
    """The files that an option or a word of a command names, and those that a shell script does."""
    words = re.split(r"""[\s=,;"']+""", re.sub(r">+\s*\S+", "", text))
    for word in dict.fromkeys(filter(None, [text, text.partition("=")[2], *words])):
        file = os.path.abspath(Path(folder, os.path.expanduser(word)))  # noqa: PTH100, PTH111
        if os.path.isfile(file):  # noqa: PTH113 (it takes any text)
            yield file
            if not in_script and (script := _shell_script(Path(file))):
                yield from named_files(script, in_script=True)


def program_file(word: str) -> str:
    return shutil.which(os.path.expanduser(word)) or word  # noqa: PTH111


def _shell_script(file: Path) -> str | None:
    try:
        if file.stat().st_size > MAX_SCRIPT_BYTES:
            return None
        text = file.read_text(errors="replace")
    except OSError:
        return None
    return re.sub(r"#.*", "", text) if file.suffix == ".sh" or re.match(r"#!.*sh\b", text) else None
