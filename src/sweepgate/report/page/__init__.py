"""`report.html`: one file, with no script, that needs no network."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from sweepgate.base.files import write_text
from sweepgate.base.manifest import Manifest
from sweepgate.report.answer import answer
from sweepgate.report.page import curves, findings, ranking, tasks, verdict, videos, words
from sweepgate.report.page.sources import Sources


def write_page(path: Path, manifest: Manifest) -> None:
    """Draw the page from the manifest, and from the tables and videos that lie beside `path`."""
    sources = Sources(path.parent, manifest)
    rankings = ranking.rankings(sources)
    templates = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= words.FILTERS
    page = templates.get_template("page.html.jinja").render(
        manifest=manifest,
        verdict=verdict.judge(sources),
        findings=findings.arrange(sources.findings),
        rankings=rankings,
        choices=[answer(row) for row in sources.best if row["series"]],
        jobs=sources.rows("jobs"),
        training=curves.training(sources, rankings),
        heat_map=tasks.heat_map(sources),
        chains=curves.chains(sources, rankings),
        funnels=tasks.funnels(sources, rankings),
        perturbations=curves.perturbations(sources, rankings),
        robustness=tasks.robustness(sources, rankings),
        diagnoses=tasks.diagnoses(sources, rankings),
        calibration=sources.rows("calibration"),
        videos=videos.gather(sources),
    )
    write_text(path, page)
