"""Writing files so that a reader sees all of one or none of it, and reading the user's."""

from __future__ import annotations

import errno
import fcntl
import io
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from sweepgate.base import hub
from sweepgate.base.errors import SweepgateError

PACKAGE_SCHEME = "package://"


@contextmanager
def atomic(path: Path, flush: bool = True) -> Iterator[Path]:
    """Yield a scratch path that replaces `path`, flushed to disk, if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        yield scratch
        if flush:
            with scratch.open("rb") as stream:
                os.fsync(stream.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Hold a lock that ends with its process. Without `wait`, a taken one is `BlockingIOError`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):  # as on Lustre
                raise
        yield


def read_bytes(path: Path, limit: int) -> bytes:
    """A user's file, of which no more than the limit is ever read."""
    try:
        with path.open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise SweepgateError(f"{path} cannot be read: {error.strerror}") from error
    if len(data) > limit:
        raise SweepgateError(f"{path} is larger than the limit of {limit / 10**6:g} MB")
    return data


def read_text(path: Path, limit: int) -> str:
    """The same as text, with any kind of line end as a newline."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path, limit)), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise SweepgateError(
            f"{path} is not UTF-8 text; save it as UTF-8 (in a spreadsheet, as 'CSV UTF-8')"
        ) from error


def locate(text: str, key: str) -> Path:
    """The existing path that the campaign's `key` names."""
    path = path_of(text, key)
    if not path.exists():
        raise SweepgateError(f"{key}: {path} does not exist")
    return path


def path_of(text: str, key: str) -> Path:
    """`text` is relative, `~/...`, `package://...` or `hf://...`."""
    if text.startswith(hub.SCHEME):
        address = hub.Address.parse(text, key)
        return address.snapshot(key) / address.path
    if text.startswith(PACKAGE_SCHEME):
        package, _, inside = text[len(PACKAGE_SCHEME) :].partition("/")
        spec = find_spec(package) if package.isidentifier() else None
        if spec is None or not spec.submodule_search_locations:
            raise SweepgateError(f"{key}: the package '{package}' is not installed")
        return Path(next(iter(spec.submodule_search_locations)), inside)
    return Path(text).expanduser().absolute()
