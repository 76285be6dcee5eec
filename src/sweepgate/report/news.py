"""What is printed while a run goes on: each fault once, and never a long silence."""

import textwrap
import time
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console

from sweepgate.base.words import listed
from sweepgate.campaign.model import Campaign
from sweepgate.contracts.edit import as_lines, flow
from sweepgate.gates.finding import Finding
from sweepgate.report import terminal
from sweepgate.run.activity import duration
from sweepgate.run.run import Run

INTERVAL_SECONDS = 20  # between two lines of progress
REPEATS, RARELY = 15, 30  # intervals: for five minutes, and then every ten


class RunOutput:
    def __init__(self, out: Console, label: str = "") -> None:
        """`label` is the benchmark's, if the campaign has several."""
        self._out, self._prefix = out, label and f"[{label}] "
        self._began = self._last = time.monotonic()
        self._progress: list[str] = []
        self._repeats = 0
        self._told: set[tuple[object, ...]] = set()
        self._causes: dict[tuple[str, str], str | None] = {}  # the first checkpoint that had each

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._last >= INTERVAL_SECONDS

    def say(self, line: str) -> None:
        self._out.print(textwrap.indent(line, self._prefix))
        self._last = time.monotonic()

    def progress(self, lines: list[str]) -> None:
        """What has not changed, as in a queue, is repeated only now and then."""
        self._repeats = (self._repeats + 1) * (lines == self._progress)
        self._progress, self._last = lines, time.monotonic()
        if self._repeats < REPEATS or self._repeats % RARELY == 0:
            self.say("\n".join(lines) + f" ({self.age})" * bool(self._repeats))

    def of_first_step(self, name: str) -> None:
        if self.is_due:
            self.say(f"{name} is still loading, or taking its first step ({self.age})")

    @property
    def age(self) -> str:
        return f"{duration(time.monotonic() - self._began)} into the run"

    def has_told(self, finding: Finding) -> bool:
        return (finding.checkpoint, *_cause(finding)) in self._told

    def tell(self, findings: Iterable[Finding]) -> None:
        """Those that are new. A cause that another checkpoint had is not spelt out again."""
        whole = []
        for finding in findings:
            if self.has_told(finding):
                continue
            self._told.add((finding.checkpoint, *_cause(finding)))
            first = self._causes.setdefault(_cause(finding), finding.checkpoint)
            if first == finding.checkpoint:
                whole.append(finding)
            else:
                self.say(f"{finding.checkpoint} fails {finding.gate} as {first} does.")
        if whole and self._prefix:
            self._out.print(self._prefix, end="")
        terminal.show_findings(self._out, whole)


def _cause(finding: Finding) -> tuple[str, str]:
    """An error's further lines quote its log, which is another for each checkpoint."""
    if error := finding.evidence.get("error"):
        return finding.gate, str(error).partition("\n")[0]
    return finding.gate, finding.message


def derived_lines(run: Run, written: Campaign, names: Sequence[str]) -> Iterator[str]:
    """What loaders and presets have added to the campaign as it was written."""
    options = run.campaign.benchmark.options
    if added := {key: options[key] for key in options if key not in written.benchmark.options}:
        yield f"As in the authors' harness, benchmark.options has {flow(added)}."
    for series in run.series:
        if own := [name for name in series.checkpoints if name in names and name in run.facts]:
            contract = run.campaign.checkpoints[own[0]].contract
            yield f"The contract of {listed(own)}:" + " all is native." * (not contract)
            yield from (f"  {line}" for line in (as_lines(contract) if contract else ()))
