"""A gate: what it checks, what it needs, and what its verdict depends on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

from sweepgate.base.digests import digest_of
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding
from sweepgate.rollout.record import Rollout
from sweepgate.run.run import Run

Check = Callable[[Context], Iterator[Finding]]
Need = Callable[[Context], str | None]  # why the gate cannot run; None if it can
Input = Callable[[Run, str], object]  # of a run and a checkpoint's name, as JSON could hold it


class NeedsAllGates(Exception):
    """A further checkpoint is not like its series' lead."""


@dataclass(frozen=True)
class Swept:
    """A checkpoint's whole sweep."""

    rollouts: pa.Table
    sample: Callable[[], list[Rollout]]  # some of the nominal ones, with their actions


@dataclass(frozen=True)
class Gate:
    """One control. Its verdict is stored under `key`, and stands for as long as that does.

    Attributes:
        name: As in `gates.parquet` and in a waiver.
        scope: What one verdict holds for. A series is the checkpoints that differ only in weights:
            the gate runs on the one that tells most, and the others share its findings.
        check: Yields the findings. It gets a runner that draws what the checkpoint is served, or
            nothing, and whatever it does to that runner is undone before the next gate.
        further: The check of a checkpoint's gate, once its series has passed. It must need no
            second load, and never blocks: on a sign of a fault, it raises `NeedsAllGates`.
        question: What is left open if the time budget ends it. Without one, it always finishes.
        revision: Raise it when the gate comes to judge differently. It alone then runs again.
        inputs: What else its verdict depends on than the benchmark, the starts and its scope.
        needs: The first that is missing skips the gate, with its reason.
        draws: A campaign's gate that needs a renderer, and so runs with the sweep's resources.
        explain: Runs in the place of `check` once a score has been rejected, to find the cause.
        alone: Runs in the job's own process, once the other gates' model and simulator are gone.
        validate: Raises `SweepgateError`, before any job, for a setting that it cannot use.
        review: Asked again after the sweep, with all the checkpoint's rollouts.
    """

    name: str
    scope: Literal["campaign", "series", "checkpoint"]
    check: Check
    further: Check | None = None
    question: str | None = None
    revision: int = 1
    inputs: tuple[Input, ...] = ()
    needs: tuple[Need, ...] = ()
    draws: bool = False
    explain: Check | None = None
    alone: bool = False
    validate: Callable[[Run, str], None] | None = None
    review: Callable[[Context, Swept], Iterator[Finding]] | None = None

    @property
    def id(self) -> str:
        """A gate may have a second part, which draws."""
        return f"{self.name}.drawing" if self.draws else self.name

    def key(self, run: Run, checkpoint: str = "") -> str:
        keys = run.keys
        own: object = run.campaign.benchmark.renderer if self.draws else None
        if self.scope != "campaign":
            own = keys.checkpoints[checkpoint].episodes
        inputs = [read(run, checkpoint) for read in self.inputs]
        starts = keys.starts if self.scope == "campaign" else run.starts_key(checkpoint)
        shared = keys.benchmark, starts, run.campaign.sweep.fast
        return digest_of(self.id, self.revision, shared, own, inputs)
