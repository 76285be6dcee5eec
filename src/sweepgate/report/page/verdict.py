"""Can these numbers be trusted? The page's first lines."""

from dataclasses import dataclass

from sweepgate.gates import FIDELITY_GATES
from sweepgate.gates.finding import Finding
from sweepgate.report.page.findings import STATES, state_of
from sweepgate.report.page.sources import Row, Sources, grouped
from sweepgate.report.page.words import counted, listed
from sweepgate.report.terminal import once_each

TEACHER_GATE = "teacher_replay"  # skipped whole only if no teacher gave an episode


@dataclass(frozen=True)
class Verdict:
    tone: str  # blocks, warn or pass
    headline: str
    detail: str
    gates: dict[str, str]  # each gate's worst state
    untaught: list[Finding]  # what was skipped for lack of a teacher
    notes: list[Row]  # each `note` on the figures, with its `checkpoints` and `suites`
    repeated: list[
        Row
    ]  # seeds that gave the same traces: `seeds`, `same_as`, `checkpoints`, `suites`


def judge(sources: Sources) -> Verdict:
    states: dict[str, set[str]] = {}
    for finding in sources.findings:
        states.setdefault(finding.gate, set()).add(state_of(finding))
    # A gate that checked something and skipped the rest has passed.
    gates = {
        gate: min(seen - {"skipped"}, key=STATES.index, default="skipped")
        for gate, seen in states.items()
    }
    untaught = [
        finding
        for finding in sources.findings
        if gates.get(TEACHER_GATE) == finding.verdict == "skipped"
        and finding.gate in FIDELITY_GATES
    ]
    return Verdict(
        *_words(sources, gates, bool(untaught)),
        gates,
        untaught,
        _notes(sources),
        _repeated(sources),
    )


def _words(sources: Sources, gates: dict[str, str], untaught: bool) -> tuple[str, str, str]:
    checkpoints = sources.manifest["checkpoints"]
    blocking, waived, warning, skipped, passed = (
        [gate for gate, state in gates.items() if state == wanted] for wanted in STATES
    )
    scored = [name for name, each in checkpoints.items() if each["scored"]]
    if blocking:
        blocked = [name for name, each in checkpoints.items() if each["blocked"]]
        if not scored:
            detail = "Nothing was scored. Mend what is found below, and run the same command again."
            return "blocks", f"Blocked by {listed(blocking)}", detail
        headline = f"{len(blocked)} of {counted(len(checkpoints), 'checkpoint')} blocked"
        return "blocks", f"{headline} by {listed(blocking)}", f"Do not rely on {listed(blocked)}."

    tally = f"{counted(len(passed), 'gate')} passed"
    for label, some in ("warned", warning), ("failed under a waiver", waived):
        tally += f"; {listed(some)} {label}" if some else ""
    tally += f"; {listed(skipped)} skipped." if skipped else "."
    if errors := sum(each["errors"] for each in checkpoints.values() if not each["gone"]):
        return "blocks", f"Incomplete: {counted(errors, 'episode')} ended in an error", tally
    if problems := sources.manifest["problems"]:
        return "blocks", f"Incomplete: {counted(len(problems), 'problem')} below", tally
    if waived:
        return "warn", f"Run despite a fault that {listed(waived)} found", tally
    if untaught:
        return "warn", "No gate blocks, but the setup was not checked against a teacher", tally
    if warning:
        warned = [finding for finding in once_each(sources.findings) if finding.verdict == "warn"]
        names = dict.fromkeys(finding.checkpoint for finding in warned)
        about = "" if None in names else f" about {listed(names)}"
        return "warn", f"No gate blocks, with {counted(len(warned), 'warning')}{about}", tally
    return "pass", "The gates found no fault", tally


def _notes(sources: Sources) -> list[Row]:
    rows = [
        {"note": note, "checkpoint": name, "suite": suite}
        for name, each in sources.manifest["checkpoints"].items()
        for suite, notes in each["notes"].items()
        for note in notes
        if each["scored"]
    ]
    return [{"note": note} | _among(own) for (note,), own in grouped(rows, "note").items()]


def _among(rows: list[Row]) -> Row:
    return {
        f"{key}s": [*dict.fromkeys(row[key] for row in rows)] for key in ("checkpoint", "suite")
    }


def _repeated(sources: Sources) -> list[Row]:
    repeats = grouped(sources.manifest["repeated_seeds"], "checkpoint", "same_as", "suite")
    by_suite = [
        {"checkpoint": name, "same_as": first, "suite": suite}
        | {"seeds": tuple(sorted({row["seed"] for row in rows}))}
        for (name, first, suite), rows in repeats.items()
    ]
    return [
        {"seeds": seeds, "same_as": first} | _among(rows)
        for (seeds, first), rows in grouped(by_suite, "seeds", "same_as").items()
    ]
