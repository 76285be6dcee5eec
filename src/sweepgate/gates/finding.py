"""What a gate saw."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from sweepgate.gates.clearance import NOTHING, Clearance

Verdict = Literal["pass", "warn", "fail", "skipped"]
Kind = Literal["defect", "sensitivity", "bound"]
HEADLINE_LENGTH = 120
DRAWN = ("plot", "pictures")  # the keys of `evidence` that the report shows


@dataclass(frozen=True)
class Finding:
    """A gate fills in the fields up to `waits`; running it adds the others.

    One that warns or fails is made by `fault`, `warning` or `untested`.

    `evidence` is for people to read, and nothing acts on it.

    `evidence["plot"]`, if present, is drawn in the report. It has `kind` (`lines` or `bars`), the
    axis labels `x` and `y`, and `series`, a mapping of label to values. `bars` also has
    `categories`; `lines` may have `"log": true`. `evidence["pictures"]` maps captions to JPEG
    files in base64.
    """

    verdict: Verdict
    seen: str  # the evidence, in words
    kind: Kind | None = None
    task: str | None = None
    evidence: Mapping[str, Any] = field(default_factory=dict)
    headline: str = ""  # a sentence for someone who has read no manual; it holds no user's name
    next_step: str = ""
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

    @property
    def message(self) -> str:
        """The evidence and the next step, as one text."""
        return ": ".join(filter(None, [self.seen, self.next_step]))

    @property
    def paragraphs(self) -> dict[str, str]:
        """Under the headline, in the terminal and in the report."""
        parts = {"Seen": self.seen, "Next": self.next_step}
        return {name: text for name, text in parts.items() if text}

    def blocking_if(self, certain: bool) -> "Finding":
        """A fault that is not certain only warns."""
        return self if certain else replace(self, verdict="warn", kind="sensitivity")

    def shared_from(self, checkpoint: str) -> "Finding":
        """As another checkpoint of that one's series has it, at no cost."""
        return replace(
            self,
            evidence={key: value for key, value in self.evidence.items() if key not in DRAWN},
            rollouts=0,
            seconds=0.0,
            tested_on=self.tested_on or checkpoint,
        )


def _worded(verdict: Verdict, kind: Kind) -> Callable[..., Finding]:
    def make(
        headline: str,
        seen: str,
        next_step: str,
        task: str | None = None,
        evidence: Mapping[str, Any] | None = None,
        **others: Any,
    ) -> Finding:
        assert 0 < len(headline) <= HEADLINE_LENGTH, headline
        fields = {"kind": kind, "task": task, "evidence": evidence or {}, **others}
        return Finding(verdict, seen, headline=headline, next_step=next_step, **fields)

    return make


fault = _worded("fail", "defect")
warning = _worded("warn", "sensitivity")
untested = _worded("warn", "bound")
