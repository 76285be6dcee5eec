"""`report.html`: one file, with no script, that needs no network."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from sweepgate.base.files import write_text
from sweepgate.base.manifest import Manifest
from sweepgate.report.answer import answer
from sweepgate.report.page import curves, findings, ranking, tasks, verdict, videos, words
from sweepgate.report.page.sources import Sources
from sweepgate.report.paper import PaperTable, Scored
from sweepgate.run.places import SEVERAL


def write_page(path: Path, manifest: Manifest) -> None:
    """Draw the page from the manifest, and from the tables and videos that lie beside `path`."""
    table = PaperTable([Scored.read(path.parent, manifest)])
    facts = _facts(Sources(path.parent, manifest), "", videos.EMBEDDED_BYTES)
    body = _render("benchmark", **facts, paper=table if table.columns[1:] else None)
    write_text(path, _render("page", manifest=manifest, body=body))


def write_joined_page(
    path: Path, manifest: Manifest, parts: Mapping[str, Manifest], table: PaperTable
) -> None:
    """The paper's table, and then all that each benchmark's own page holds."""
    shown = {}
    for label, own in parts.items():
        sources = Sources(path.parent / SEVERAL / label, own)
        facts = _facts(sources, label, videos.EMBEDDED_BYTES // len(parts))
        shown[label] = facts["verdict"], _render("benchmark", **facts, paper=None)
    body = _render("joined", manifest=manifest, paper=table, benchmarks=shown)
    write_text(path, _render("page", manifest=manifest, body=body))


def _facts(sources: Sources, label: str, video_bytes: int) -> dict[str, Any]:
    """`label` is given where the page holds other benchmarks too."""
    rankings = ranking.rankings(sources)
    return {
        "manifest": sources.manifest,
        "label": label,
        "at": label and f"{label}/",  # before each id
        "folder": label and f"{SEVERAL}/{label}/",
        "verdict": verdict.judge(sources),
        "findings": findings.arrange(sources.findings),
        "rankings": rankings,
        "choices": [answer(row) for row in sources.best if row["series"]],
        "jobs": sources.rows("jobs"),
        "training": curves.training(sources, rankings),
        "heat_map": tasks.heat_map(sources),
        "chains": curves.chains(sources, rankings),
        "funnels": tasks.funnels(sources, rankings),
        "perturbations": curves.perturbations(sources, rankings),
        "robustness": tasks.robustness(sources, rankings),
        "diagnoses": tasks.diagnoses(sources, rankings),
        "calibration": sources.rows("calibration"),
        "pictured": findings.pictured(sources.findings),
        "videos": videos.gather(sources, video_bytes),
    }


def _render(template: str, **facts: Any) -> str:
    templates = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= words.FILTERS
    return templates.get_template(f"{template}.html.jinja").render(facts)
