"""What perturbations and changed instructions do to a checkpoint, start by start."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from sweepgate.analysis.intervals import mean_intervals
from sweepgate.analysis.paired import Paired, paired_sums
from sweepgate.analysis.scores import COLUMNS, GROUP, to_frame
from sweepgate.contracts.native import Array
from sweepgate.rollout.variants import INSTRUCTION, LEVELS, NOMINAL, PERTURBED, curve_of

AUSC, OLD_TASK, ORIGINAL = "ausc", "old_task_rate", "original_success_rate"
TRAPEZOID = np.array([1, 2, 2, 1])
SUITE = ["checkpoint", "suite"]
START = [*SUITE, "sequence"]


def varied(rollouts: pa.Table) -> pd.DataFrame | None:
    """The rollouts, each with its `score`; None if none is of a diagnostic."""
    if {*LEVELS, INSTRUCTION}.isdisjoint(rollouts["variant"].unique().to_pylist()):
        return None
    frame = to_frame(rollouts, [*COLUMNS, "old_task"])
    won = (frame["outcome"] == "success").astype(float)
    return frame.assign(score=won.where(frame["outcome"] != "error"))


def start_scores(frame: pd.DataFrame) -> pd.DataFrame:
    """For each start, a column a variant: the share of its subtasks solved, over the seeds."""
    shares = frame.assign(share=frame["score"] / frame["subtasks"], error=frame["score"].isna())
    episodes = shares.groupby([*START, "variant", "seed"], observed=True)[["share", "error"]].sum()
    scores = episodes["share"].where(episodes["error"] == 0)
    means = scores.groupby(level=[*START, "variant"], observed=True).mean().unstack("variant")
    return means.set_axis(means.columns.astype(str), axis="columns")


def first_scores(frame: pd.DataFrame) -> pd.DataFrame:
    """The same for first subtasks, on the starts that have another instruction."""
    firsts = frame[(frame["subtask"] == 0) & frame["variant"].isin([NOMINAL, INSTRUCTION])]
    scores = start_scores(firsts.assign(subtasks=1))
    return scores.reindex(columns=[NOMINAL, INSTRUCTION]).dropna()


def robustness_figures(frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Results of `mean_intervals`, each with its `metric`."""
    scores = start_scores(frame)
    single = frame[(frame["variant"] == NOMINAL) & (frame["subtasks"] == 1)]
    tasks = single.drop_duplicates(START)[[*START, "task"]]
    for kind in PERTURBED:
        if set(curve_of(kind)) <= set(scores.columns):
            area = scores[curve_of(kind)].to_numpy() @ TRAPEZOID / TRAPEZOID.sum()
            areas = scores.index.to_frame(index=False).assign(score=area, variant=kind)
            areas["uncertain"] = _uncertain(frame, curve_of(kind), scores.index)
            yield mean_intervals(areas, GROUP).assign(metric=AUSC)
            if len(tasks):
                yield mean_intervals(areas.merge(tasks), [*GROUP, "task"]).assign(metric=AUSC)
    if len(firsts := first_scores(frame)):
        original = firsts.reset_index().assign(uncertain=_uncertain(frame, [NOMINAL], firsts.index))
        original = original.assign(score=original[NOMINAL], variant=INSTRUCTION)
        yield mean_intervals(original, GROUP).assign(metric=ORIGINAL)
    changed = frame[(frame["variant"] == INSTRUCTION) & frame["old_task"].notna()]
    if len(changed):
        instead = changed.assign(score=changed["old_task"].astype(float) * (1 - changed["score"]))
        for by in GROUP, [*GROUP, "task"]:
            yield mean_intervals(instead, by).assign(metric=OLD_TASK)


def _uncertain(frame: pd.DataFrame, variants: list[str], starts: pd.Index) -> Array:
    own = frame[frame["uncertain"] & frame["variant"].isin(variants)]
    return np.asarray(starts.isin(pd.MultiIndex.from_frame(own[START])))


def drops(scores: pd.DataFrame, variant: str) -> pd.DataFrame:
    """For each checkpoint and suite, the paired fall from `nominal` to the variant."""
    pairs = scores[[NOMINAL, variant]].dropna().sort_index()
    groups = pairs.groupby(level=SUITE, observed=True)
    sizes = groups.size()
    starts = np.cumsum(sizes.to_numpy()) - sizes.to_numpy()
    before, after = pairs.to_numpy().T
    # Where a start's score is a mean of seeds or subtasks, it is more than one trial against one.
    trials = np.where(np.isin(before, (0, 1)) & np.isin(after, (0, 1)), 2, 3)
    n, count, unequal, d, d_squared, level, squared = paired_sums(before, after, trials, starts)
    paired = Paired(n, count, unequal, d, d_squared, level, squared, np.ones(len(n)))
    with np.errstate(divide="ignore", invalid="ignore"):
        (low, high), p = paired.interval(), paired.p()
    figures = {"value": paired.difference, "low": low, "high": high, "p": p, "n": sizes}
    return groups.mean().set_axis(["before", "after"], axis=1).assign(**figures).reset_index()
