"""The sheet of real trials, and the calibration that it gives each checkpoint."""

from pathlib import Path

import pyarrow as pa

from sweepgate.analysis.calibration import calibrate
from sweepgate.analysis.trials import Models, draw_sheet
from sweepgate.base import tables
from sweepgate.base.digests import digest_arrays, digest_of
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import locate, write_text
from sweepgate.base.recording.sweepgate_recorder import INSTALLED
from sweepgate.campaign.model import Calibration
from sweepgate.policies.hosting import running_server
from sweepgate.report.notes import Notes, with_notes
from sweepgate.run.answers import Answers
from sweepgate.run.checkpoint_list import CheckpointList, model_label
from sweepgate.run.run import Run

SHEET = "real-trials.csv"


def write_calibration(
    run: Run, calibration: Calibration, rollouts: pa.Table, notes: Notes
) -> tuple[list[Path], list[str]]:
    """The file, if there are trials, and what is wrong with them: that must not cost the rest."""
    now = {name: label_of(run, name) for name in rollouts["checkpoint"].unique().to_pylist()}
    checkpoint_list = CheckpointList.load(run.results)
    models = Models(
        now, now | checkpoint_list.tried, set(run.campaign.checkpoints) | set(run.waiting)
    )
    checkpoint_list.model_copy(update={"tried": models.unstated}).save(run.results)
    # Not in the manifest, and never written over: the user may fill it in where it lies.
    if not (run.results / SHEET).exists():
        write_text(run.results / SHEET, draw_sheet(rollouts, calibration.draw, now))
    if not calibration.trials:
        return [], []
    try:
        table, problems = calibrate(
            rollouts, locate(calibration.trials, "calibration.trials"), models
        )
    except SweepgateError as error:
        return [], [str(error)]
    if not len(table):
        return [], problems
    table = tables.labelled(with_notes(table, notes), run.label)
    tables.write_table(run.results / "calibration.parquet", table)
    return [run.results / "calibration.parquet"], problems


def label_of(run: Run, name: str) -> str:
    """Of the weights, the settings, and the user's own files and variables that its load used."""
    keys = run.keys.checkpoints[name]
    return model_label(keys.weights, own_digest(run, name))


def own_digest(run: Run, name: str) -> str:
    keys = run.keys.checkpoints[name]
    if not keys.history:
        return keys.policy
    used = [
        value or ""
        for record in run.history(name).records()[:1]
        for kind, path, value in record.inputs
        if kind in ("code", "file", "variable") and not INSTALLED.match(path)
    ]
    if running_server(run.campaign.checkpoints[name]):
        answers = Answers.load(run.answers_path(name))
        used += [digest_arrays(answers.answers[0].round(3))] if answers and answers.repeat else []
    settings = {part: digest for part, digest in keys.parts.items() if part.startswith("its `")}
    return digest_of(keys.policy, settings, sorted(used))
