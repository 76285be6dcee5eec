"""From shards and verdicts to the campaign's files."""

import logging
import shutil
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from sweepgate.analysis.calibration import calibrate
from sweepgate.analysis.comparisons import compare
from sweepgate.analysis.diagnosis import diagnose
from sweepgate.analysis.summary import summarize
from sweepgate.analysis.trials import draw_sheet
from sweepgate.base import tables
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import locate, write_text
from sweepgate.base.manifest import MANIFEST, Manifest, write_manifest
from sweepgate.benchmarks import load_benchmark
from sweepgate.benchmarks.base import Benchmark
from sweepgate.campaign.model import Calibration
from sweepgate.gates import verdicts
from sweepgate.gates.running import review_sweep
from sweepgate.report.paper import paper_tables
from sweepgate.report.provenance import describe_campaign
from sweepgate.report.videos import failure_videos
from sweepgate.run.run import Run
from sweepgate.sweep import breaker, store
from sweepgate.sweep.episodes import NOMINAL, planned_episodes

logger = logging.getLogger(__name__)

TABLES = ("rollouts", "summary", "comparisons", "calibration", "diagnoses")
SHEET = "real-trials.csv"
PAGE = "report.html"


def aggregate(run: Run) -> None:
    """Write the tables, the report and, last, the manifest; for a blocked campaign too."""
    folder, benchmark = run.results, load_benchmark(run.campaign.benchmark)
    planned = planned_episodes(run.campaign, benchmark)
    findings = verdicts.findings_so_far(run)
    swept, scored = {}, []
    for name in verdicts.cleared_checkpoints(run):
        swept[name] = collected = store.collect(store.shard_files(run, name), planned)
        if tripped := breaker.finding_of(run, name):
            findings.append(tripped)
        if len(collected.episodes) == len(planned):
            scored.append(name)
            findings += review_sweep(run, name, collected.rollouts)
        elif not (tripped and tripped.blocks):
            missing = [episode for episode in planned if episode not in collected.episodes]
            raise SweepgateError(
                f"{name} lacks {len(missing)} of its {len(planned)} episodes, first {missing[0]}: "
                "a shard's file is missing or damaged. Run the same command again"
            )
    for name in run.campaign.checkpoints:
        if name not in swept and not any(
            f.blocks and f.checkpoint in (None, name) for f in findings
        ):
            raise SweepgateError(
                f"the verdict of a gate for {name} is missing or damaged. "
                "Run the same command again"
            )

    # Tables of an earlier run must not pass for this one's.
    for stale in (MANIFEST, PAGE, *(f"{table}.parquet" for table in TABLES)):
        (folder / stale).unlink(missing_ok=True)
    shutil.rmtree(folder / "tables", ignore_errors=True)
    files = [verdicts.write_gates_table(run, findings)]
    files += [path for collected in swept.values() for path in collected.origins]
    if swept:
        rollouts = pa.concat_tables(collected.rollouts for collected in swept.values())
        files += _write_results(run, benchmark, rollouts, scored)
    problems = []
    if run.campaign.calibration and scored:
        try:
            files += _calibrate(run, run.campaign.calibration, scored_rollouts(rollouts, scored))
        except SweepgateError as error:  # a slip in the sheet of trials must not cost the rest
            problems.append(str(error))
    manifest = describe_campaign(run, benchmark, findings, swept, scored, len(planned))
    manifest |= {"problems": problems, "ok": manifest["ok"] and not problems}
    smoke_videos = [
        video for videos in verdicts.evidence_of(findings, "videos") for video in videos
    ]
    videos = failure_videos(run, benchmark, swept) + smoke_videos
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
    write_manifest(folder, manifest, files)


def scored_rollouts(rollouts: pa.Table, scored: list[str]) -> pa.Table:
    """Without the checkpoints that the breaker stopped: a part of a sweep is no score."""
    return rollouts.filter(pc.is_in(rollouts["checkpoint"], pa.array(scored, pa.string())))


def _write_results(
    run: Run, benchmark: Benchmark, everything: pa.Table, scored: list[str]
) -> Iterator[Path]:
    rollouts = scored_rollouts(everything, scored)
    summary = summarize(rollouts, "stages" in run.campaign.diagnostics)
    results = {"rollouts": everything, "summary": summary, "comparisons": compare(rollouts)}
    if run.campaign.diagnostics:
        results["diagnoses"] = diagnose(rollouts, summary)
    texts = {f"tables/{name}": text for name, text in paper_tables(summary).items()}
    texts |= benchmark.official_results(rollouts.filter(pc.field("variant") == NOMINAL))
    for name, table in results.items():
        tables.write_table(run.results / f"{name}.parquet", table)
        yield run.results / f"{name}.parquet"
    for name, text in texts.items():
        write_text(run.results / name, text)
        yield run.results / name


def _calibrate(run: Run, calibration: Calibration, rollouts: pa.Table) -> Iterator[Path]:
    # Not in the manifest, and never written over: the user may fill it in where it lies.
    if not (run.results / SHEET).exists():
        write_text(run.results / SHEET, draw_sheet(rollouts, calibration.draw))
    if calibration.trials:
        trials = locate(calibration.trials, "calibration.trials")
        tables.write_table(run.results / "calibration.parquet", calibrate(rollouts, trials))
        yield run.results / "calibration.parquet"


def _write_page(folder: Path, manifest: Manifest) -> Path:
    from sweepgate.report.page import write_page  # loads matplotlib, which only this needs

    write_page(folder / PAGE, manifest)
    return folder / PAGE
