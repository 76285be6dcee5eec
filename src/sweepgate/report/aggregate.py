"""From shards and verdicts to the campaign's files."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from sweepgate.analysis.comparisons import compare
from sweepgate.analysis.diagnosis import diagnose
from sweepgate.analysis.summary import summarize
from sweepgate.base import tables
from sweepgate.base.files import write_text
from sweepgate.base.manifest import OUT_OF_DATE, Manifest, write_manifest
from sweepgate.benchmarks.base import Benchmark
from sweepgate.gates import verdicts
from sweepgate.report.notes import Notes, notes_of, with_notes
from sweepgate.report.outdated import PAGE, set_aside
from sweepgate.report.paper import paper_tables
from sweepgate.report.provenance import describe_campaign
from sweepgate.report.real_trials import write_calibration
from sweepgate.report.standings import Standings, gather
from sweepgate.report.videos import failure_videos
from sweepgate.run.roster import Roster
from sweepgate.run.run import Run
from sweepgate.sweep.attempts import error_files
from sweepgate.sweep.episodes import NOMINAL

logger = logging.getLogger(__name__)


def aggregate(run: Run) -> None:
    """Write the tables, the report and, last, the manifest; for a blocked campaign too."""
    folder, benchmark = run.results, run.benchmark
    standings = gather(run, benchmark)
    findings, swept, problems = standings.findings, standings.swept, list(standings.problems)
    notes = notes_of(run, findings, swept)

    set_aside(folder)
    files = [verdicts.write_gates_table(run, findings)]
    files += [path for name in swept for path in (*swept[name].origins, *error_files(run, name))]
    if swept:
        rollouts = pa.concat_tables(collected.rollouts for collected in swept.values())
        files += _write_results(run, benchmark, rollouts, standings, notes)
    if run.campaign.calibration and standings.compared:
        compared = rollouts_of(rollouts, standings.compared)
        written, faults = write_calibration(run, run.campaign.calibration, compared, notes)
        files, problems = files + written, problems + faults
    manifest = describe_campaign(run, benchmark, standings, notes)
    manifest |= {"problems": problems, "ok": manifest["ok"] and not problems}
    smoke_videos = [
        video | {"checkpoint": finding.checkpoint}
        for finding in findings
        for video in finding.clearance.videos
    ]
    filmed = {
        name: swept[name] for name in swept if name not in run.gone or name in standings.compared
    }
    videos = failure_videos(run, filmed) + smoke_videos
    manifest["videos"] = list(
        {v["path"]: v for v in videos if (folder / v["path"]).exists()}.values()
    )
    files += [folder / video["path"] for video in manifest["videos"]]
    try:
        files.append(_write_page(folder, manifest))
    except Exception as error:  # the results must not be lost with their picture
        logger.exception("%s could not be drawn", PAGE)
        problems.append(f"{PAGE} could not be drawn, though the tables are whole: {error!r}")
        manifest |= {"problems": problems, "ok": False}
    Roster.load(folder).with_scores(standings.scored).save(folder)
    write_manifest(folder, manifest, files)
    shutil.rmtree(folder / OUT_OF_DATE, ignore_errors=True)


def rollouts_of(rollouts: pa.Table, checkpoints: list[str]) -> pa.Table:
    return rollouts.filter(pc.is_in(rollouts["checkpoint"], pa.array(checkpoints, pa.string())))


def figures_of(
    scored: pa.Table, compared: list[str], diagnostics: Sequence[str]
) -> dict[str, pa.Table]:
    """The tables that follow from the rollouts of the scored checkpoints."""
    summary = summarize(scored, "stages" in diagnostics)
    figures = {"summary": summary, "comparisons": compare(rollouts_of(scored, compared))}
    return figures | ({"diagnoses": diagnose(scored, summary)} if diagnostics else {})


def _write_results(
    run: Run, benchmark: Benchmark, rollouts: pa.Table, standings: Standings, notes: Notes
) -> Iterator[Path]:
    scored, diagnostics = rollouts_of(rollouts, standings.scored), run.campaign.diagnostics
    figures = figures_of(scored, standings.compared, diagnostics)
    results = {"rollouts": rollouts} | {name: with_notes(t, notes) for name, t in figures.items()}
    if len(errors := pa.concat_tables(standings.errors.values())):
        results["errors"] = errors
    texts = {f"tables/{name}": text for name, text in paper_tables(results["summary"]).items()}
    nominal = rollouts_of(scored, standings.compared).filter(pc.field("variant") == NOMINAL)
    texts |= benchmark.official_results(nominal)
    for name, table in results.items():
        tables.write_table(run.results / f"{name}.parquet", table)
        yield run.results / f"{name}.parquet"
    for name, text in texts.items():
        write_text(run.results / name, text)
        yield run.results / name


def _write_page(folder: Path, manifest: Manifest) -> Path:
    from sweepgate.report.page import write_page  # loads matplotlib, which only this needs

    write_page(folder / PAGE, manifest)
    return folder / PAGE
