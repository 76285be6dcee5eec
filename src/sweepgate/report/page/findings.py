"""The gates' findings, the worst first, with those that say the same thing said once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from sweepgate.gates.finding import Finding
from sweepgate.report.page.plots import Plot, evidence_plot

STATES = ("blocks", "waived", "warn", "skipped", "pass")  # the worst first
OPEN = ("blocks", "waived", "warn")  # the others are folded away
SHOWN = 3  # findings of one gate and state; the rest are folded
MAX_PICTURED = 4
MAX_PLOTS = 10  # each takes about a tenth of a second


@dataclass(frozen=True)
class Entry:
    finding: Finding
    checkpoints: list[str]  # all those of which it was said
    plot: Plot | None


@dataclass(frozen=True)
class Group:
    gate: str
    state: str
    shown: list[Entry]
    folded: list[Entry]


@dataclass(frozen=True)
class Findings:
    open: list[Group]
    folded: list[Group]
    plots_left_out: int  # of the findings that did not pass


def state_of(finding: Finding) -> str:
    if finding.verdict == "fail":
        return "blocks" if finding.blocks else "waived"
    return finding.verdict


def arrange(findings: Sequence[Finding]) -> Findings:
    alike: dict[tuple[str, str], dict[tuple[str | None, ...], list[Finding]]] = {}
    for finding in sorted(findings, key=lambda f: (STATES.index(state_of(f)), bool(f.tested_on))):
        said = finding.task, finding.message, finding.waiver
        alike.setdefault((finding.gate, state_of(finding)), {}).setdefault(said, []).append(finding)

    drawable = {
        key: [same[0] for same in group.values() if same[0].evidence.get("plot")]
        for key, group in alike.items()
    }
    # The groups take turns, so that one gate's many tasks leave a plot for the next gate.
    turns = zip_longest(*(each for (_, state), each in drawable.items() if state in OPEN))
    wanted = [finding for turn in turns for finding in turn if finding]
    samples = [each[0] for (_, state), each in drawable.items() if each and state not in OPEN]
    plots = {id(f): evidence_plot(f.evidence["plot"]) for f in [*wanted, *samples][:MAX_PLOTS]}

    groups = []
    for (gate, state), group in alike.items():
        entries = [
            Entry(same[0], [f.checkpoint for f in same if f.checkpoint], plots.get(id(same[0])))
            for same in group.values()
        ]
        groups.append(Group(gate, state, entries[:SHOWN], entries[SHOWN:]))
    return Findings(
        [group for group in groups if group.state in OPEN],
        [group for group in groups if group.state not in OPEN],
        max(len(wanted) - MAX_PLOTS, 0),
    )


def pictured(findings: Sequence[Finding]) -> list[Finding]:
    """Those that show what a policy saw, blocked checkpoints first. Equal pictures stand once."""
    blocked = {finding.checkpoint for finding in findings if finding.blocks}
    own = sorted(findings, key=lambda finding: finding.checkpoint not in blocked)
    shown: dict[str, Finding] = {}
    for finding in own:
        if pictures := finding.evidence.get("pictures"):
            shown.setdefault(repr(pictures), finding)
    return list(shown.values())[:MAX_PICTURED]
