"""The sheet of real trials: drawn blank, and read back once filled in."""

import csv
import io
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

from sweepgate.analysis.scores import COLUMNS, to_frame
from sweepgate.base.digests import digest_of
from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.sheets import Row, as_text, read_sheet, whole_number

START = ["checkpoint", "suite", "sequence"]
SHEET = [*START, "task", "instruction", "success", "model"]
ANSWERS = {
    **dict.fromkeys(("1", "1.0", "1,0", "1.00", "1,00", "yes", "y", "true", "success"), 1.0),
    **dict.fromkeys(("0", "0.0", "0,0", "0.00", "0,00", "no", "n", "false", "failure"), 0.0),
}


@dataclass(frozen=True)
class Models:
    """Labels, by checkpoint, that change with the model behind the name."""

    now: Mapping[str, str]
    unstated: Mapping[str, str]  # what a trial was made with if its row does not say
    names: Collection[str] = ()  # of the campaign's checkpoints, those without a score too


def first_rollouts(rollouts: pa.Table) -> pd.DataFrame:
    """What a real trial is paired with: each nominal episode's first rollout, with its `score`."""
    frame = to_frame(rollouts, [*COLUMNS, "instruction"])
    frame = frame[(frame["variant"] == "nominal") & (frame["subtask"] == 0)]
    score = (frame["outcome"] == "success").astype(float)
    return frame.assign(score=score.where(frame["outcome"] != "error"))


def draw_sheet(rollouts: pa.Table, n: int, models: Mapping[str, str], seed: int = 0) -> str:
    """CSV text of `n` random starts of each suite, the same ones for every checkpoint.

    A larger `n` keeps the starts of a smaller one. The simulated outcomes are not shown, so that
    they cannot sway whoever judges the robot.
    """
    starts = first_rollouts(rollouts).drop_duplicates(START)
    places = zip(starts["suite"], starts["sequence"], strict=True)
    starts = starts.assign(lot=[digest_of(seed, *place) for place in places], success="")
    starts["model"] = starts["checkpoint"].astype(str).map(models)
    drawn = starts.sort_values(["checkpoint", "suite", "lot"]).groupby(START[:2], observed=True)
    text = io.StringIO()
    rows = ([as_text(str(cell)) for cell in row] for row in drawn.head(n)[SHEET].to_numpy())
    csv.writer(text).writerows([SHEET, *rows])
    return text.getvalue()


def read_trials(
    path: Path, simulated: pd.DataFrame, models: Models
) -> tuple[pd.DataFrame, list[str]]:
    """The columns `START` and `real`, checked against `first_rollouts`. A blank is not yet run.

    Trials of another model are left out, and a checkpoint that has no others is a problem.
    """
    starts = simulated.drop_duplicates(START)
    tasks = dict(zip(starts[START].itertuples(index=False, name=None), starts["task"], strict=True))
    checkpoints, suites = set(starts["checkpoint"]), set(starts["suite"])
    lines: dict[tuple[str, str, int], int] = {}
    trials = []
    stale: dict[str, int] = {}
    labels = "checkpoint", "suite", "sequence", "task", "instruction"
    for row in read_sheet(path, ["sequence", "success"], [*labels[:2], *labels[3:], "model"]):
        total = whole_number(row["sequence"]) is None and any(map(row.is_total, labels))
        if (
            not row["success"]
            or total
            or (row.is_total(*labels) and row["checkpoint"] not in checkpoints)
        ):
            continue
        checkpoint = _name(
            row, "checkpoint", {*checkpoints, *models.names} if row["checkpoint"] else checkpoints
        )
        if checkpoint not in checkpoints:  # blocked, or not swept
            continue
        stated = row["model"].casefold()
        now = models.now[checkpoint]
        if not (now == stated if stated else now.startswith(models.unstated[checkpoint])):
            stale[checkpoint] = stale.get(checkpoint, 0) + 1
            continue
        suite = _name(row, "suite", suites)
        start = checkpoint, suite, row.integer("sequence")
        named = f"sequence {start[2]} of {suite}"
        if start not in tasks:
            raise row.error(f"{checkpoint} has no simulated episode of {named} to pair this with")
        if row["task"] and row["task"].casefold() != tasks[start].casefold():
            raise row.error(
                f"the task is {row['task']!r}, but {named} starts with {tasks[start]!r}; "
                "use the sheet drawn for this campaign"
            )
        if start in lines:
            raise row.error(
                f"{checkpoint} already has a trial of {named} on line {lines[start]}; "
                "keep the first, since each start counts once"
            )
        if row["success"].casefold() not in ANSWERS:
            raise row.error(
                f"success is {row['success'][:40]!r}; write 1 or 0, or nothing if it was not run"
            )
        lines[start] = row.line
        trials.append((*start, ANSWERS[row["success"].casefold()]))
    problems = [
        f"{path}: the {count} trials of {name} were made with another model than it is now, so "
        "they calibrate nothing. Delete them; or, if they are of this one, write "
        f"{models.now[name]} in their column 'model'"
        for name, count in stale.items()
        if not any(trial[0] == name for trial in trials)
    ]
    if not (trials or problems):
        raise SweepgateError(f"{path} holds no trial yet; write 1 or 0 in its column 'success'")
    return pd.DataFrame(trials, columns=[*START, "real"]), problems


def _as_number(text: str) -> float | None:
    try:
        return whole_number(text) or float(text.replace(",", "."))
    except ValueError:
        return None


def _name(row: Row, column: str, known: Collection[str]) -> str:
    """The campaign's name for a cell, which may be empty where there is only one."""
    if row[column] in known:
        return row[column]
    matches = [name for name in known if row[column].casefold() in ("", name.casefold())]
    if not matches and (number := _as_number(row[column])) is not None:  # a spreadsheet's doing
        matches = [name for name in known if _as_number(name) == number]
    if len(matches) != 1:
        raise row.error(
            f"the {column} {row[column][:100]!r} names none with simulated episodes; "
            + nearest(row[column][:100], known)
        )
    return matches[0]
