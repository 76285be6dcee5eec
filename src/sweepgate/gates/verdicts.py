"""Stored findings, and what they allow."""

import json
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sweepgate.base import tables
from sweepgate.base.digests import digest_of
from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.secrets import redact
from sweepgate.campaign.model import Campaign
from sweepgate.gates import CHECKPOINT_GATES, FIDELITY_GATES, GATES, VARIANTS
from sweepgate.gates.finding import Finding
from sweepgate.rollout.variants import added_variants
from sweepgate.run.run import Run

# Raise this when a gate comes to judge differently: stored verdicts are then made again.
GATE_REVISION = 2
NOT_RUN = "not_run"  # in the evidence of a gate that an earlier one kept from running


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
    settings = run.campaign.benchmark
    if gate == "dataset":
        orders = sorted(run.campaign.channel_orders or {"rgb"})
        key = digest_of(key, orders, settings.cameras, settings.renderer)
    if gate == VARIANTS:
        key = digest_of(key, added_variants(run.campaign), settings.cameras, settings.renderer)
    return run.results / "verdicts" / f"{gate}-{key}.parquet"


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
        run.campaign.sweep.cores > 1,  # only then is batching measured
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
    """Of those that are run once for the whole campaign."""
    gates = [*FIDELITY_GATES, *([VARIANTS] if added_variants(run.campaign) else [])]
    return [gate for gate in gates if not passed(run, fidelity_path(run, gate))]


def fidelity_passed(run: Run) -> bool:
    return not unpassed_gates(run)


def is_cleared(run: Run, name: str) -> bool:
    return fidelity_passed(run) and passed(run, checkpoint_path(run, name), name)


def checkpoint_findings(run: Run, name: str) -> list[Finding]:
    return stored(run, checkpoint_path(run, name), name) or []


def cleared_checkpoints(run: Run) -> list[str]:
    """The checkpoints that may be swept."""
    if not fidelity_passed(run):
        return []
    return [name for name in run.on_disk if passed(run, checkpoint_path(run, name), name)]


def findings_so_far(run: Run) -> list[Finding]:
    """All that the gates before the sweep have found, in the order run."""
    findings = [f for gate in FIDELITY_GATES for f in stored(run, fidelity_path(run, gate)) or ()]
    if set(unpassed := unpassed_gates(run)) - {VARIANTS}:
        return findings
    if added_variants(run.campaign):
        findings += stored(run, fidelity_path(run, VARIANTS)) or ()
    else:
        findings.append(Finding("skipped", "the campaign has no variants", gate=VARIANTS))
    for name in () if unpassed else run.campaign.checkpoints:
        findings += checkpoint_findings(run, name)
    return findings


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
