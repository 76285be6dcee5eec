"""`${env:NAME}` in a campaign: a value that is taken from the environment."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

from sweepgate.base.errors import SweepgateError
from sweepgate.base.secrets import CREDENTIAL, MASK, OURS

REFERENCE = re.compile(r"\$\{env:(\w+)\}")


def map_text(tree: Any, change: Callable[[str], Any]) -> Any:
    """A copy of nested lists and dicts, with each text among their values changed."""
    if isinstance(tree, dict):
        return {key: map_text(value, change) for key, value in tree.items()}
    if isinstance(tree, (list, tuple)):
        return [map_text(value, change) for value in tree]
    return change(tree) if isinstance(tree, str) else tree


def expand(tree: Any, credentials: bool = True) -> Any:
    """With each reference replaced by its value; by a mask, if it is an unwanted credential."""

    def value(reference: re.Match[str]) -> str:
        name = reference[1]
        if name.startswith(OURS) and name not in os.environ:
            raise SweepgateError(
                "a secret of the campaign is missing here: jobs get it through the environment of "
                "the command that started them, so submit them without --export=NONE"
            )
        if name not in os.environ:
            raise SweepgateError(f"{reference[0]}: the environment variable {name} is not set")
        return os.environ[name] if credentials or not CREDENTIAL.search(name) else MASK

    return map_text(tree, lambda text: REFERENCE.sub(value, text))
