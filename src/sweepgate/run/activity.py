"""What each job of gates is doing, in a small file that the head process and `status` read."""

import os
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from pydantic import ValidationError

from sweepgate.base.files import atomic
from sweepgate.base.model import Strict
from sweepgate.run.run import LOCK, Run

FOLDER = "activity"  # in the run's
USUAL_ROLLOUTS = 25  # of a healthy checkpoint's gates
PACE_FROM = 8  # rollouts; before that, loading takes most of the time


class Activity(Strict):
    job: str
    checkpoint: str | None
    gate: str | None  # None once the job has ended
    number: int  # of the gate, from 1
    gates: int
    began: float  # the job
    gate_began: float
    rollouts: int = 0  # in the job so far
    written: float = 0.0

    def save(self, run: Run) -> None:
        """It is no result, so a full disk is for those that write one to report."""
        text = self.model_copy(update={"written": time.time()}).model_dump_json()
        path = run.folder / FOLDER / f"{self.job}.json"
        with suppress(OSError), atomic(path, flush=False) as scratch:
            scratch.write_text(text)

    def line(self, usual: float | None) -> str:
        """`usual`: the seconds that the gates of other checkpoints took, if any have ended."""
        now = time.time()
        text = f"The gate {self.gate} has run for {duration(now - self.gate_began)}"
        if self.checkpoint:
            text = f"{self.checkpoint}: the{text[3:]} ({self.number} of {self.gates} gates)"
        text += f"; rollouts so far: {self.rollouts}" * bool(self.rollouts)
        spent = now - self.began
        if self.checkpoint and usual and usual > spent:
            return f"{text}; about {duration(usual - spent)} left"
        if self.checkpoint and self.rollouts >= PACE_FROM:
            left = max(USUAL_ROLLOUTS - self.rollouts, self.gates - self.number + 1)
            how = "roughly" if self.rollouts < USUAL_ROLLOUTS else "at least"  # it searches a fault
            return f"{text}; {how} {duration(spent / self.rollouts * left)} left"
        return text


def activities(run: Run) -> list[Activity]:
    return list(filter(None, map(_read, sorted((run.folder / FOLDER).glob("*.json")))))


def running_gates(run: Run) -> list[str]:
    """A line for each, the longest-running first."""
    found = sorted(activities(run), key=lambda each: each.began)
    took = [each.written - each.began for each in found if each.checkpoint and not each.gate]
    return [each.line(sum(took) / len(took) if took else None) for each in found if each.gate]


def is_running(results: Path) -> bool:
    """Whether a head process holds the folder. A job that was killed has left its last note."""
    with suppress(OSError), (results / LOCK).open("r+") as file:
        try:
            os.lockf(file.fileno(), os.F_TEST, 0)
        except (BlockingIOError, PermissionError):
            return True
    return False


def duration(seconds: float) -> str:
    return f"{max(seconds, 0):.0f} s" if seconds < 120 else str(timedelta(seconds=round(seconds)))


def _read(path: Path) -> Activity | None:
    try:
        return Activity.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return None
