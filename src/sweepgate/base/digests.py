"""Content digests. Work is keyed by these, never by a time stamp or a path."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

BLOCK_BYTES = 1 << 18
KEY_LENGTH = 16  # hex digits: 64 bits, ample for the keys of one campaign


def digest_of(*values: object) -> str:
    """A short digest of values that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:KEY_LENGTH]


def digest_arrays(*arrays: ArrayLike) -> str:
    """A short digest of the arrays' exact bits."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).tobytes())
    return digest.hexdigest()[:KEY_LENGTH]


def digest_file(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        while block := stream.read(BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()


def digest_path(path: Path, of_file: Callable[[Path], str] = digest_file) -> str:
    """The SHA-256 of a file, or one over the names and contents of a folder's visible files."""
    if path.is_file():
        return of_file(path)
    digest = hashlib.sha256()
    for child in _visible(path):
        digest.update(f"{child.name}\0{digest_path(child, of_file)}\0".encode())
    return digest.hexdigest()


def visible_files(path: Path) -> list[Path]:
    """Those that `digest_path` reads."""
    if not path.is_dir():
        return [path]
    return [file for child in _visible(path) for file in visible_files(child)]


def _visible(folder: Path) -> list[Path]:
    children = sorted(folder.iterdir())
    return [c for c in children if not c.name.startswith(".") and c.name != "__pycache__"]
