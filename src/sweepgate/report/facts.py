"""A campaign's status for a program: what `--json` prints."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sweepgate.base import tables
from sweepgate.base.errors import SweepgateError
from sweepgate.base.manifest import Manifest
from sweepgate.gates import verdicts
from sweepgate.gates.finding import Finding
from sweepgate.report.provenance import gate_verdicts
from sweepgate.report.status import Unfinished, status_of
from sweepgate.report.terminal import once_each
from sweepgate.run.activity import is_running
from sweepgate.run.several import benchmark_folders

Facts = dict[str, Any]

STATES = ("running", "unfinished", "finished")
FINDING = (
    "gate",
    "checkpoint",
    "task",
    "verdict",
    "kind",
    "headline",
    "message",
    "waiver",
    "blocks",
)
CHECKPOINT = ("planned", "finished", "errors", "blocked", "stopped", "scored")


def facts_of(folder: Path) -> Facts:
    if parts := {label: facts_of(own) for label, own in benchmark_folders(folder).items()}:
        states = {own["state"] for own in parts.values()}
        return {
            "campaign": folder.name,
            "state": next(each for each in STATES if each in states),
            "ok": all(own["ok"] for own in parts.values()),
            "best": [*dict.fromkeys(name for own in parts.values() for name in own["best"])],
            "benchmarks": parts,
        }
    status = status_of(folder)
    if isinstance(status, Unfinished):
        return _unfinished(status)
    return _finished(folder, status)


def closing_facts(folder: Path, status: int) -> Facts:
    """A run that has ended before it began, as for a wrong key, leaves the last one's figures."""
    try:
        facts = facts_of(folder)
    except SweepgateError:
        facts = {"campaign": folder.name, "state": "unfinished"}
    return facts | {"ok": status == 0, "exit_status": status}


def _finished(folder: Path, manifest: Manifest) -> Facts:
    def table(name: str, schema: pa.Schema) -> pa.Table:
        file = f"{name}.parquet"
        return (
            tables.read_table(folder / file) if file in manifest["files"] else schema.empty_table()
        )

    return {
        "campaign": manifest["campaign"]["campaign"],
        "state": "finished",
        "ok": manifest["ok"],
        "best": manifest.get("best", []),
        "choices": table("best", pa.schema([])).to_pylist(),
        "checkpoints": {
            name: {key: own.get(key, False) for key in CHECKPOINT}
            for name, own in manifest["checkpoints"].items()
        },
        **_figures(
            table("summary", tables.SUMMARY), verdicts.read_findings(folder / "gates.parquet")
        ),
        "problems": manifest["problems"],
        "time": manifest.get("time"),
        "seconds_left": None,
    }


def _unfinished(status: Unfinished) -> Facts:
    run = status.run
    return {
        "campaign": run.campaign.campaign,
        "state": "running" if is_running(run.results) else "unfinished",
        "ok": False,
        "best": [],
        "choices": [],
        "checkpoints": {
            name: dict.fromkeys(CHECKPOINT, False)
            | {"planned": own.planned, "finished": own.done, "errors": sum(own.errors.values())}
            | {"blocked": name in status.blocked}
            for name, own in status.checkpoints.items()
        },
        **_figures(status.summary, status.findings),
        "problems": [
            f"a shard of {name} failed: {attempt.failure}"
            for name, own in status.checkpoints.items()
            for attempt in own.attempts
            if attempt.failure
        ],
        "time": None,
        "seconds_left": status.seconds_left,
    }


def _figures(summary: pa.Table, findings: list[Finding]) -> Facts:
    notable = (each for each in once_each(findings) if each.verdict in ("warn", "fail"))
    return {
        "scores": summary.filter(pc.field("task").is_null()).drop_columns("task").to_pylist(),
        "verdicts": gate_verdicts(findings),
        "findings": [{key: getattr(each, key) for key in FINDING} for each in notable],
    }
