"""The user's code, named as `package.module:attribute` or `path/to/file.py:attribute`."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

from sweepgate.base.digests import digest_of
from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.files import locate


def split_reference(reference: str, key: str) -> tuple[str, str]:
    where, _, attribute = reference.rpartition(":")
    if not where or not attribute.isidentifier():
        raise SweepgateError(
            f"{key}: '{reference}' should read package.module:function or path/to/file.py:function"
        )
    return where, attribute


def import_object(reference: str, key: str) -> Any:
    """Import what the campaign's `key` names. The working directory is searched too."""
    where, attribute = split_reference(reference, key)
    root, file = find_source(where, key)
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    if where.endswith(".py"):
        # Named by its path, since two checkpoints may each bring a policy.py.
        name = f"{file.stem}_{digest_of(str(file))}"
        if name not in sys.modules:
            spec = importlib.util.spec_from_file_location(name, file)
            assert spec is not None and spec.loader is not None
            sys.modules[name] = importlib.util.module_from_spec(spec)
            try:
                spec.loader.exec_module(sys.modules[name])
            except BaseException:
                del sys.modules[name]
                raise
        module = sys.modules[name]
    else:
        module = importlib.import_module(where)
    if not hasattr(module, attribute):
        public = [name for name in vars(module) if not name.startswith("_")]
        raise SweepgateError(f"{key}: {where} has no '{attribute}'; {nearest(attribute, public)}")
    return getattr(module, attribute)


def find_source(where: str, key: str) -> tuple[Path, Path]:
    """The import root and the file of a module or a path, without importing anything."""
    if where.endswith(".py"):
        file = locate(where, key)
        return file.parent, file
    top = where.partition(".")[0]
    roots = [Path.cwd()]
    if top.isidentifier() and (spec := importlib.util.find_spec(top)):
        places = spec.submodule_search_locations or [spec.origin or ""]
        roots = [Path(place).parent for place in places] + roots
    for root in roots:
        if found := _module_file(root, where):
            return root, found
    raise SweepgateError(f"{key}: no module '{where}' is installed or in the working directory")


def top_package(where: str) -> str:
    """Of a module; none for a file."""
    return "" if where.endswith(".py") else where.partition(".")[0]


def _module_file(root: Path, module: str) -> Path | None:
    base = root.joinpath(*module.split("."))
    return next((f for f in (base / "__init__.py", Path(f"{base}.py")) if f.is_file()), None)
