"""What a gate saw."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Verdict = Literal["pass", "warn", "fail", "skipped"]
Kind = Literal["defect", "sensitivity", "bound"]
KILLED = "killed"  # in the evidence of a finding that blocks because a process got SIGKILL


@dataclass(frozen=True)
class Finding:
    """A gate fills in the first five fields; running it adds the others.

    `evidence["plot"]`, if present, is drawn in the report. It has `kind` (`lines` or `bars`), the
    axis labels `x` and `y`, and `series`, a mapping of label to values. `bars` also has
    `categories`; `lines` may have `"log": true`.
    """

    verdict: Verdict
    message: str  # what was seen, what it means and what to change
    kind: Kind | None = None
    task: str | None = None
    evidence: Mapping[str, Any] = field(default_factory=dict)
    gate: str = ""
    checkpoint: str | None = None
    rollouts: int = 0
    seconds: float = 0.0
    waiver: str | None = None

    @property
    def blocks(self) -> bool:
        return self.verdict == "fail" and self.waiver is None
