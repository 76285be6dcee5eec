"""Stored findings, and what they allow."""

import json
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sweepgate.base import tables
from sweepgate.base.digests import digest_of
from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.recording.sweepgate_recorder import signature
from sweepgate.base.secrets import redact
from sweepgate.campaign.model import Campaign
from sweepgate.gates import BREAKER, registry
from sweepgate.gates.clearance import NOTHING, Clearance
from sweepgate.gates.finding import Finding
from sweepgate.gates.gate import Gate
from sweepgate.gates.repeatability import judge_seeds
from sweepgate.rollout.fingerprint import processors
from sweepgate.rollout.variants import added_variants
from sweepgate.run.run import Run

FOLDER, SERIES = "verdicts", "_series"  # no checkpoint has such a name
BLOCKS = "blocks"  # in the run's folder
VERDICT = pa.schema([*tables.GATES, ("clearance", pa.string()), ("waits", pa.string())])


def check_waivers(campaign: Campaign) -> None:
    waivers = {"gates.waive": (campaign.gates.waive, registry.NAMES)}
    own = (*(gate.name for gate in registry.OF_A_CHECKPOINT), BREAKER)
    for name, checkpoint in campaign.checkpoints.items():
        waivers[f"checkpoints.{name}.waive"] = (checkpoint.waive, own)
    for key, (waived, valid) in waivers.items():
        for gate in waived:
            if gate not in valid:
                raise SweepgateError(
                    f"{key}: '{gate}' cannot be waived here; {nearest(gate, valid)}"
                )


def waiver(campaign: Campaign, gate: str, checkpoint: str | None) -> str | None:
    own = campaign.checkpoints[checkpoint].waive if checkpoint else {}
    return {**campaign.gates.waive, **own}.get(gate)


def with_waiver(campaign: Campaign, finding: Finding) -> Finding:
    return replace(finding, waiver=waiver(campaign, finding.gate, finding.checkpoint))


def campaign_path(run: Run, gate: Gate) -> Path:
    return run.results / FOLDER / f"{gate.id}-{gate.key(run)}.parquet"


def fidelity_path(run: Run, name: str) -> Path:
    return campaign_path(run, registry.BY_ID[name])


def gate_path(run: Run, gate: Gate, name: str, clearance: Clearance) -> Path:
    """Where a job keeps one gate's verdict, for the next job on such a machine."""
    key = digest_of(gate.key(run, name), run.site, processors(), clearance.fast, clearance.isolate)
    return run.results / FOLDER / run.keys.checkpoints[name].filed_as / f"{gate.id}-{key}.parquet"


def checkpoint_path(run: Run, name: str) -> Path:
    """Of all its gates' verdicts together."""
    key = digest_of([gate.key(run, name) for gate in registry.OF_A_CHECKPOINT])
    return run.results / FOLDER / run.keys.checkpoints[name].filed_as / f"{key}.parquet"


def write_verdict(path: Path, findings: Iterable[Finding]) -> None:
    tables.write_table(path, _as_table(findings))


def _as_table(findings: Iterable[Finding]) -> pa.Table:
    rows = [
        vars(finding)
        | {key: redact(getattr(finding, key)) for key in ("message", "seen", "next_step")}
        | {"evidence": redact(json.dumps(finding.evidence, default=_plain))}
        | {"clearance": finding.clearance.model_dump_json(exclude_defaults=True)}
        for finding in findings
    ]
    return pa.Table.from_pylist(rows, VERDICT)


def announce(run: Run, job: str, findings: Iterable[Finding]) -> None:
    """Leave those that block for the head process. A job that was killed is tried again first."""
    if blocking := [finding for finding in findings if finding.blocks and not finding.killed]:
        write_verdict(run.folder / BLOCKS / f"{job}.parquet", blocking)


def announced(run: Run, but: Collection[Path] = ()) -> dict[Path, list[Finding]]:
    """What has blocked in this run so far."""
    paths = sorted((run.folder / BLOCKS).glob("*.parquet"))
    return {path: read_findings(path) for path in paths if path not in but}


def write_gates_table(run: Run, findings: Iterable[Finding]) -> Path:
    path = run.results / "gates.parquet"
    table = _as_table(findings).select(tables.GATES.names)
    tables.write_table(path, tables.labelled(table, run.label))
    return path


def read_findings(path: Path) -> list[Finding]:
    return list(_parsed(path.absolute(), str(signature(str(path)))))


@lru_cache(maxsize=2048)  # planning asks about the campaign's verdicts for every checkpoint
def _parsed(path: Path, version: str) -> list[Finding]:
    rows = tables.read_table(path).to_pylist()
    for row in rows:
        row.pop(tables.BENCHMARK, None)
        row.setdefault("seen", row.pop("message"))  # format 1 has the message alone
        row["evidence"] = json.loads(row["evidence"])
        row["clearance"] = Clearance.model_validate_json(row.get("clearance", "{}"))
    return [Finding(**row) for row in rows]


def stored(run: Run, path: Path, checkpoint: str | None = None) -> list[Finding] | None:
    """The findings at `path` under today's name and waivers; None if missing or damaged."""
    try:
        findings = read_findings(path)
    except SweepgateError:
        return None
    return [with_waiver(run.campaign, replace(f, checkpoint=checkpoint)) for f in findings]


def reusable(run: Run, path: Path, checkpoint: str | None = None) -> list[Finding] | None:
    """The stored findings, if they let the work go on.

    A verdict that blocks is never reused: its cause may lie where no key can see it. Nor is one
    that blocked until it was waived, if that kept later gates from running; nor one that a smaller
    time budget has cut short.
    """
    findings = stored(run, path, checkpoint)
    budget = run.campaign.gates.budget
    for finding in findings or ():
        cut_short = (finding.clearance.out_of_time or budget) < budget
        if finding.blocks or finding.waits == "gate" or cut_short:
            return None
    return findings


def _unpassed(run: Run, gates: Iterable[Gate]) -> list[str]:
    return [gate.id for gate in gates if reusable(run, campaign_path(run, gate)) is None]


def unpassed_gates(run: Run) -> list[str]:
    """Of the fidelity gates."""
    return _unpassed(run, registry.FIDELITY)


def fidelity_passed(run: Run) -> bool:
    return not unpassed_gates(run)


def drawing_gates(run: Run) -> list[Gate]:
    """The checks of the whole campaign that need a renderer. Ask once the fidelity gates passed."""
    asked = {f.gate for f in _findings(run, registry.FIDELITY) if f.waits == "renderer"}
    asked |= {registry.VARIANTS.name} if added_variants(run.campaign) else set()
    if run.benchmark.description.has_perturbed_suites:
        asked.add(registry.PERTURBATIONS.name)
    return [gate for gate in registry.DRAWING if gate.name in asked]


def drawing_passed(run: Run) -> bool:
    return not _unpassed(run, drawing_gates(run))


def campaign_passed(run: Run) -> bool:
    return fidelity_passed(run) and drawing_passed(run)


def checkpoint_passed(run: Run, name: str) -> bool:
    return reusable(run, checkpoint_path(run, name), name) is not None


def checkpoint_findings(run: Run, name: str) -> list[Finding]:
    return stored(run, checkpoint_path(run, name), name) or []


def cleared_checkpoints(run: Run) -> list[str]:
    """The checkpoints that may be swept."""
    return (
        [name for name in run.on_disk if checkpoint_passed(run, name)]
        if campaign_passed(run)
        else []
    )


def findings_so_far(run: Run) -> list[Finding]:
    """All that the gates before the sweep have found, in the order run."""
    findings = _findings(run, registry.FIDELITY)
    if not fidelity_passed(run):
        return findings
    drawn = _findings(run, drawing_gates(run))
    done = {finding.gate for finding in drawn}
    findings = [f for f in findings if not (f.waits and f.gate in done)] + drawn
    if not added_variants(run.campaign):
        reason = "the campaign has no variants"
        findings.append(Finding("skipped", reason, gate=registry.VARIANTS.name))
    for name in run.campaign.checkpoints:
        findings += [*checkpoint_findings(run, name), *wasted_seeds(run, name)]
    return findings


def wasted_seeds(run: Run, name: str) -> list[Finding]:
    return list(judge_seeds(len(run.campaign.seeds), checkpoint_findings(run, name)))


def _findings(run: Run, gates: Iterable[Gate]) -> list[Finding]:
    return [f for gate in gates for f in stored(run, campaign_path(run, gate)) or ()]


def campaign_clearance(run: Run) -> Clearance:
    return NOTHING.joined(finding.clearance for finding in _findings(run, registry.FIDELITY))


def clearance(run: Run, name: str) -> Clearance:
    """All that the stored verdicts establish for the checkpoint's sweep."""
    findings = checkpoint_findings(run, name)
    joined = campaign_clearance(run).joined(finding.clearance for finding in findings)
    waived_fault = any(finding.verdict == "fail" for finding in findings)
    return joined.model_copy(update={"floors": {}}) if waived_fault else joined  # zeros may be due


def _plain(value: object) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} cannot be evidence")
