"""What a model or a plug-in was seen to use, and whether all of it is still the same."""

import glob
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

from sweepgate.base.digest_cache import DigestCache
from sweepgate.base.digests import digest_of
from sweepgate.base.errors import SweepgateError
from sweepgate.base.model import Strict
from sweepgate.base.recording import sweepgate_recorder as recorder
from sweepgate.base.secrets import CREDENTIAL, OURS
from sweepgate.campaign.model import Software
from sweepgate.policies.interpreter import PROBE_SECONDS, their_environment
from sweepgate.run.held import Held

# `code` is a module's file and `file` any other. `exists` is a path that was looked for, `link` one
# that was resolved, `listing` a glob, `newest` a glob whose files were told apart by their dates,
# `importable` a module that was tried, and `package` a top-level name joined to its folder.
Kind = Literal[
    "code", "file", "exists", "link", "listing", "newest", "package", "importable", "variable"
]
Input = tuple[Kind, str]

# These say where a process runs, not what it computes.
PLACEMENT = re.compile(
    r"(SLURM|SBATCH|SRUN|SSH|XDG|LC|PMI|OMPI|SNAKEMAKE|PYTEST|TMUX|CONDA)(_.*)?|SLURMD_.*"
    r"|\w+_VISIBLE_DEVICES|(LOCAL_)?(RANK|WORLD_SIZE)|MASTER_(ADDR|PORT)|\w+_NUM_THREADS"
    r"|HOME|(OLD)?PWD|USER|LOGNAME|HOSTNAME|PATH|TE?MP(DIR)?|TERM|COLUMNS|LINES|DISPLAY|LANG|SHLVL|_"
)


class Places(Strict):
    """The folders from which a model finds its files. They move with the project."""

    work: str
    source: str | None = None  # the import root of its loader
    weights: str | None = None


class Record(Strict):
    """What one job used beyond the earlier records of the same model."""

    places: Places
    inputs: list[tuple[Kind, str, str | None]] = []  # with a digest or version; None if absent
    roots: dict[str, str] = {}  # of the packages that were imported from where they are installed
    outputs: list[str] = []  # paths that it writes to, so that they are no inputs
    rewritten: dict[str, str | None] = {}  # outputs that it had read first, as this job left them
    unrecorded: bool = False  # a server of which nothing could be seen


def environment_digests() -> dict[str, str]:
    """Of the variables on which a result may depend.

    They are taken in the head process, since the scheduler gives each job other variables.
    """
    return {
        name: digest_of(name, value)
        for name, value in os.environ.items()
        if not (PLACEMENT.fullmatch(name) or CREDENTIAL.search(name) or name.startswith(OURS))
    }


@dataclass(frozen=True)
class Change:
    kind: Kind
    name: str
    then: str | None
    now: str | None

    def __str__(self) -> str:
        if self.kind == "package":
            return f"{Path(self.name).name} went from {self.then or 'none'} to {self.now or 'none'}"
        if self.kind == "variable":
            return f"the environment variable {self.name} changed"
        name = self.name.removeprefix(f"{Path.cwd()}/")
        if self.kind == "listing":
            return f"other files match {name}"
        if self.kind == "newest":
            return f"another file is the newest of {name}"
        subject = f"the module {name}" if self.kind == "importable" else name
        verb = "is gone" if self.now is None else "is new" if self.then is None else "changed"
        return f"{subject} {verb}"


@dataclass(frozen=True)
class Present:
    """A model's surroundings as they are now."""

    places: Places
    python: str | None  # its own interpreter
    variables: Mapping[str, str]
    digests: DigestCache
    results: str  # the campaign's folder, which is no input
    run: str
    software: Software  # where that is set, the head process cannot import what the jobs do

    @cached_property
    def held(self) -> Held:
        return Held(Path(self.results))

    def value(self, kind: Kind, name: str) -> str | None:
        if kind in ("code", "file", "exists") and not os.path.lexists(name):
            name = str(self.held.mirror(name))  # it may have been rotated away with its checkpoint
        match kind:
            case "code" | "file":
                try:
                    return self.digests.of_file(name)[:16] if Path(name).is_file() else None
                except OSError:
                    return None
            case "exists":
                return "yes" if recorder.signature(name) else None
            case "link":
                link = Path(name)
                target = str(link.readlink()) if link.is_symlink() else None
                return target and target.removeprefix(f"{self.places.work}/")
            case "listing":
                return digest_of(sorted(self._listing(name).values()))
            case "newest":
                found = self._listing(name)
                dates = {path: (recorder.signature(path) or [0] * 4)[2] for path in found}
                return found[max(dates, key=dates.__getitem__)] if found else None
            case "package":
                folder = recorder.distribution(*os.path.split(name))
                return folder and Path(folder).stem.partition("-")[2]
            case "importable":
                return "yes" if self.roots([name])[name] else None
            case "variable" if name.endswith("*"):
                return digest_of(
                    sorted(d for n, d in self.variables.items() if n.startswith(name[:-1]))
                )
        return self.variables.get(name)

    def roots(self, packages: Iterable[str]) -> dict[str, list[str]]:
        """From where the model's interpreter would import each."""
        known = _known_roots(self.run, self.python, self.places.source)
        if unknown := sorted(set(packages) - known.keys()):
            known |= _ask_roots(self.python, self.places.source, unknown)
        return known

    def expected(self, records: Iterable[Record]) -> Iterator[tuple[Input, str | None]]:
        """What the records hold, under the paths at which the model would find it now."""
        records = list(records)
        outputs = self.outputs(records)
        tried = (name for r in records for kind, name, _ in r.inputs if kind == "importable")
        roots = self.roots([*tried, *(package for record in records for package in record.roots)])
        for record in records:
            moved = {p: root for p, root in record.roots.items() if root not in roots[p][:1]}
            for kind, name, value in record.inputs:
                names = {name}
                if kind not in ("variable", "importable") and (
                    moved or record.places != self.places
                ):
                    names = self._in_package(name, record, roots) or self._moved(kind, name, record)
                for each in names - outputs:
                    yield (kind, each), value

    def outputs(self, records: Iterable[Record]) -> set[str]:
        return {n for r in records for name in r.outputs for n in self._moved("file", name, r)}

    def changes(self, records: Iterable[Record]) -> Iterator[Change]:
        """Packages first: an upgrade explains the files that come with it."""
        for (kind, name), then in sorted(
            self.expected(records), key=lambda e: e[0][0] != "package"
        ):
            if (now := self.value(kind, name)) != then:
                yield Change(kind, name, then, now)

    def rewritten(self, records: Iterable[Record]) -> dict[str, set[str | None]]:
        left: dict[str, set[str | None]] = {}
        for record in records:
            for name, digest in record.rewritten.items():
                for each in self._moved("file", name, record):
                    left.setdefault(each, set()).add(digest)
        return left

    def edits(self, records: Iterable[Record]) -> Iterator[Change]:
        """To files that the model reads and writes. Ask only while no job runs."""
        for name, digests in self.rewritten(records).items():
            if (now := self.value("file", name)) not in digests:
                yield Change("file", name, "as a job left it", now)

    def _in_package(self, name: str, record: Record, roots: Mapping[str, list[str]]) -> set[str]:
        for root in set(record.roots.values()):
            inside = name.removeprefix(f"{root}/")
            package = re.split(r"[/.]", inside, maxsplit=1)[0]
            if inside != name and record.roots.get(package) == root:
                paths = [f"{folder}/{inside}" for folder in roots[package]] or [f"/{inside}"]
                return {next(filter(os.path.exists, paths), paths[0])}  # a namespace has several
        return set()

    def _moved(self, kind: Kind, name: str, record: Record) -> set[str]:
        """No record tells from which place a path was built, so each that holds it must agree."""
        then, now, path = record.places, self.places, Path(name)
        if then == now:
            return {name}
        pairs = [(then.work, now.work), (then.source, now.source)]
        names = {_rebased(path, a, b) for a, b in pairs if a and b and path.is_relative_to(a)}
        if not names:
            names = {name if path.exists() else _rebased(path, then.work, now.work)}
        if kind in ("code", "package") or not (then.weights and now.weights):
            return names
        old, new = Path(then.weights), Path(now.weights)
        beside = Path(_rebased(path, old, new))
        if path.parent == old.parent and path.name.startswith(f"{old.stem}."):
            return {str(new.with_name(new.stem + path.name.removeprefix(old.stem)))}
        if path.is_relative_to(old.parent) and not old.parent.exists():
            return {str(beside)}  # the whole folder has moved
        if path.is_relative_to(old.parent) or beside.exists():
            names.add(str(beside))
        return names

    def _listing(self, pattern: str) -> dict[str, str]:
        """Without what comes and goes by itself: results, caches and other checkpoints."""
        folder = re.split(r"/[^/]*[*?\[]", pattern)[0]
        sibling = self.places.weights and re.sub(r"\d+", "", self.places.weights)
        return {
            path: path.removeprefix(folder)
            for path in glob.iglob(pattern, recursive=True)  # noqa: PTH207 (the pattern is absolute)
            if not (Path(self.results).is_relative_to(path) or path.startswith(self.results))
            and "__pycache__" not in path
            and re.sub(r"\d+", "", path) != sibling
        }


def _rebased(path: Path, old: str | Path, new: str | Path) -> str:
    return os.path.normpath(Path(new, os.path.relpath(path, old)))


@cache  # a run's checkpoints mostly share one interpreter and one project
def _known_roots(run: str, python: str | None, source: str | None) -> dict[str, list[str]]:
    return {}


def _ask_roots(python: str | None, source: str | None, packages: list[str]) -> dict[str, list[str]]:
    """In a new process, whose import path neither Snakemake nor a policy has changed."""
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "roots.json")
        try:
            subprocess.run(
                [python or sys.executable, recorder.__file__, answer, source or "", *packages],
                env=their_environment() if python else None,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=PROBE_SECONDS,
            )
            return dict(json.loads(answer.read_bytes()))
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            raise SweepgateError(f"{python or sys.executable} does not run: {error}") from error
