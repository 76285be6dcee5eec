"""Notes the modules, files and environment variables that a policy or a plug-in uses.

It stands alone, on Python 3.8 and later, since it also runs in the model's own interpreter. It
notes names, and each file's signature at the moment of reading; `run/inputs.py` makes the digests.
"""

from __future__ import annotations

import builtins
import functools
import importlib
import importlib.machinery
import importlib.util
import json
import os
import re
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

SWEEPGATE = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
SHIPPED_POLICIES = tuple(SWEEPGATE + part for part in ("demo/", "policies/adapters/"))
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
INSTALLED = re.compile(r"(.*/(?:site|dist)-packages)/([^/.]+)")
MATCHING = ("glob", "rglob", "_iglob")  # the functions in which a pattern is matched
WRITING = os.O_WRONLY | os.O_RDWR
BLIND = os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_EXCL  # what the file held does not matter
TIMES = ("getmtime", "getctime", "st_mtime", "st_mtime_ns", "st_ctime", "st_ctime_ns")
# These open files from compiled code, where Python's audit events do not reach.
NATIVE_READERS = {
    "cv2": ["imread"],
    "h5py": ["File.__init__"],
    "onnxruntime": ["InferenceSession.__init__"],
    "pyarrow.parquet": ["read_table", "ParquetFile.__init__"],
    "safetensors": ["safe_open"],
    "torch.jit": ["load"],
}

_stat = os.stat
_thread = threading.local()  # `busy` within a hook; `listed` while the environment is copied
_policy: Notes | None = None  # while a call into a policy lasts
_plugins: dict[str, Notes] = {}  # by each of their source files


class Notes:
    """What one policy or plug-in has used, as [kind, name, detail], each once."""

    def __init__(self, package: str = "") -> None:
        self.package = package  # of the loader: its own code, even where it is installed
        self.events: list[list[Any]] = []
        self._seen: set[str] = set()
        self._shared: IO[bytes] | None = None
        self._pulled = 0

    def follow(self, file: IO[bytes] | None) -> None:
        """Other processes append their notes to this file."""
        self.pull()
        self._shared, self._pulled, self._process = file, 0, os.getpid()

    def share(self) -> str:
        """The path by which a fork of this process can."""
        with recording(None):
            if self._shared is None:
                self.follow(tempfile.TemporaryFile())  # noqa: SIM115 (it ends with the process)
        assert self._shared is not None
        return f"/proc/{self._process}/fd/{self._shared.fileno()}"

    def pull(self) -> None:
        """Add what they have noted."""
        if self._shared is not None:
            file = self._shared.fileno()
            text = os.pread(file, os.fstat(file).st_size - self._pulled, self._pulled)
            for line in text[: text.rfind(b"\n") + 1].splitlines(keepends=True):
                self._pulled += len(line)
                self.add(*json.loads(line))

    def add(self, kind: str, name: str, detail: Any = None) -> None:
        event = [kind, name, detail]
        if (text := json.dumps(event)) not in self._seen:
            self._seen.add(text)
            self.keep(event, text)

    def keep(self, event: list[Any], text: str) -> None:
        self.events.append(event)

    def owns(self, file: str) -> bool:
        """The user's own code: all but sweepgate and the libraries from a package index."""
        if _is_sweepgate(file):
            return False
        found = INSTALLED.match(file)
        return not found or found[2] == self.package or _from_source(*found.groups())


class _SharedNotes(Notes):
    """A line in a file for each event, so that a whole tree of processes can report."""

    def __init__(self, path: str, package: str) -> None:
        super().__init__(package)
        self._path = path

    def share(self) -> str:
        return self._path

    def keep(self, event: list[Any], text: str) -> None:
        with suppress(OSError), open(self._path, "a") as stream:
            stream.write(f"{text}\n")


@contextmanager
def recording(notes: Notes | None) -> Iterator[None]:
    """What any thread uses in the block is a policy's. With None, it is no policy's."""
    global _policy
    if notes is not None:
        _install()
    before, _policy = _policy, notes
    try:
        yield
    finally:
        _policy = before


def record_process(path: str, package: str) -> None:
    """From now on this process serves a policy, and appends what it uses to `path`."""
    global _policy
    _policy = _SharedNotes(path, package)
    _policy.add("process", sys.executable)
    _install()


def plugin_notes(files: list[str], package: str) -> Notes:
    """All that the code in `files`, and what it imports, uses in this process and its forks."""
    _install()
    notes = _plugins.setdefault(files[0], Notes(package))
    _plugins.update(dict.fromkeys(files, notes))
    return notes


def signature(path: str) -> list[int] | None:
    """It changes whenever the file does. None if there is no such file."""
    try:
        found = _stat(path)
    except (OSError, ValueError):
        return None
    return [found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns]


def distribution(root: str, package: str) -> str | None:
    """The `.dist-info` folder in `root` that belongs to a top-level package."""
    with suppress(OSError):
        folders = sorted(name for name in os.listdir(root) if name.endswith(".dist-info"))
        for name in folders:
            if name.partition("-")[0].lower() == package.lower():
                return os.path.join(root, name)
    return None


def import_roots(package: str) -> list[str]:
    """The folders from which this interpreter would import a top-level name. It imports nothing."""
    try:
        spec = importlib.util.find_spec(package) if package.isidentifier() else None
    except ValueError:  # as for __main__
        spec = None
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return [os.path.dirname(place) for place in places]


@functools.lru_cache(None)
def _from_source(root: str, package: str) -> bool:
    """Whether it was installed from a folder or a repository."""
    with suppress(OSError, ValueError):
        with open(os.path.join(distribution(root, package) or root, "direct_url.json")) as stream:
            return not {"dir_info", "vcs_info"}.isdisjoint(json.load(stream))
    return False


def _is_sweepgate(file: str) -> bool:
    return file.startswith(SWEEPGATE) and not file.startswith(SHIPPED_POLICIES)


def _is_standard(file: str) -> bool:
    return file.startswith("<") or (file.startswith(STANDARD_LIBRARY) and not INSTALLED.match(file))


class _Use:
    """Whose a call is. `file` made it, through the standard library's `functions`."""

    def __init__(self) -> None:
        self.notes, self.file, self.functions = _policy, "", set()
        self.names: tuple[str, ...] = ()  # that the calling function spells out
        frame: Any = sys._getframe(1)
        while frame and not (self.file and self.notes):
            code, frame = frame.f_code, frame.f_back
            if code.co_filename == __file__:
                continue
            if not self.file and _is_standard(code.co_filename):
                self.functions.add(code.co_name)
                continue
            if not self.file:
                self.file, self.names = code.co_filename, code.co_names
            if _is_sweepgate(code.co_filename):
                break
            self.notes = self.notes or _plugins.get(code.co_filename)

    @property
    def own(self) -> bool:
        return self.notes is not None and bool(self.file) and self.notes.owns(self.file)

    @property
    def importing(self) -> bool:
        return not self.functions.isdisjoint(("_find_spec", "get_code", "getlines"))


def _noting(note: Callable[..., None]) -> Callable[..., None]:
    """`note(use, notes, ...)` runs for a policy's or a plug-in's call, and never disturbs it."""

    def hook(*arguments: Any) -> None:
        if (_policy or _plugins) and not getattr(_thread, "busy", False):
            _thread.busy = True
            try:
                if (use := _Use()).notes:
                    with suppress(TypeError, ValueError, OSError):  # the call itself will say so
                        note(use, use.notes, *arguments)
            finally:
                _thread.busy = False

    return hook


def _path(path: Any) -> str:
    return os.path.abspath(os.fsdecode(path))


@_noting
def _opened(use: _Use, notes: Notes, path: Any, mode: Any = None, flags: int = 0) -> None:
    name = _path(path)
    read = not (flags & BLIND or use.importing or os.path.isdir(name))
    if read and (use.own or ".dist-info/" not in name):
        notes.add("file", name, signature(name))
    if flags & WRITING:
        notes.add("written", name)


@_noting
def _connected(use: _Use, notes: Notes, database: Any) -> None:
    name = _path(re.sub(r"^file:|\?.*", "", os.fsdecode(database)))
    if use.own and signature(name):
        notes.add("file", name, signature(name))
        notes.add("written", name)


@_noting
def _followed(use: _Use, notes: Notes, link: Any) -> None:
    if os.path.dirname(_path(link)) != os.sep:  # there it tells how this machine mounts its disks
        notes.add("link", _path(link))


@_noting
def _written(use: _Use, notes: Notes, path: Any) -> None:
    notes.add("written", _path(path))


@_noting
def _made(use: _Use, notes: Notes, path: Any, *_: Any) -> None:
    notes.add("folder", _path(path), signature(path) is None)


@_noting
def _looked_for(use: _Use, notes: Notes, path: Any, found: bool) -> None:
    if use.own and not use.importing and use.functions.isdisjoint((*MATCHING, "resolve", "which")):
        notes.add("exists", _path(path), found)
        if not {*use.functions, *use.names}.isdisjoint(TIMES):
            notes.add("dated", _path(path))


@_noting
def _listed(use: _Use, notes: Notes, folder: Any, pattern: str | None = None) -> None:
    if (
        use.own
        and not use.importing
        and (pattern or use.functions.isdisjoint((*MATCHING, "search")))
    ):
        notes.add(
            "listing", os.path.join(_path(folder or ".").replace("[", "[[]"), str(pattern or "*"))
        )


@_noting
def _started(use: _Use, notes: Notes, program: Any, words: Any, *_: Any) -> None:
    if use.own:
        for word in os.fsdecode(words).split() if isinstance(words, (str, bytes)) else words:
            notes.add("named", os.fsdecode(word))


@_noting
def _read_variable(use: _Use, notes: Notes, name: str | None) -> None:
    """Where all variables are read at once, those count that the reading file spells out."""
    if name:
        notes.add("variable" if use.own else "consulted", name)
    elif use.own and "_execute_child" not in use.functions:
        with open(use.file, errors="replace") as source:
            for prefix in re.findall(r"""["']([A-Z][A-Z0-9_]{2,})["']""", source.read()):
                notes.add("variable", f"{prefix}*")


@_noting
def _imported(use: _Use, notes: Notes, name: str, file: str | None) -> None:
    """`file` is None for a module that was not found."""
    if file is None:
        if use.own and "." not in name:
            notes.add("importable", name)
    elif not (_is_standard(file) or _is_sweepgate(file)):
        file = root = _path(file)
        for _ in range(name.count(".") + 1 + os.path.basename(file).startswith("__init__.")):
            root = os.path.dirname(root)
        notes.add("code", file, signature(file))
        notes.add("package", os.path.join(root, name.partition(".")[0]))
        if "." not in name and notes.owns(file):
            for rival in _rivals(name, root):
                notes.add("exists", rival, signature(rival) is not None)
        if notes is not _policy and notes.owns(file):
            _plugins.setdefault(file, notes)
        _thread.own_module = notes.owns(file)


def _rivals(module: str, root: str) -> Iterator[str]:
    """Files that would be imported in the place of the one in `root`."""
    folders = [_path(entry) for entry in sys.path]
    for folder in folders[: folders.index(root) + 1] if root in folders else ():
        if not (folder + os.sep).startswith((os.path.dirname(STANDARD_LIBRARY), SWEEPGATE)):
            yield os.path.join(folder, module, "__init__.py")
            yield os.path.join(folder, f"{module}.py")


_AUDITED: dict[str, Callable[..., None]] = {
    "open": _opened,
    "os.rename": lambda old, new, *_: _written(new),
    "os.symlink": lambda old, new, *_: _written(new),
    "os.link": lambda old, new, *_: _written(new),
    "os.mkdir": _made,
    "os.listdir": _listed,
    "os.scandir": _listed,
    "glob.glob": lambda pattern, *_: _listed(".", os.fsdecode(pattern)),
    "pathlib.Path.glob": _listed,
    "pathlib.Path.rglob": lambda folder, pattern: _listed(folder, f"**/{pattern}"),
    "ctypes.dlopen": lambda name: _opened(name) if os.sep in str(name) else None,
    "sqlite3.connect": _connected,
    "subprocess.Popen": _started,
    "os.system": lambda command: _started(None, command),
    "import": lambda name, file, *_: file and _imported(name, file),  # of a compiled module
}


@functools.lru_cache(None)
def _install() -> None:
    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _AUDITED:
            _AUDITED[event](*arguments)

    sys.addaudithook(audit)
    os.register_at_fork(before=lambda: _policy and _policy.share(), after_in_child=_report_back)
    _watch_stat()
    _watch_environment()
    _watch_imports()
    for name in NATIVE_READERS.keys() & sys.modules.keys():
        _watch_readers(name)


def _report_back() -> None:
    global _policy
    _policy = _policy and _SharedNotes(_policy.share(), _policy.package)


def _watch_stat() -> None:
    """`exists`, `resolve` and their like raise no audit event."""
    read_link = os.readlink

    @functools.wraps(read_link)
    def readlink(path: Any, **keywords: Any) -> Any:
        target = read_link(path, **keywords)
        _followed(path)
        return target

    @functools.wraps(_stat)
    def stat(path: Any, **keywords: Any) -> Any:
        try:
            found = _stat(path, **keywords)
        except OSError:
            _looked_for(path, False)
            raise
        _looked_for(path, True)
        return found

    for supported in os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks:
        supported.add(stat)
    os.supports_dir_fd.add(readlink)
    os.stat, os.readlink = stat, readlink


def _watch_environment() -> None:
    class Environment(type(os.environ)):  # type: ignore[misc]
        def __iter__(self) -> Iterator[str]:
            _read_variable(None)
            names = list(super().__iter__())
            _thread.listed = names[::-1]
            return iter(names)

        def __getitem__(self, name: str) -> Any:
            listed = getattr(_thread, "listed", [])
            if listed[-1:] == [name]:
                listed.pop()
            else:
                _read_variable(name)
            return super().__getitem__(name)

    os.environ.__class__ = Environment


def _watch_imports() -> None:
    loader: Any = importlib.machinery.SourceFileLoader
    cached_code, execute = loader.get_code, loader.exec_module
    import_statement, import_module = builtins.__import__, importlib.import_module

    def get_code(self: Any, name: str) -> Any:
        _thread.own_module = False
        _imported(name, self.path)
        if _thread.own_module:  # Python's cache misses an edit that keeps the size and the second
            return self.source_to_code(self.get_data(self.path), self.path)
        return cached_code(self, name)

    def exec_module(self: Any, module: Any) -> None:
        execute(self, module)
        if module.__name__ in NATIVE_READERS:
            _watch_readers(module.__name__)

    def noted(function: Callable[..., Any]) -> Callable[..., Any]:
        """A module that sweepgate had imported before the policy asked for it counts too."""

        @functools.wraps(function)
        def wrapper(name: str, *arguments: Any, **keywords: Any) -> Any:
            level = arguments[3] if len(arguments) > 3 else keywords.get("level")
            if _policy is None or level or name in asked.setdefault(_policy, set()):
                return function(name, *arguments, **keywords)
            if name in sys.modules:
                asked[_policy].add(name)
                parts = name.split(".")
                for each in (".".join(parts[: n + 1]) for n in range(len(parts))):
                    if file := getattr(sys.modules.get(each), "__dict__", {}).get("__file__"):
                        _imported(each, file)
            try:
                return function(name, *arguments, **keywords)
            except ModuleNotFoundError as error:
                _imported(error.name or name, None)
                raise

        return wrapper

    asked: dict[Notes, set[str]] = {}
    loader.get_code, loader.exec_module = get_code, exec_module
    builtins.__import__, importlib.import_module = noted(import_statement), noted(import_module)


def _watch_readers(module: str) -> None:
    def noted(reader: Callable[..., Any], skip: int) -> Callable[..., Any]:
        @functools.wraps(reader, updated=())
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            path, *rest = [*arguments[skip:], *keywords.values()] or [None]
            mode = keywords.get("mode", rest[0] if rest else None)
            flags = os.O_RDWR * (str(mode) in ("a", "r+")) | BLIND * (str(mode) in ("w", "w-", "x"))
            if isinstance(path, (str, os.PathLike)):
                _opened(path, None, flags)
            return reader(*arguments, **keywords)

        return wrapper

    for reader in NATIVE_READERS[module]:
        *classes, name = reader.split(".")
        with suppress(AttributeError):  # of another release
            owner = functools.reduce(getattr, classes, sys.modules[module])
            setattr(owner, name, noted(getattr(owner, name), len(classes)))


if __name__ == "__main__":  # FILE FIRST_FOLDER PACKAGE...: where each would be imported from
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    sys.path[:0] = filter(None, sys.argv[2:3])
    with open(sys.argv[1], "w") as answer:
        json.dump({package: import_roots(package) for package in sys.argv[3:]}, answer)
