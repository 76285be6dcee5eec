"""What a gate saw."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from sweepgate.gates.clearance import NOTHING, Clearance

Verdict = Literal["pass", "warn", "fail", "skipped"]
Kind = Literal["defect", "sensitivity", "bound"]


@dataclass(frozen=True)
class Finding:
    """A gate fills in the fields up to `waits`; running it adds the others.

    `evidence` is for people to read, and nothing acts on it.

    `evidence["plot"]`, if present, is drawn in the report. It has `kind` (`lines` or `bars`), the
    axis labels `x` and `y`, and `series`, a mapping of label to values. `bars` also has
    `categories`; `lines` may have `"log": true`.
    """

    verdict: Verdict
    message: str  # what was seen, what it means and what to change
    kind: Kind | None = None
    task: str | None = None
    evidence: Mapping[str, Any] = field(default_factory=dict)
    clearance: Clearance = NOTHING  # what it establishes for later gates and for the sweep
    low_score: bool = False  # it rejects the checkpoint's score, which later gates may explain
    killed: bool = False  # it blocks because a process got SIGKILL
    # It stands for a check that has yet to run: once another `gate` passes, or with a `renderer`.
    waits: Literal["gate", "renderer"] | None = None
    gate: str = ""
    checkpoint: str | None = None
    rollouts: int = 0
    seconds: float = 0.0
    waiver: str | None = None
    tested_on: str | None = None  # the other checkpoint of its series that it was found for

    @property
    def blocks(self) -> bool:
        return self.verdict == "fail" and self.waiver is None

    def shared_from(self, checkpoint: str) -> "Finding":
        """As another checkpoint of that one's series has it, at no cost."""
        source = self.tested_on or checkpoint
        return replace(
            self,
            message=_prefix(source) + self.own_message,
            evidence={key: value for key, value in self.evidence.items() if key != "plot"},
            rollouts=0,
            seconds=0.0,
            tested_on=source,
        )

    @property
    def own_message(self) -> str:
        return self.message.removeprefix(_prefix(self.tested_on or ""))


def _prefix(checkpoint: str) -> str:
    return f"for {checkpoint}, of the same series, "
