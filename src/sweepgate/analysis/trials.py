"""The sheet of real trials: drawn blank, and read back once filled in."""

import csv
import io
from collections.abc import Collection
from pathlib import Path

import pandas as pd
import pyarrow as pa

from sweepgate.analysis.scores import COLUMNS, counted
from sweepgate.base.digests import digest_of
from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.sheets import Row, as_text, read_sheet

START = ["checkpoint", "suite", "sequence"]
SHEET = [*START, "task", "instruction", "success"]
ANSWERS = {
    **dict.fromkeys(("1", "1.0", "1,0", "1.00", "1,00", "yes", "y", "true", "success"), 1.0),
    **dict.fromkeys(("0", "0.0", "0,0", "0.00", "0,00", "no", "n", "false", "failure"), 0.0),
}


def first_rollouts(rollouts: pa.Table) -> pd.DataFrame:
    """What a real trial is paired with: each nominal episode's first rollout, with its `score`."""
    frame = counted(rollouts, [*COLUMNS, "instruction"])
    frame = frame[(frame["variant"] == "nominal") & (frame["subtask"] == 0)]
    score = (frame["outcome"] == "success").astype(float)
    return frame.assign(score=score.where(frame["outcome"] != "error"))


def draw_sheet(rollouts: pa.Table, n: int, seed: int = 0) -> str:
    """CSV text of `n` random starts of each suite, the same ones for every checkpoint.

    A larger `n` keeps the starts of a smaller one. The simulated outcomes are not shown, so that
    they cannot sway whoever judges the robot.
    """
    starts = first_rollouts(rollouts).drop_duplicates(START)
    places = zip(starts["suite"], starts["sequence"], strict=True)
    starts = starts.assign(lot=[digest_of(seed, *place) for place in places], success="")
    drawn = starts.sort_values(["checkpoint", "suite", "lot"]).groupby(START[:2], observed=True)
    text = io.StringIO()
    rows = ([as_text(str(cell)) for cell in row] for row in drawn.head(n)[SHEET].to_numpy())
    csv.writer(text).writerows([SHEET, *rows])
    return text.getvalue()


def read_trials(path: Path, simulated: pd.DataFrame) -> pd.DataFrame:
    """The columns `START` and `real`, checked against `first_rollouts`. A blank is not yet run."""
    starts = simulated.drop_duplicates(START)
    tasks = dict(zip(starts[START].itertuples(index=False, name=None), starts["task"], strict=True))
    checkpoints, suites = set(starts["checkpoint"]), set(starts["suite"])
    lines: dict[tuple[str, str, int], int] = {}
    trials = []
    for row in read_sheet(path, ["sequence", "success"], ["checkpoint", "suite", "task"]):
        if not row["success"]:
            continue
        checkpoint, suite = _name(row, "checkpoint", checkpoints), _name(row, "suite", suites)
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
    if not trials:
        raise SweepgateError(f"{path} holds no trial yet; write 1 or 0 in its column 'success'")
    return pd.DataFrame(trials, columns=[*START, "real"])


def _name(row: Row, column: str, known: Collection[str]) -> str:
    """The campaign's name for a cell, which may be empty where there is only one."""
    if row[column] in known:
        return row[column]
    matches = [name for name in known if row[column].casefold() in ("", name.casefold())]
    if len(matches) != 1:
        raise row.error(
            f"the {column} {row[column][:100]!r} names none with simulated episodes; "
            + nearest(row[column][:100], known)
        )
    return matches[0]
