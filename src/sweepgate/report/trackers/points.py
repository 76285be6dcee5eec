"""What a tracker is told of each checkpoint."""

from dataclasses import dataclass, field
from pathlib import Path

import pyarrow.compute as pc

from sweepgate.base.manifest import Manifest
from sweepgate.base.tables import read_table
from sweepgate.campaign.steps import training_step
from sweepgate.gates.finding import Finding
from sweepgate.gates.verdicts import read_findings
from sweepgate.report.provenance import gate_verdicts
from sweepgate.rollout.variants import NOMINAL
from sweepgate.run.places import names_of


@dataclass
class Point:
    checkpoint: str
    step: int
    scalars: dict[str, float] = field(default_factory=dict)
    verdicts: dict[str, str] = field(default_factory=dict)  # by gate
    findings: list[Finding] = field(default_factory=list)  # its warnings and faults
    videos: list[Path] = field(default_factory=list)  # of failures


def title_of(results: Path) -> str:
    """The campaign's name, with the benchmark's label if it has several."""
    return "-".join(names_of(results))


def points_of(results: Path, manifest: Manifest) -> dict[str, list[Point]]:
    """By series. One whose steps are not all known counts its checkpoints."""
    settings, points = manifest["campaign"]["checkpoints"], {}
    for names in manifest["series"].values():
        steps = [training_step(name, settings[name]["step"]) for name in names]
        for place, (name, step) in enumerate(zip(names, steps, strict=True)):
            points[name] = Point(name, step[1] if step and all(steps) else place)
    if "summary.parquet" in manifest["files"]:
        summary = read_table(results / "summary.parquet")
        for row in summary.filter(pc.field("task").is_null()).to_pylist():
            if manifest["checkpoints"][row["checkpoint"]]["compared"]:
                variant = [row["variant"]] * (row["variant"] != NOMINAL)
                tag = "/".join([row["suite"], *variant, row["metric"]])
                keys = {tag: "value", f"{tag}_low": "low", f"{tag}_high": "high", f"{tag}_n": "n"}
                known = {name: row[key] for name, key in keys.items() if row[key] is not None}
                points[row["checkpoint"]].scalars |= known
    findings = read_findings(results / "gates.parquet")
    for entry in gate_verdicts(findings):
        for name in [entry["checkpoint"]] if entry["checkpoint"] else points:
            points[name].verdicts[entry["gate"]] = entry["verdict"]
    for finding in (each for each in findings if each.verdict in ("warn", "fail")):
        for name in [finding.checkpoint] if finding.checkpoint else points:
            points[name].findings.append(finding)
    for name, point in points.items():
        point.scalars["gates/blocked"] = float(manifest["checkpoints"][name]["blocked"])
    for video in manifest["videos"]:
        if video["outcome"] != "success":
            points[video["checkpoint"]].videos.append(results / video["path"])
    return {
        series: [points[name] for name in names] for series, names in manifest["series"].items()
    }
