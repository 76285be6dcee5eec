"""The manifest's account of a campaign."""

import os
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sweepgate.analysis.best import BEST, choices
from sweepgate.analysis.scores import repeated_seeds
from sweepgate.base.manifest import Manifest
from sweepgate.base.recording.sweepgate_recorder import INSTALLED
from sweepgate.base.tables import ROLLOUTS
from sweepgate.benchmarks.base import Benchmark
from sweepgate.contracts.resolve import resolve
from sweepgate.gates import FIDELITY_GATES
from sweepgate.gates.finding import Finding
from sweepgate.report.jobs import time_spent
from sweepgate.report.notes import Notes
from sweepgate.report.real_trials import own_digest
from sweepgate.report.sweep_state import SweepState
from sweepgate.run.run import Run
from sweepgate.run.suites import suites_of
from sweepgate.sweep.progress import error_counts
from sweepgate.sweep.store import Collected

PACKAGES = ("numpy", "scipy", "pyarrow", "snakemake")
NODE_FACTS = ("node", "cpu", "gpu", "renderer", "python", "numpy", "fast", "isolate")
WORST_FIRST = ("fail", "warn", "pass", "skipped")
ERROR_CAUSES = 5  # kept for each checkpoint


def describe_campaign(
    run: Run,
    benchmark: Benchmark,
    sweep_state: SweepState,
    notes: Notes,
    results: Mapping[str, pa.Table],
) -> Manifest:
    findings, swept = sweep_state.findings, sweep_state.swept
    nodes = _nodes(swept.values())
    blocking = [finding for finding in findings if finding.blocks]
    present = (swept[name] for name in swept if name not in run.gone)  # the others cannot be mended
    errors = any(each.episodes.error.any() for each in present)
    candidates, blocked = sweep_state.candidates, {finding.checkpoint for finding in blocking}
    return {
        "sweepgate": version("sweepgate"),
        "versions": {package: version(package) for package in PACKAGES},
        "written": datetime.now(UTC).isoformat(timespec="seconds"),
        "run": run.id,
        "identity": run.identity,
        "ok": not blocking and not errors,
        "campaign": run.written.model_dump(mode="json"),
        "benchmark": {
            "label": run.label,
            "suites": suites_of(benchmark),
            "unaveraged": run.benchmark.description.unaveraged,
            "groups": run.benchmark.description.groups,
            "identity": dict(benchmark.identity()),
            "source": _own_source(run),
            "renderer": ", ".join(sorted({n["renderer"] for n in nodes if n["renderer"]})) or None,
        },
        "checkpoints": {
            name: {
                **_checkpoint(run, benchmark, name, swept.get(name)),
                "glob": run.series_of(name).entries.get(name),
                "planned": sweep_state.planned[name],
                "scored": name in sweep_state.scored,
                "compared": name in sweep_state.compared,
                "stopped": name in candidates.partial,
                "gone": name in run.gone,
                "notes": notes.get(name, {}),
                "blocked": not blocked.isdisjoint([None, name]),
            }
            for name in run.campaign.checkpoints
        },
        "series": candidates.series,
        "best": choices(results.get("best", BEST.empty_table()), candidates, sweep_state.compared),
        "finalists": sweep_state.finalists,
        "looks": candidates.looks,
        "repeated_seeds": [
            row for each in swept.values() for row in repeated_seeds(each.rollouts).to_pylist()
        ],
        "time": time_spent(results["jobs"], run.campaign.sweep) if "jobs" in results else None,
        "waiting": {name: waiting.reason for name, waiting in run.waiting.items()},
        "hardware": nodes,
        "verdicts": gate_verdicts(findings),
        "waivers": [
            {"gate": gate, "checkpoint": checkpoint, "reason": reason}
            for gate, checkpoint, reason in dict.fromkeys(
                (f.gate, f.checkpoint, f.waiver) for f in findings if f.waiver
            )
        ],
        "cost": _cost(findings, [collected.rollouts for collected in swept.values()]),
    }


def gate_verdicts(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    """A gate's verdict is the worst of its findings."""
    seen: dict[tuple[str, str | None], set[str]] = {}
    for finding in findings:
        seen.setdefault((finding.gate, finding.checkpoint), set()).add(finding.verdict)
    return [
        {"gate": gate, "checkpoint": checkpoint, "verdict": min(verdicts, key=WORST_FIRST.index)}
        for (gate, checkpoint), verdicts in seen.items()
    ]


def _checkpoint(run: Run, benchmark: Benchmark, name: str, swept: Collected | None) -> Manifest:
    keys, contract = run.keys.checkpoints[name], run.campaign.checkpoints[name].contract
    resolution = resolve(contract, benchmark.conventions, benchmark.settings.cameras)
    errors = error_counts(swept.rollouts) if swept else {}
    rollouts = swept.rollouts if swept else ROLLOUTS.empty_table()
    firsts = rollouts.select(["subtask", "earlier_errors"]).filter(pc.field("subtask") == 0)
    return {
        "key": keys.episodes,
        "filed_as": keys.filed_as,
        "weights_digest": keys.weights,
        "policy_digest": own_digest(run, name),
        "anchor_digest": keys.anchor,
        "contract": {
            "status": resolution.status,
            "transforms": resolution.transforms,
            "notes": resolution.notes,
        },
        "finished": len(swept.episodes) - sum(errors.values()) if swept else 0,
        "errors": sum(errors.values()),
        "earlier_errors": pc.sum(firsts["earlier_errors"]).as_py() or 0,
        "error_causes": dict(list(errors.items())[:ERROR_CAUSES]),
    }


def _own_source(run: Run) -> dict[str, str]:
    """The digest of each of the user's files that the benchmark has read, and of its adapter."""
    if not (plugin := run.benchmark.plugin):
        return {}
    records = run.plugin_history.records()
    written = {path for record in records for path in record.outputs}
    files = {
        os.path.relpath(path, record.places.source or record.places.work): digest
        for record in records
        for kind, path, digest in record.inputs
        if kind in ("code", "file") and digest and not (INSTALLED.match(path) or path in written)
    }
    return files | ({run.campaign.benchmark.name: plugin.digest} if plugin.digest else {})


def _nodes(swept: Iterable[Collected]) -> list[dict[str, Any]]:
    """Each node that ran episodes, with its largest harmless difference from the fingerprint."""
    nodes: dict[tuple[Any, ...], dict[str, Any]] = {}
    for origin in (origin for collected in swept for origin in collected.origins.values()):
        facts = {fact: origin.get(fact) for fact in NODE_FACTS}
        node = nodes.setdefault(tuple(facts.values()), {**facts, "shards": 0})
        node["shards"] += 1
        for part in ("state", "frames"):
            key = f"{part}_difference"
            node[key] = max(node.get(key, 0), origin.get("difference", {}).get(part, 0))
    return list(nodes.values())


def _cost(findings: list[Finding], rollouts: list[pa.Table]) -> dict[str, dict[str, float]]:
    def total(chosen: list[Finding]) -> dict[str, float]:
        return {
            "rollouts": sum(finding.rollouts for finding in chosen),
            "seconds": sum(finding.seconds for finding in chosen),
        }

    return {
        "fidelity_gates": total([f for f in findings if f.gate in FIDELITY_GATES]),
        "all_gates": total(findings),
        "sweep": {
            "rollouts": sum(len(table) for table in rollouts),
            "seconds": sum(pc.sum(table["seconds"]).as_py() or 0 for table in rollouts),
        },
    }
