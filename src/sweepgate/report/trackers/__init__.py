"""Sending a campaign's tables to TensorBoard and to Weights & Biases.

Each client runs in a process of its own, once the tables are written, so none can cost a result.
"""

import subprocess
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from sweepgate.base.digests import digest_file
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import write_text
from sweepgate.base.manifest import MANIFEST
from sweepgate.base.secrets import open_log
from sweepgate.campaign.model import Trackers

FOLDER = ".trackers"  # in the results: what each has been sent, and its log
PATIENCE = 120  # seconds


def check(trackers: Trackers) -> None:
    for name, settings in trackers:
        if settings and not find_spec(name):
            raise SweepgateError(
                f"trackers: {name} is not installed; run `pip install 'sweepgate[{name}]'`"
            )


def send(trackers: Trackers, results: Path) -> Iterator[str]:
    """To each that lacks these tables. Yields a warning for each that did not take them."""
    for name in (name for name, settings in trackers if settings):
        sent, log = results / FOLDER / f"{name}.sent", results / FOLDER / f"{name}.log"
        try:
            if not (sent.exists() and sent.read_text() == digest_file(results / MANIFEST)):
                _run(name, results, log)
                write_text(sent, digest_file(results / MANIFEST))
        except (OSError, subprocess.SubprocessError) as error:
            cause = str(error) if isinstance(error, OSError) else f"see {log}"
            yield (
                f"Warning: {name} did not take the scores ({cause}). They are all in {results}, "
                "and the next run sends them."
            )


def _run(name: str, results: Path, log: Path) -> None:
    command = [sys.executable, "-P", "-m", f"{__name__}.to_{name}", str(results)]
    log.unlink(missing_ok=True)
    with open_log(log) as stream:
        subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
            timeout=PATIENCE,
            check=True,
        )
