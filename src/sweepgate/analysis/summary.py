"""`summary.parquet`: every figure of a campaign, with its interval."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweepgate.analysis.behaviour import behaviour_figures
from sweepgate.analysis.intervals import ALPHA, mean_intervals
from sweepgate.analysis.robustness import robustness_figures, varied
from sweepgate.analysis.scores import GROUP, Scores, all_scores, scored_frame, to_frame, to_table
from sweepgate.base.tables import SUMMARY

ERRORS = "errors"  # the metric that counts them
EARLIER_ERRORS = "earlier_errors"  # and those of episodes that were played again
ERRORS_FAILED = "_errors_failed"  # suffixes of a metric: its value had every error been so
ERRORS_SUCCEEDED = "_errors_succeeded"


def summarize(rollouts: pa.Table, stages: bool = False, alpha: float = ALPHA) -> pa.Table:
    """One row a figure, with those of behaviour if `stages` is on.

    The rows about errors exist only where there are errors.
    """
    parts = [
        part for scores in all_scores(scored_frame(rollouts)) for part in _figures(scores, alpha)
    ]
    named = list(behaviour_figures(rollouts)) if stages else []
    if (frame := varied(rollouts)) is not None:
        named += robustness_figures(frame)
    parts += [summary_rows(figures["metric"], figures) for figures in named]
    parts += _error_counts(rollouts)
    return pa.concat_tables([SUMMARY.empty_table(), *parts]).combine_chunks()


def summary_rows(metric: str | pd.Series, figures: pd.DataFrame) -> pa.Table:
    """The result of `mean_intervals` as rows of the summary; without `task`, for all tasks."""
    return to_table(figures.assign(metric=metric, task=figures.get("task")), SUMMARY)


def _figures(scores: Scores, alpha: float) -> Iterator[pa.Table]:
    rows, by = scores.rows, scores.by
    yield summary_rows(scores.metric, mean_intervals(rows, by, scores.top, alpha))
    errors = rows["score"].isna() | rows["uncertain"]
    if errors.any():
        touched = rows[errors.groupby([rows[key] for key in by], observed=True).transform("any")]
        for suffix, column in (ERRORS_FAILED, "worst"), (ERRORS_SUCCEEDED, "best"):
            figures = mean_intervals(
                touched.assign(score=touched[column], uncertain=False), by, scores.top, alpha
            )
            yield summary_rows(scores.metric + suffix, figures)


def _error_counts(rollouts: pa.Table) -> Iterator[pa.Table]:
    """Out of `n` rollouts."""
    errors = pc.any(pc.equal(rollouts["outcome"], "error")).as_py()
    if not (errors or pc.max(rollouts[EARLIER_ERRORS]).as_py()):
        return
    frame = to_frame(rollouts, [*GROUP, "task", "subtask", "outcome", EARLIER_ERRORS])
    frame[ERRORS] = frame["outcome"] == "error"
    frame[EARLIER_ERRORS] = frame[EARLIER_ERRORS].astype(float).where(frame["subtask"] == 0)
    for metric, by in (ERRORS, GROUP), (ERRORS, [*GROUP, "task"]), (EARLIER_ERRORS, GROUP):
        counts = frame.groupby(by, observed=True)[metric].agg(value="sum", n="size").reset_index()
        yield summary_rows(metric, counts[counts["value"] > 0].assign(low=np.nan, high=np.nan))
