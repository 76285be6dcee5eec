"""Gates once for each series: which checkpoints stand for it, and what the others share."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from sweepgate.base.digests import digest_of
from sweepgate.base.files import path_of, write_text
from sweepgate.gates import inputs, registry, verdicts
from sweepgate.gates.clearance import NOTHING, Clearance
from sweepgate.gates.finding import Finding
from sweepgate.gates.lead import Lead
from sweepgate.run.histories import RETIRED
from sweepgate.run.layout import Layout
from sweepgate.run.run import Run

SHARED = {gate.name for gate in registry.OF_A_CHECKPOINT if gate.scope == "series"}
TRIES = 2  # leads of a series in one run, if the first is blocked or too weak to tell


def key_of(run: Run, name: str) -> str:
    """Equal for the checkpoints that may share their series' findings."""
    checkpoint = run.campaign.checkpoints[name]
    # `smoke` tests each checkpoint against its own claim.
    reads = {read for gate in registry.OF_A_CHECKPOINT for read in gate.inputs} - {inputs.expect}
    anchor = run.keys.checkpoints[name].anchor
    return digest_of(
        [(gate.id, gate.revision) for gate in registry.OF_A_CHECKPOINT],
        {read.__name__: read(run, name) for read in reads - {inputs.anchor}},
        None if checkpoint.anchor_file else anchor,
        run.keys.checkpoints[name].series,
        (run.keys.benchmark, run.starts_key(name), run.campaign.sweep.fast),
        run.series_of(name).pattern,
        sorted({*run.campaign.gates.waive, *checkpoint.waive}),
    )


def most_telling_first(run: Run, names: Iterable[str]) -> list[str]:
    """One of which most is claimed, or else the latest."""

    def rank(name: str) -> tuple[bool, float, int, int]:
        checkpoint, series = run.campaign.checkpoints[name], run.series_of(name)
        step = series.steps[name] if series.ordered else 0
        claims = bool(checkpoint.anchor_file), checkpoint.expect or 0
        return *claims, step, series.checkpoints.index(name)

    return sorted(names, key=rank, reverse=True)


def record_lead(run: Run, name: str) -> None:
    """All gates have just run on it, and none blocks."""
    weights = run.campaign.checkpoints[name].weights
    with suppress(OSError):  # they have been deleted since, and the next checkpoint will lead
        if weights:
            lead = Lead(
                name=name,
                run=run.id,
                weights=run.written.checkpoints[name].weights,
                keys=run.keys.checkpoints[name],
                layout=Layout.of(path_of(weights, "weights")),
                verdict=str(verdicts.checkpoint_path(run, name).relative_to(run.results)),
                clearance=verdicts.clearance(run, name).model_copy(update=_OWN),
            )
            write_text(_folder(run, name) / f"{lead.keys.episodes}.json", lead.model_dump_json())


_OWN = {field: getattr(NOTHING, field) for field in ("floors", "videos")}


def leads_of(run: Run, name: str) -> list[Lead]:
    """Those whose findings hold for this checkpoint; first the one that tells most."""
    found = []
    for path in sorted(_folder(run, name).glob("*.json")):
        with suppress(OSError, ValidationError):
            found.append(Lead.model_validate_json(path.read_bytes()))
    found.sort(key=lambda lead: (not lead.clearance.weak, lead.run), reverse=True)
    return [lead for lead in found if _holds(run, name, lead)]


def _holds(run: Run, name: str, lead: Lead) -> bool:
    if len({lead.clearance.machine.site, run.site} - {None}) > 1:
        return False
    findings = verdicts.reusable(run, run.results / lead.verdict, name)
    if not findings or not is_own(findings):
        return False
    if any(run.keys.checkpoints[other].episodes == lead.keys.episodes for other in run.on_disk):
        return True  # the run was planned with all that it used
    history = lead.history(run.results)
    then = run.campaign.checkpoints[name].model_copy(update={"weights": lead.weights})
    present = run.input_sources.of_checkpoint(then)
    sound = history.records() and not (history.folder / RETIRED).exists()
    return bool(sound) and not history.changes_but_for_loss(present)


def is_own(findings: Iterable[Finding]) -> bool:
    """The series' gates ran on that very checkpoint."""
    return any(f.gate == registry.CONTRACT.name and not f.tested_on for f in findings)


def needs_own_gates(run: Run, name: str) -> bool:
    """One that they have blocked must not pass by another's findings."""
    has_anchor = bool(run.campaign.checkpoints[name].anchor_file)
    return has_anchor or is_own(verdicts.checkpoint_findings(run, name))


def lead_of(run: Run, name: str) -> Lead | None:
    leads = [] if needs_own_gates(run, name) else leads_of(run, name)
    if len({lead.layout.names for lead in leads}) > 1:
        with suppress(OSError):
            own = Layout.of(path_of(str(run.campaign.checkpoints[name].weights), "weights"))
            leads.sort(key=lambda lead: not own.is_like(lead.layout))
    return next(iter(leads), None)


def expected_clearance(run: Run, name: str) -> Clearance:
    """Its own; or its lead's, while it has yet to pass."""
    lead = None if verdicts.checkpoint_passed(run, name) else lead_of(run, name)
    return lead.clearance if lead else verdicts.clearance(run, name)


def shared(run: Run, name: str, source: str, findings: Iterable[Finding]) -> list[Finding]:
    """The findings of `source` that hold for this checkpoint too."""
    own = (replace(f.shared_from(source), checkpoint=name) for f in findings if f.gate in SHARED)
    return [verdicts.with_waiver(run.campaign, finding) for finding in own]


def blocking_gate(run: Run, name: str) -> str | None:
    """If it is one of the series'."""
    blocking = (f for f in verdicts.checkpoint_findings(run, name) if f.blocks and f.kind)
    return next((f.gate for f in blocking if f.gate in SHARED | {registry.WEIGHTS.name}), None)


def share_block(run: Run, source: str, names: Sequence[str]) -> None:
    """Two checkpoints of their training run are blocked by one gate, so these are too."""
    findings = [
        f.shared_from(source) for f in verdicts.checkpoint_findings(run, source) if f.blocks
    ]
    reason = f"not run, since {findings[0].gate} blocks"
    findings.append(Finding("skipped", reason, waits="gate", gate="smoke"))
    for name in names:
        verdicts.write_verdict(verdicts.checkpoint_path(run, name), findings)


def _folder(run: Run, name: str) -> Path:
    return run.results / verdicts.FOLDER / verdicts.SERIES / key_of(run, name)
