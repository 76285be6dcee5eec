"""Stored findings, and what they allow."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sweepgate.base import tables
from sweepgate.base.digests import digest_of
from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.secrets import redact
from sweepgate.campaign.model import Campaign
from sweepgate.gates import CHECKPOINT_GATES, DRAWS, FIDELITY_GATES, GATES, VARIANTS
from sweepgate.gates.finding import Finding
from sweepgate.rollout.variants import added_variants
from sweepgate.run.run import Run

# Raise this when a gate comes to judge differently: stored verdicts are then made again.
GATE_REVISION = 2
NOT_RUN = "not_run"  # in the evidence of a gate that an earlier one kept from running
TAKEN = "taken"


@dataclass(frozen=True)
class Taken:
    run: str = ""
    site: str | None = None  # None unless a head process started the gates
    renderer: str | None = None  # that of every episode that counts


def check_waivers(campaign: Campaign) -> None:
    waivers = {"gates.waive": (campaign.gates.waive, GATES)}
    own = tuple(gate for gate in GATES if gate not in (*FIDELITY_GATES, VARIANTS))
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


def fidelity_path(run: Run, gate: str) -> Path:
    keys = run.keys
    key = digest_of(
        GATE_REVISION,
        keys.benchmark,
        keys.starts,
        keys.teacher,
        keys.export,
        run.campaign.sweep.fast,
    )
    if gate in ("dataset", "reset_fidelity"):  # which say whether there is anything to draw
        key = digest_of(key, run.campaign.benchmark.cameras)
    return run.results / "verdicts" / f"{gate}-{key}.parquet"


def drawing_path(run: Run) -> Path:
    settings, orders = run.campaign.benchmark, sorted(run.campaign.channel_orders or {"rgb"})
    key = digest_of(
        fidelity_path(run, "dataset").stem, settings.renderer, orders, added_variants(run.campaign)
    )
    return run.results / "verdicts" / f"drawing-{key}.parquet"


def checkpoint_path(run: Run, name: str) -> Path:
    keys, checkpoint = run.keys, run.campaign.checkpoints[name]
    key = digest_of(
        GATE_REVISION,
        CHECKPOINT_GATES,
        keys.checkpoints[name].episodes,
        keys.checkpoints[name].anchor,
        keys.starts,
        keys.teacher,
        keys.export,
        checkpoint.expect,
        checkpoint.anchor_machine,
        checkpoint.anchor and checkpoint.step,  # it picks the epoch of a CALVIN anchor
        run.campaign.sweep.fast,
        run.campaign.sweep.cores,  # so many queries are batched, or so many models loaded
    )
    return run.results / "verdicts" / keys.checkpoints[name].filed_as / f"{key}.parquet"


def write_findings(path: Path, findings: Iterable[Finding]) -> None:
    rows = [
        asdict(finding)
        | {"message": redact(finding.message)}
        | {"evidence": redact(json.dumps(finding.evidence, default=_plain))}
        for finding in findings
    ]
    tables.write_table(path, pa.Table.from_pylist(rows, tables.GATES))


def write_gates_table(run: Run, findings: Iterable[Finding]) -> Path:
    path = run.results / "gates.parquet"
    write_findings(path, findings)
    return path


def read_findings(path: Path) -> list[Finding]:
    rows = tables.read_table(path).to_pylist()
    return [Finding(**{**row, "evidence": json.loads(row["evidence"])}) for row in rows]


def stored(run: Run, path: Path, checkpoint: str | None = None) -> list[Finding] | None:
    """The findings at `path` under today's name and waivers; None if missing or damaged."""
    try:
        findings = read_findings(path)
    except SweepgateError:
        return None
    return [with_waiver(run.campaign, replace(f, checkpoint=checkpoint)) for f in findings]


def passed(run: Run, path: Path, checkpoint: str | None = None) -> bool:
    """A verdict that blocks is never reused: its cause may lie where no key can see it.

    Nor is one that blocked until it was waived, if that kept later gates from running.
    """
    findings = stored(run, path, checkpoint)
    return findings is not None and not any(f.blocks or NOT_RUN in f.evidence for f in findings)


def unpassed_gates(run: Run) -> list[str]:
    """Of the fidelity gates."""
    return [gate for gate in FIDELITY_GATES if not passed(run, fidelity_path(run, gate))]


def fidelity_passed(run: Run) -> bool:
    return not unpassed_gates(run)


def drawing_gates(run: Run) -> list[str]:
    """The checks of the whole campaign that need a renderer. Ask once the fidelity gates passed."""
    asking = dict.fromkeys(f.gate for f in _fidelity_findings(run) if DRAWS in f.evidence)
    return [f"{gate}.check_drawing" for gate in asking] + [VARIANTS] * bool(
        added_variants(run.campaign)
    )


def drawing_passed(run: Run) -> bool:
    return not drawing_gates(run) or passed(run, drawing_path(run))


def campaign_passed(run: Run) -> bool:
    return fidelity_passed(run) and drawing_passed(run)


def checkpoint_passed(run: Run, name: str) -> bool:
    return passed(run, checkpoint_path(run, name), name)


def is_cleared(run: Run, name: str) -> bool:
    return campaign_passed(run) and checkpoint_passed(run, name)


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
    findings = _fidelity_findings(run)
    if not fidelity_passed(run):
        return findings
    if drawing_gates(run) and (drawn := stored(run, drawing_path(run))):
        findings = [finding for finding in findings if DRAWS not in finding.evidence] + drawn
    if not added_variants(run.campaign):
        findings.append(Finding("skipped", "the campaign has no variants", gate=VARIANTS))
    return findings + [
        f for name in run.campaign.checkpoints for f in checkpoint_findings(run, name)
    ]


def _fidelity_findings(run: Run) -> list[Finding]:
    return [f for gate in FIDELITY_GATES for f in stored(run, fidelity_path(run, gate)) or ()]


def taken(run: Run, name: str) -> Taken:
    """Where and when the checkpoint's verdict was reached."""
    found = evidence_of(checkpoint_findings(run, name), TAKEN)
    return Taken(**found[0]) if found else Taken()


def evidence_of(findings: Iterable[Finding], key: str) -> list[Any]:
    """What gates left for the sweep under `key`, whichever gates they were."""
    return [finding.evidence[key] for finding in findings if key in finding.evidence]


def established(findings: Iterable[Finding], key: str) -> bool:
    """Whether a gate has shown this to be true, and none to be false. Unshown is untrue."""
    return bool(shown := evidence_of(findings, key)) and all(shown)


def _plain(value: object) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} cannot be evidence")
