"""A campaign that a program has started, such as a training script."""

import json
import os
import re
import signal
import subprocess
import sys
import uuid
from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweepgate.base.errors import CampaignFailed
from sweepgate.base.files import locate
from sweepgate.base.manifest import MANIFEST
from sweepgate.campaign.load import campaigns_of, load_campaigns
from sweepgate.workflow.ownership import SCRATCH

if TYPE_CHECKING:
    from sweepgate.analysis.results import Results

LAST_LINES = 40  # of what the run printed, in an error
PROGRESS = re.compile(r"^(\[\S+\] )?(Running|Loading|Waiting|Writing|Episodes:) | has run for ")


class Evaluation:
    """It runs in processes of its own, so it shares no CUDA context with its caller.

    Attributes:
        folder: Of its results.
        log: All that it prints.
    """

    def __init__(
        self, campaign: str | PathLike[str] | Mapping[str, Any], flags: Sequence[str]
    ) -> None:
        scratch, self._written = SCRATCH.absolute(), None
        if isinstance(campaign, Mapping):
            text = json.dumps(campaign, default=fspath, ensure_ascii=False)
            name = campaigns_of(json.loads(text), "the campaign").name
            file = self._written = scratch / name / f"{uuid.uuid4().hex}.yaml"
        else:
            name = load_campaigns(file := locate(fspath(campaign), "the campaign")).name
        self.folder = Path("results", name).absolute()
        (scratch / name).mkdir(parents=True, exist_ok=True)
        if self._written:
            file.touch(0o600)  # it may hold a secret
            file.write_text(text, encoding="utf-8")
        self._before = self._tables()
        self.log = scratch / name / f"{uuid.uuid4().hex}.log"
        main = "import sys; from sweepgate.cli import main; sys.exit(main())"
        with self.log.open("wb") as stream:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", main, "run", str(file), *map(str, flags)],
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=stream,
                start_new_session=True,  # it goes on to its end if the caller is killed
            )

    def done(self) -> bool:
        return self._process.poll() is not None

    def cancel(self) -> None:
        """As Ctrl-C: finished episodes are kept, and the same campaign goes on from them."""
        if not self.done():
            os.killpg(self._process.pid, signal.SIGINT)
        self._process.wait()

    def result(self, timeout: float | None = None) -> "Results":
        """Wait for its tables.

        Raises:
            CampaignFailed: Where `sweepgate run` would exit with an error.
            TimeoutError: If it is still running after so many seconds. It goes on.
        """
        from sweepgate.analysis.results import load

        try:
            status = self._process.wait(timeout)
        except KeyboardInterrupt:
            self.cancel()
            raise
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"the campaign is still running; its log is {self.log}") from None
        if self._written:
            self._written.unlink(missing_ok=True)
        if status == 0:
            return load(self.folder)
        lines = self.log.read_text(errors="replace").splitlines()
        lines = [line for line in lines if line and not PROGRESS.search(line)][-LAST_LINES:]
        error = CampaignFailed("\n".join([f"the campaign failed. From {self.log}:", *lines]))
        if self._tables() not in (None, self._before):
            error.results = load(self.folder)
        raise error

    def _tables(self) -> bytes | None:
        """What tells one run's from another's."""
        return path.read_bytes() if (path := self.folder / MANIFEST).exists() else None
