"""Values that a campaign takes from the environment, and keeping secrets out of what is written.

Run as a script, it copies its input to its output without them. So it imports nothing of ours.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO

# The ends of names whose value only opens a door, so that no result depends on it.
CREDENTIAL = re.compile(
    r"((api|access|secret|private|licen[sc]e|auth|wandb|openai|hf|aws)[_.-]?key"
    r"|(^-*|hf|hub|face|api|access|auth|bearer|refresh|session|github|gh|wandb)[_.-]?token"
    r"|secret|password|passwd|passphrase|authorization|cookies?)$",
    re.IGNORECASE,
)
# Secrets that their shape gives away: well-known tokens, and the private parts of a URL.
SHAPED = re.compile(
    r"\b(?P<token>(hf_|sk-|gh[pous]_|github_pat_)(?=[\w-]*[A-Za-z0-9]{16})[\w-]{20,})"
    r"|://([^/:@\s]*:(?P<password>[^/@\s]+)|(?P<user>[^/:@\s]{16,}))@"
    r"|[?&](?i:sig|[\w-]*(signature|credential))=(?P<signature>[^&\s\"'\\]+)"
)
OURS = "SWEEPGATE_"  # starts the variables in which the head hands a campaign's secrets to its jobs
SECRET, HIDDEN = "_SECRET", "_HIDDEN"  # and ends them: a credential, or what may be one
MASK = "***"
# Shorter values would be found all over a log. A variable that the campaign never names needs more.
SHORTEST, SHORTEST_UNNAMED = 4, 8
FILTER_SECONDS = 2  # for the filter to write the end of a log


def secret_values() -> list[str]:
    """The longest first, since one may hold another."""
    variables = [*os.environ.items(), *_dotenv()]
    values = {
        value
        for name, value in variables
        if (name.startswith(OURS) and name.endswith((SECRET, HIDDEN)) and len(value) >= SHORTEST)
        or (_is_credential(name) and len(value) >= SHORTEST_UNNAMED)
    }
    values |= {repr(value)[1:-1] for value in values}
    return sorted(values, key=len, reverse=True)


@lru_cache(None)  # each text that is written asks about every variable
def _is_credential(name: str) -> bool:
    return bool(CREDENTIAL.search(name))


def _dotenv() -> list[tuple[str, str]]:
    """A policy may load these itself."""
    try:
        return re.findall(r"""(\w+)\s*=\s*["']?([^\s"']+)""", Path(".env").read_text())
    except (OSError, ValueError):
        return []


def replace_shaped(text: str, replacement: Callable[[str], str]) -> str:
    def replace(found: re.Match[str]) -> str:
        value = next(filter(None, found.groupdict().values()))
        head, _, tail = found[0].rpartition(value)
        return head + (value if "${env:" in found[0] else replacement(value)) + tail

    return SHAPED.sub(replace, text)


def redact(text: str, values: list[str] | None = None) -> str:
    for value in secret_values() if values is None else values:
        text = text.replace(value, MASK)
    return replace_shaped(text, lambda _: MASK)


@contextmanager
def open_log(path: Path, wait: bool = True) -> Iterator[IO[bytes]]:
    """A stream that appends to the log, for this process or another. Secrets do not get through.

    Without `wait`, a copy of the stream may outlast the block.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as log:
        copier = subprocess.Popen(
            [sys.executable, "-I", "-S", __file__],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,  # it ends with its input, so that a killed job's log is whole
        )
    assert copier.stdin is not None
    try:
        yield copier.stdin
    finally:
        copier.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            copier.wait(FILTER_SECONDS * wait)


def _copy() -> None:
    secrets, held = secret_values(), ""
    while data := os.read(0, 2**16):
        text = redact(held + os.fsdecode(data), secrets)
        starts = (n for s in secrets for n in range(1, len(s)) if text.endswith(s[:n]))
        cut = len(text) - max(starts, default=0)  # the rest may be the start of a secret
        held = text[cut:]
        sys.stdout.buffer.write(os.fsencode(text[:cut]))
        sys.stdout.buffer.flush()
    sys.stdout.buffer.write(os.fsencode(held))


if __name__ == "__main__":
    _copy()
