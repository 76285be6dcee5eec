"""Importing a benchmark's code from the user's checkout."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import MagicMock


@contextmanager
def without(modules: Iterable[str]) -> Iterator[None]:
    """Let code be imported that imports these at its top, for parts that we never run."""
    absent = [name for name in modules if name not in sys.modules]
    sys.modules.update({name: MagicMock(name=name) for name in absent})
    try:
        yield
    finally:
        for name in absent:
            del sys.modules[name]


@contextmanager
def inside(root: Path) -> Iterator[None]:
    """For code that opens its files by relative paths."""
    before = Path.cwd()
    os.chdir(root)
    try:
        yield
    finally:
        os.chdir(before)
