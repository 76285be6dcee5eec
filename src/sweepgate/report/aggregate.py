"""From shards and verdicts to the campaign's files."""

import logging
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from sweepgate.analysis.best import choose_best
from sweepgate.analysis.candidates import Candidates
from sweepgate.analysis.comparisons import Pairs, compare
from sweepgate.analysis.diagnosis import diagnose
from sweepgate.analysis.intervals import ALPHA
from sweepgate.analysis.summary import summarize
from sweepgate.base import tables
from sweepgate.base.files import write_text
from sweepgate.base.manifest import OUT_OF_DATE, Manifest, write_manifest
from sweepgate.gates import verdicts
from sweepgate.report.jobs import jobs_of
from sweepgate.report.notes import Notes, notes_of, with_notes
from sweepgate.report.outdated import PAGE, set_aside
from sweepgate.report.paper import PaperTable, Scored
from sweepgate.report.provenance import describe_campaign
from sweepgate.report.real_trials import write_calibration
from sweepgate.report.summary_tables import summary_tables
from sweepgate.report.sweep_state import SweepState, gather
from sweepgate.report.videos import MAX_VIDEOS, failure_videos
from sweepgate.run.checkpoint_list import CheckpointList
from sweepgate.run.run import Run
from sweepgate.sweep.attempts import error_files
from sweepgate.sweep.episodes import NOMINAL

logger = logging.getLogger(__name__)


def aggregate(run: Run) -> None:
    """Write the tables, the report and, last, the manifest; for a blocked campaign too."""
    folder, benchmark = run.results, run.benchmark
    labelled = partial(tables.labelled, label=run.label)
    rollouts, empty = run.folder / "rollouts.parquet", labelled(tables.ROLLOUTS.empty_table())
    with tables.table_writer(rollouts, empty.schema) as write:
        sweep_state = gather(run, lambda table: write(labelled(table)))
    findings, swept, problems = sweep_state.findings, sweep_state.swept, list(sweep_state.problems)
    notes = notes_of(run, findings, swept, sweep_state.candidates)
    results = _results(run, sweep_state, notes) if swept else {}
    manifest = describe_campaign(run, benchmark, sweep_state, notes, results)
    results = {name: labelled(table) for name, table in results.items()}
    texts = _texts(run, sweep_state, manifest, results["summary"]) if swept else {}

    set_aside(folder)
    files = [verdicts.write_gates_table(run, findings)]
    files += [path for name in swept for path in (*swept[name].origins, *error_files(run, name))]
    files += [rollouts.replace(folder / rollouts.name)] if swept else []
    for name, table in results.items():
        files.append(folder / f"{name}.parquet")
        tables.write_table(files[-1], table)
    for name, text in texts.items():
        files.append(folder / name)
        write_text(files[-1], text)
    if run.campaign.calibration and sweep_state.whole:
        whole = sweep_state.rollouts(sweep_state.whole)
        written, faults = write_calibration(run, run.campaign.calibration, whole, notes)
        files, problems = files + written, problems + faults
    manifest |= {"problems": problems, "ok": manifest["ok"] and not problems}
    smoke_videos = [
        video | {"checkpoint": finding.checkpoint}
        for finding in findings
        for video in finding.clearance.videos
    ]
    shown = [name for name in swept if name not in run.gone or name in sweep_state.compared]
    if len(shown) > MAX_VIDEOS:  # those of the weakest would say least
        shown = [*dict.fromkeys([*manifest["best"], shown[-1]])]
    filmed = {name: swept[name] for name in shown}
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
    CheckpointList.load(folder).with_scores(
        sweep_state.scored, sweep_state.candidates.partial
    ).save(folder)
    write_manifest(folder, manifest, files)
    shutil.rmtree(folder / OUT_OF_DATE, ignore_errors=True)


def figures_of(
    rollouts: Callable[[list[str]], pa.Table],
    scored: list[str],
    compared: list[str],
    diagnostics: Sequence[str],
    candidates: Candidates,
    pairs: Pairs | None = None,
) -> dict[str, pa.Table]:
    """The tables that follow from the rollouts, which are asked for by checkpoints' names."""
    whole = rollouts([name for name in scored if name not in candidates.partial])
    summary = summarize(whole, "stages" in diagnostics)
    figures = {"diagnoses": diagnose(whole, summary)} if diagnostics else {}
    if stopped := [name for name in scored if name in candidates.partial]:
        # Their intervals hold at every look at once, so at whichever they were stopped.
        early = summarize(rollouts(stopped), alpha=ALPHA / candidates.looks)
        summary = pa.concat_tables([summary, early])
        summary = summary.take(
            pc.sort_indices(pc.index_in(summary["checkpoint"], pa.array(scored)))
        )
    comparisons = compare(rollouts(compared), pairs, candidates)
    return {"summary": summary, "comparisons": comparisons, **figures}


def _results(run: Run, sweep_state: SweepState, notes: Notes) -> dict[str, pa.Table]:
    candidates, compared = sweep_state.candidates, sweep_state.compared
    figures = figures_of(
        sweep_state.rollouts, sweep_state.scored, compared, run.campaign.diagnostics, candidates
    )
    figures["best"] = choose_best(sweep_state.rollouts(compared), candidates, sweep_state.used)
    results = {name: with_notes(table, notes) for name, table in figures.items()}
    others = {
        "errors": pa.concat_tables(sweep_state.errors.values()),
        "jobs": jobs_of(sweep_state.swept),
    }
    return results | {name: table for name, table in others.items() if len(table)}


def _texts(
    run: Run, sweep_state: SweepState, manifest: Manifest, summary: pa.Table
) -> dict[str, str]:
    files = summary_tables(summary) | PaperTable([Scored(manifest, summary)]).files()
    texts = {f"tables/{name}": text for name, text in files.items()}
    own = (sweep_state.swept[name].rollouts for name in sweep_state.whole)
    # They come first, and a slice is no copy.
    nominal = (t.slice(0, pc.sum(pc.equal(t["variant"], NOMINAL)).as_py() or 0) for t in own)
    rollouts = pa.concat_tables([tables.ROLLOUTS.empty_table(), *nominal])
    return texts | dict(run.benchmark.official_results(rollouts))


def _write_page(folder: Path, manifest: Manifest) -> Path:
    from sweepgate.report.page import write_page  # loads matplotlib, which only this needs

    write_page(folder / PAGE, manifest)
    return folder / PAGE
