"""Writing files so that a reader sees all of one or none of it, and finding the user's."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from sweepgate.base.errors import SweepgateError

PACKAGE_SCHEME = "package://"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path`, flushed to disk, if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        yield scratch
        with scratch.open("rb") as stream:
            os.fsync(stream.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def locate(text: str, key: str) -> Path:
    """The existing path that the campaign's `key` names: relative, `~/...` or `package://...`."""
    if text.startswith(PACKAGE_SCHEME):
        package, _, inside = text.removeprefix(PACKAGE_SCHEME).partition("/")
        spec = find_spec(package) if package.isidentifier() else None
        if spec is None or not spec.submodule_search_locations:
            raise SweepgateError(f"{key}: the package '{package}' is not installed")
        path = Path(next(iter(spec.submodule_search_locations)), inside)
    else:
        path = Path(text).expanduser().absolute()
    if not path.exists():
        raise SweepgateError(f"{key}: {path} does not exist")
    return path
