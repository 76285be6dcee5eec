"""In a job: turning the recorder's notes into records, and seeing when they contradict them."""

import fnmatch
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
from sweepgate.campaign.model import Software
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
VARIABLE = re.compile(r"\b[A-Za-z_]\w+")
# A file that is older than this, and not as the model saw it, is another file in its container.
CLOCK_SKEW_NS = 300 * 10**9


class InputCheck:
    def __init__(self, notes: Notes, history: History, present: Present) -> None:
        self._notes, self._history, self._present = notes, history, present
        self._began = time.time_ns()
        self._seen = 0  # of the notes' events
        self._written: set[str] = set()
        self._folders: dict[str, bool] = {}  # that it asked for, and whether that made them
        self._expected: dict[Input, str | None] = {}
        self._outputs: set[str] = set()
        self._read: set[str] = set()  # files that were there before it wrote to them
        self._rewritten: dict[str, set[str | None]] = {}
        self._inferred = _Inferred()

    def check_records(self, unrecorded: bool = False) -> None:
        """After a load: all that any job has used must still be the same."""
        self._take_notes(self._history.records(), unrecorded)
        self.note_rewritten()
        self._compare()

    def note_rewritten(self) -> None:
        """So that the next run can tell an edit by another hand."""
        names = self._written.intersection(self._rewritten)
        left = {name: self._present.value("file", name) for name in names}
        if new := {name: now for name, now in left.items() if now not in self._rewritten[name]}:
            self._history.add(Record(places=self._present.places, rewritten=new))
            for name, now in new.items():
                self._rewritten[name].add(now)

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
            self._expected = dict(present.expected(records))
            self._outputs, self._rewritten = present.outputs(records), present.rewritten(records)
        for kind, name, seen in events:
            if kind == "written":
                self._written.add(name)
            elif kind == "file" and seen and name not in self._written and self._counts(kind, name):
                self._read.add(name)
        for name in (self._read & self._written) - self._outputs:
            self._rewritten.setdefault(name, set())
        self._folders |= {name: True for kind, name, made in events if kind == "folder" and made}
        self._folders = {
            name: False for kind, name, _ in events if kind == "folder"
        } | self._folders
        found_out = [*_inputs(events), *self._inferred.add(events)]
        wanted = [event for event in found_out if self._counts(*event[:2])]
        # What it read and then wrote is its output. What it only wrote, another job may depend on.
        recorded = {name for _, name in self._expected}
        used = {name for _, name, _ in wanted} | recorded
        outputs = {name for name in used - self._outputs if self._is_output(name)}
        self._outputs |= outputs
        outputs -= {  # or each job's temporary files would add a record
            name for name in outputs - recorded if "*" not in name and not signature(name)
        }
        values: dict[Input, str | None] = {}
        for kind, name, detail in wanted:
            if name not in self._outputs and self._as_seen(kind, name, detail):
                name = present.held.original(name)
                value = values[kind, name] = present.value(kind, name)
                if value != (then := self._expected.get((kind, name), value)):
                    raise _changed(Change(kind, name, then, value))
        new = {key: value for key, value in values.items() if key not in self._expected}
        if not (new or outputs or records == []):
            return False
        self._expected |= new
        packages = [os.path.split(name) for kind, name in values if kind == "package"]
        findable = present.places.source and (present.python or present.software == Software())
        found = present.roots(package for _, package in packages) if findable else {}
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
        deployed, name = self._present.software, self._present.held.original(name)
        if kind in ("variable", "importable"):
            return kind == "variable" or bool(self._present.python) or deployed == Software()
        if deployed.container and _in_image(name):  # which has its own digest
            return False
        weights = self._present.places.weights
        within = weights and Path(name).is_relative_to(weights) and kind != "newest"
        if weights and within and (kind, name) != ("link", weights):  # their digest has the rest
            return "/." in name.removeprefix(weights) and not MACHINE.search(name)
        ours = kind == "file" and name.startswith((SWEEPGATE, STANDARD_LIBRARY))
        ours = ours and not INSTALLED.match(name) and name.endswith(".py")
        ours = ours or Path(name).is_relative_to(self._present.held.folder.parent)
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
        if same or (kind != "exists" and _only_touched(name, seen, now, on_record)):
            return True
        apart = self._present.python or self._present.places.source is None
        older = now[-1] < self._began - CLOCK_SKEW_NS if now else not Path(name).parent.exists()
        if apart and older and not on_record:
            return False
        raise _changed(Change(kind, name, "seen" if seen else None, "other" if now else None))


class _Inferred:
    """Inputs that take two events to see."""

    def __init__(self) -> None:
        self._consulted: set[str] = set()  # variables that a library has read
        self._words: set[str] = set()  # in the options, and in the user's code and settings
        self._patterns: set[str] = set()

    def add(self, events: list[list[Any]]) -> Iterator[tuple[Any, str, Any]]:
        for kind, name, _ in events:
            if kind == "consulted":
                self._consulted.add(name)
            elif kind == "named":
                self._words.update(VARIABLE.findall(name))
            elif kind in ("code", "file") and not (INSTALLED.match(name) or MACHINE.search(name)):
                self._words.update(VARIABLE.findall(_short_text(Path(name))))
            elif kind == "listing":
                self._patterns.add(name)
            elif kind == "dated":
                yield from (("newest", p, None) for p in self._patterns if fnmatch.fnmatch(name, p))
        yield from (("variable", name, None) for name in self._consulted & self._words)
        self._consulted -= self._words


def _only_touched(name: str, seen: Any, now: list[int] | None, on_record: bool) -> bool:
    """Whether its ctime alone has moved, for another reason than a write that kept the date.

    A chmod moves it, and so does a hard link, which uv and conda make for each new environment.
    A file on record is judged by its digest, and no installer rewrites a file in place.
    """
    if not (seen and now and seen[:-1] == now[:-1]):
        return False
    return on_record or bool(INSTALLED.match(name)) or Path(name).stat().st_nlink > 1


def _in_image(name: str) -> bool:
    existing = next(path for path in (Path(name), *Path(name).parents) if path.exists())
    return "APPTAINER_CONTAINER" in os.environ and existing.stat().st_dev == Path("/").stat().st_dev


def _changed(change: Change) -> Changed:
    return Changed(
        str(change), of_node=bool(INSTALLED.match(change.name)) or change.kind == "package"
    )


def _inputs(events: list[list[Any]]) -> Iterator[tuple[Any, str, Any]]:
    for kind, name, detail in events:
        if kind == "named":
            yield from (("file", file, signature(file)) for file in named_files(name))
        elif kind not in ("written", "folder", "process", "consulted", "dated"):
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


def _short_text(file: Path) -> str:
    try:
        short = file.is_file() and file.stat().st_size <= MAX_SCRIPT_BYTES
        return file.read_text(errors="replace") if short else ""
    except OSError:
        return ""


def _shell_script(file: Path) -> str | None:
    text = _short_text(file)
    return re.sub(r"#.*", "", text) if file.suffix == ".sh" or re.match(r"#!.*sh\b", text) else None
