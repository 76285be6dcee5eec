"""Why a job ended, and what its next try asks for."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from sweepgate.base.files import write_text
from sweepgate.run.run import Run
from sweepgate.workflow.resources import Needs, cpu_needs, sweep_needs

GROWTH = 2
MAX_GROWTH = 8  # past this, more is not the cure: a leak, or a job that hangs
RAISED = ".needs.json"


class Cause(StrEnum):
    TIME = "time"
    MEMORY = "memory"
    NODE = "node"  # refused by the fingerprint
    FAULT = "fault"  # in the input or the installation: another try would end the same way
    OTHER = "other"


@dataclass(frozen=True)
class Note:
    """What a job that has begun leaves for the head process, until it ends well."""

    node: str
    cause: Cause | None = None  # None: it never got to say

    def write(self, run: Run, log: str) -> None:
        with suppress(OSError):  # a full disk must not hide the error that the job is reporting
            write_text(_note_path(run, log), f"{self.node}\n{self.cause or ''}")

    @classmethod
    def take(cls, run: Run, log: str) -> "Note | None":
        """Read and remove it."""
        path = _note_path(run, log)
        try:
            node, _, cause = path.read_text().partition("\n")
            path.unlink()
        except OSError:
            return None
        return cls(node, Cause(cause) if cause else None)


def _note_path(run: Run, log: str) -> Path:
    return run.folder / "notes" / Path(log).stem


def cause_of(state: str | None, note: Note | None) -> Cause:
    """From SLURM's state of a job that did not end well, and the job's own note."""
    if state == "TIMEOUT":
        return Cause.TIME
    if state == "OUT_OF_MEMORY":
        return Cause.MEMORY
    if note is None or state != "FAILED":
        return Cause.OTHER
    # It died without a word, and SLURM did not end it. That is how the kernel's OOM killer looks
    # where only the job's step gets the state OUT_OF_MEMORY, or nothing does.
    return note.cause or Cause.MEMORY


def grown(had: int, first: int, limit: int | None) -> int:
    """Never past the partition's limit, since such a job would wait for ever."""
    most = first * MAX_GROWTH
    return max(had, min(had * GROWTH, most, limit or most))


class LearnedNeeds:
    """What jobs were found to need. It outlasts the run, until the campaign asks for other amounts.

    A checkpoint's gates and shards share an entry, since they load the same model.
    """

    def __init__(self, run: Run) -> None:
        self.run, self._path = run, run.results / RAISED
        self._sweep = sweep_needs(run.campaign.sweep.model_dump())
        self._raised: dict[str, dict[str, int]] = {}
        with suppress(OSError, ValueError):
            self._raised = json.loads(self._path.read_bytes())

    def needs(self, job: str, checkpoint: str | None) -> Needs:
        key, first = self._entry(job, checkpoint)
        return replace(first, **self._raised.get(key, {}))

    def grow(
        self, job: str, checkpoint: str | None, resource: str, had: int, limit: int | None
    ) -> None:
        """From what the job had, so that a hundred shards that fail alike double it only once."""
        key, first = self._entry(job, checkpoint)
        raised = self._raised.setdefault(key, {})
        amount = grown(had, getattr(first, resource), limit)
        raised[resource] = max(amount, raised.get(resource, 0))
        with suppress(OSError):
            write_text(self._path, json.dumps(self._raised, indent=1))

    def _entry(self, job: str, checkpoint: str | None) -> tuple[str, Needs]:
        first = self._sweep if checkpoint else cpu_needs(job)
        owner = f"checkpoint {checkpoint}" if checkpoint else job
        return f"{owner}, at first {first.mem_mb} MB and {first.runtime} min", first
