"""Values that a campaign takes from the environment, and keeping secrets out of what is written.

Run as a script, it copies its input to its output without them. So it imports nothing of ours.
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

# The ends of names whose value only opens a door, so that no result depends on it.
CREDENTIAL = re.compile(
    r"((api|access|secret|private|licen[sc]e|auth|wandb|openai|hf|aws)[_.-]?key"
    r"|(^-*|hf|hub|face|api|access|auth|bearer|refresh|session|github|gh|wandb)[_.-]?token"
    r"|secret|password|passwd|passphrase|authorization)$",
    re.IGNORECASE,
)
OURS = "SWEEPGATE_"  # starts the variables in which the head hands a campaign's secrets to its jobs
SECRET, HIDDEN = "_SECRET", "_HIDDEN"  # and ends them: a credential, or what may be one
MASK = "***"
# Shorter values would be found all over a log. A variable that the campaign never names needs more.
SHORTEST, SHORTEST_UNNAMED = 4, 8
FILTER_SECONDS = 2  # for the filter to write the end of a log


def secret_values() -> list[str]:
    """The longest first, since one may hold another."""
    values = {
        value
        for name, value in os.environ.items()
        if (name.startswith(OURS) and name.endswith((SECRET, HIDDEN)) and len(value) >= SHORTEST)
        or (CREDENTIAL.search(name) and len(value) >= SHORTEST_UNNAMED)
    }
    values |= {repr(value)[1:-1] for value in values}
    return sorted(values, key=len, reverse=True)


def redact(text: str) -> str:
    for value in secret_values():
        text = text.replace(value, MASK)
    return text


@contextmanager
def open_log(path: Path, wait: bool = True) -> Iterator[IO[bytes]]:
    """A stream that appends to the log, for this process or another. Secrets do not get through.

    Without `wait`, a copy of the stream may outlast the block.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as log:
        if not secret_values():
            yield log
            return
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
    secrets, held = [os.fsencode(value) for value in secret_values()], b""
    while data := os.read(0, 2**16):
        text = held + data
        for secret in secrets:
            text = text.replace(secret, MASK.encode())
        starts = (n for s in secrets for n in range(1, len(s)) if text.endswith(s[:n]))
        cut = len(text) - max(starts, default=0)  # the rest may be the start of a secret
        held = text[cut:]
        sys.stdout.buffer.write(text[:cut])
        sys.stdout.buffer.flush()
    sys.stdout.buffer.write(held)


if __name__ == "__main__":
    _copy()
