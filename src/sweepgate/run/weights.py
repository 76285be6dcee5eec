"""The digest of a checkpoint's weights, and seeing them change under a job.

Some loaders write into their checkpoint: OpenVLA-OFT's backs up `config.json` and rewrites it at
every load. Those writes are noted, and the weights keep the digest that they had before them.
"""

import fnmatch
import glob
import re
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from sweepgate.base.digest_cache import cached
from sweepgate.base.digests import digest_path, visible_files
from sweepgate.base.errors import Changed
from sweepgate.base.files import locked, write_text
from sweepgate.base.model import Strict
from sweepgate.base.recording.sweepgate_recorder import signature
from sweepgate.run.histories import INPUTS

DIGEST_CACHE = ".digests"
LOADER_WRITES = f"{INPUTS}/_loaders"
# What a loader may rewrite. Any other file that changes during a load is the trainer's doing.
SETTINGS = (".json", ".yaml", ".yml", ".py")
LOGS = (".log", ".out", ".jsonl", ".mp4")  # which an earlier evaluation may have left there
WATCH_SHARE = 0.02  # of a job's time, at most, goes to looking at its weights


class LoaderWrites(Strict):
    digest: str
    files: dict[str, str]  # before any load: the digest of each, by its path within the weights
    rewritten: dict[str, list[str]] = {}  # the digests that loads have given one of those
    created: list[str] = []  # patterns

    def explain(self, files: dict[str, str]) -> bool:
        def same(name: str) -> bool:
            return files.get(name) in (self.files[name], *self.rewritten.get(name, ()))

        def made(name: str) -> bool:
            return any(fnmatch.fnmatchcase(name, pattern) for pattern in self.created)

        return all(
            (name in self.files and same(name))
            or (made(name) and (name not in self.files or name.endswith(LOGS)))
            for name in files.keys() | self.files.keys()
        )


def weights_digest(path: Path, results: Path) -> str:
    return _examine(path, results).digest


def _examine(path: Path, results: Path) -> LoaderWrites:
    with cached(results / DIGEST_CACHE, path) as cache:
        files: dict[str, str] = {}

        def of_file(file: Path) -> str:
            return files.setdefault(str(file.relative_to(path)), cache.of_file(file))

        digest = digest_path(path, of_file)
    for note in sorted((results / LOADER_WRITES).glob("*.json")) if path.is_dir() else ():
        if (writes := LoaderWrites.model_validate_json(note.read_bytes())).explain(files):
            return writes
    return LoaderWrites(digest=digest, files=files)


class WeightsWatch:
    """Raises `Changed` unless the weights have the digest that the run was planned with."""

    def __init__(self, path: Path, digest: str, results: Path) -> None:
        self._path, self._digest, self._results = path, digest, results
        self._note = results / LOADER_WRITES / f"{digest}.json"
        self._signatures: dict[Path, list[int] | None] = {}
        self._next_look = 0.0
        self._verified = LoaderWrites(digest=digest, files={})
        self._written: Collection[str] = ()  # by the policy
        self._noted = 0  # of those
        self.steady = True  # nothing else touched them during the last load

    @contextmanager
    def loading(self, written: Collection[str], first: bool) -> Iterator[None]:
        """`written` fills with the paths that the loader writes. `first`: none has loaded yet."""
        turns = self._path.is_dir() and (first or self._note.exists())
        with (
            locked(self._results / DIGEST_CACHE / f"{self._digest}.lock")
            if turns
            else nullcontext()
        ):
            before = self._verify()
            try:
                yield
            finally:  # a load that fails on a half-written file is no error of the model
                signatures = self._signatures
                own = self._note_writes(before, written)
                self._written, self._noted = written, len(written)
                self._verify()
                touched = {f for f in signatures if signatures[f] != self._signatures.get(f)}
                self.steady = touched <= own

    def note_later_writes(self, written: Collection[str]) -> None:
        """Such as a log that the policy keeps beside its weights."""
        if len(written) > self._noted and any(
            name.startswith(f"{self._path}/") for name in written
        ):
            with locked(self._results / DIGEST_CACHE / f"{self._digest}.lock"):
                self._note_writes(self._verified, written)
        self._noted = len(written)

    def check(self) -> None:
        """A model may read its weights as it goes. Their deletion matters only if it tries."""
        if (began := time.monotonic()) >= self._next_look:
            now = self._look()
            self._next_look = began + (time.monotonic() - began) / WATCH_SHARE
            if any(seen and seen != self._signatures.get(file, seen) for file, seen in now.items()):
                with locked(self._results / DIGEST_CACHE / f"{self._digest}.lock"):
                    self._verify()

    def check_read(self, file: str, seen: list[int] | None) -> None:
        if seen != self._signatures.get(Path(file), seen):
            self._verify()

    def _look(self) -> dict[Path, list[int] | None]:
        try:
            return {file: signature(str(file)) for file in visible_files(self._path)}
        except OSError:
            return {}

    def _verify(self) -> LoaderWrites:
        self._signatures = self._look()
        try:
            found = _examine(self._path, self._results)
        except OSError:
            found = None
        if found is None or found.digest != self._digest:
            verb = "changed" if self._path.exists() else "were deleted"
            for name in self._verified.files if found else ():
                if str(self._path / name) in self._written and not name.endswith(SETTINGS + LOGS):
                    verb += f", since the policy writes to {name}: move that file out of them"
            raise Changed(f"its weights, {self._path}, {verb}")
        self._verified = found
        return found

    def _note_writes(self, before: LoaderWrites, written: Collection[str]) -> set[Path]:
        inside = (Path(name) for name in written if name.startswith(f"{self._path}/"))
        own = {str(file.relative_to(self._path)): file for file in inside if file.is_file()}
        own = {n: f for n, f in own.items() if n not in before.files or f.suffix in SETTINGS + LOGS}
        if not own:
            return set()
        if self._note.exists():  # another job may have added to it
            before = LoaderWrites.model_validate_json(self._note.read_bytes())
        rewritten, created = dict(before.rewritten), set(before.created)
        for name, file in own.items():
            if name in before.files and file.suffix in SETTINGS:
                rewritten[name] = sorted({*rewritten.get(name, ()), digest_path(file)})
            else:  # a time stamp or a seed in its name is another in each job
                created.add(re.sub(r"\d([\d_.:T-]*\d)?", "*", glob.escape(name)))
        changes = {"rewritten": rewritten, "created": sorted(created)}
        write_text(self._note, before.model_copy(update=changes).model_dump_json())
        return set(own.values())
