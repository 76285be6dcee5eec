"""Where rollouts stop, what coarse success would have claimed, and how smoothly they move."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweepgate.analysis.intervals import mean_intervals
from sweepgate.analysis.scores import COLUMNS, GROUP, to_frame
from sweepgate.rollout.behaviour import FINISH
from sweepgate.rollout.variants import NOMINAL

# A stage's name follows these.
STAGE, STAGE_GIVEN, STOPPED = "stage:", "stage_given:", "stopped:"
COARSE, COARSE_GAP = "coarse_success_rate", "coarse_gap_rate"
SMOOTHNESS, JERK = "smoothness", "jerk"
TASK = [*GROUP, "task"]


def judged(rollouts: pa.Table) -> tuple[pa.Table, pd.DataFrame]:
    """The nominal rollouts, and a frame of those that are no errors, indexed by their row there."""
    nominal = rollouts.filter(pc.field("variant") == NOMINAL)
    frame = to_frame(nominal, [*COLUMNS, "stopped_at", "coarse", SMOOTHNESS, JERK])
    frame = frame.assign(coarse=frame["coarse"].astype(float))
    return nominal, frame[frame["outcome"] != "error"]


def behaviour_figures(rollouts: pa.Table) -> Iterator[pd.DataFrame]:
    """Results of `mean_intervals`, each with its `metric`."""
    nominal, frame = judged(rollouts)
    gap = frame["coarse"] * (frame["outcome"] != "success")
    for metric, score, top in (
        (COARSE, frame["coarse"], 1),
        (COARSE_GAP, gap, 1),
        (SMOOTHNESS, frame[SMOOTHNESS], None),  # no share of trials, so Student's interval
        (JERK, frame[JERK], None),
    ):
        known = frame.assign(score=score)[score.notna()]
        for by in (GROUP, TASK) if len(known) else ():
            figures = mean_intervals(known, by, top).assign(metric=metric)
            ceiling = np.inf if metric == JERK else 1
            yield figures.assign(low=figures["low"].clip(0), high=figures["high"].clip(0, ceiling))
    yield from _stage_figures(nominal, frame)


def _stage_figures(nominal: pa.Table, frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
    rows = _by_stage(nominal, frame)
    if rows.empty:
        return
    here = rows["stopped_at"].cat.set_categories(rows["stage"].cat.categories) == rows["stage"]
    places = rows.groupby(["suite", "task", "stage"], observed=True)["place"].max().reset_index()
    for prefix, score in (
        (STAGE, rows["reached"].astype(float)),
        (STAGE_GIVEN, rows["reached"].astype(float).where(rows["due"])),
        (STOPPED, here.astype(float)),
    ):
        figures = mean_intervals(rows.assign(score=score), [*TASK, "stage"]).merge(places)
        figures = figures.sort_values([*TASK, "place"], kind="stable")
        yield figures.assign(metric=prefix + figures["stage"].astype(str))
    if (undone := frame["stopped_at"] == FINISH).any() and FINISH not in set(places["stage"]):
        figures = mean_intervals(frame.assign(score=undone.astype(float)), TASK)
        yield figures[figures["value"] > 0].assign(metric=STOPPED + FINISH)


def _by_stage(nominal: pa.Table, frame: pd.DataFrame) -> pd.DataFrame:
    """A row for each stage of each rollout."""
    lists = nominal.select(["stages", "reached", "due"]).take(frame.index.to_numpy())
    lists = lists.combine_chunks()
    owner = pc.list_parent_indices(lists["stages"]).to_numpy()
    rows = frame[[*TASK, "sequence", "stopped_at", "uncertain"]].iloc[owner].reset_index(drop=True)
    return rows.assign(
        stage=pc.list_flatten(lists["stages"]).dictionary_encode().to_pandas(),
        place=np.arange(len(owner)) - np.searchsorted(owner, owner),
        reached=pc.list_flatten(lists["reached"]).to_numpy(),
        due=pc.list_flatten(lists["due"]).to_numpy(),
    )
