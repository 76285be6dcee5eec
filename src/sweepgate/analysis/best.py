"""`best.parquet`: the best checkpoint, its score free of having been picked, and its rivals.

The highest of many scores is too high, since luck has helped to make it the highest.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sweepgate.analysis.candidates import Candidates
from sweepgate.analysis.comparisons import compare_figures
from sweepgate.analysis.intervals import ALPHA, mean_intervals
from sweepgate.analysis.scores import Scores, all_scores, by_suite, scored_frame, without_copies
from sweepgate.contracts.native import Array
from sweepgate.rollout.variants import NOMINAL

BEST = pa.schema(
    {
        "series": pa.string(),  # null: of all the checkpoints
        "suite": pa.string(),  # null: over all suites
        "checkpoint": pa.string(),
        "metric": pa.string(),
        "value": pa.float64(),  # null until there are starts that took no part in the choice
        "low": pa.float64(),
        "high": pa.float64(),
        "n": pa.int64(),
        "method": pa.string(),
        "observed": pa.float64(),  # as in the summary
        "candidates": pa.int64(),
        "may_be_best": pa.list_(pa.string()),  # the checkpoint itself, and then by falling score
    }
)
ALONE, HELD_OUT, CROSS_VALIDATED, PROVISIONAL = (
    "alone",
    "held_out",
    "cross_validated",
    "provisional",
)
MIXED = "mean_score"  # over suites with different metrics, each on a scale of 0 to 1
FOLDS, REPEATS, MOST_CELLS = 5, 200, 10_000_000

Starts = Collection[tuple[str, int]]  # suites and sequences


def choose_best(rollouts: pa.Table, candidates: Candidates, used: Mapping[str, Starts]) -> pa.Table:
    """A row for each suite, and one for each series of several checkpoints if that differs.

    `used` has, by series, the starts on which some of its checkpoints were stopped.
    """
    frame = scored_frame(without_copies(rollouts))
    nominal = frame["variant"] == NOMINAL
    suites = by_suite(frame if nominal.all() else frame[nominal])
    headlines = {str(suite["suite"].iloc[0]): next(all_scores(suite), None) for suite in suites}
    known = {suite: scores for suite, scores in headlines.items() if scores}
    rows = []
    for suite, scores in known.items():
        taken = {index for starts in used.values() for own, index in starts if own == suite}
        rows += [row | {"suite": suite} for row in _best(scores, candidates, taken)]
    names = set(frame["checkpoint"].unique())
    for series, members in candidates.series.items():
        own = names.intersection(members)
        if len(own) < 2:
            continue
        theirs = {s: each for s, each in known.items() if each.rows["checkpoint"].isin(own).any()}
        if theirs and (own != names or len(theirs) > 1):
            scores, numbers = _pooled(theirs, own)
            taken = {
                numbers[suite] + index for suite, index in used.get(series, ()) if suite in theirs
            }
            about = {"series": series, "suite": None if len(theirs) > 1 else next(iter(theirs))}
            rows += [row | about for row in _best(scores, candidates.of_series(series), taken)]
    return pa.Table.from_pylist(rows, BEST)


def choices(best: pa.Table, candidates: Candidates, compared: Collection[str]) -> list[str]:
    """Each series' best checkpoint."""
    rows = best.to_pylist()
    of_series = {row["series"]: row["checkpoint"] for row in rows}
    chosen = []
    for series, members in candidates.series.items():
        own = [name for name in members if name in compared]
        name = own[0] if len(own) == 1 else of_series.get(series, of_series.get(None))
        chosen += [name] if name in own and candidates.may_win(name) else []
    return chosen


def _pooled(suites: Mapping[str, Scores], names: set[str]) -> tuple[Scores, dict[str, int]]:
    """All suites as one, and the number that each one's first sequence has in it."""
    alike = len({(each.metric, each.top) for each in suites.values()}) == 1
    parts, numbers, offset = [], {}, 0
    for suite, scores in suites.items():
        rows = scores.rows[scores.rows["checkpoint"].isin(names)]
        low, high = scores.ends
        if not alike:
            rows = rows.assign(score=(rows["score"] - low) / (high - low or 1))
        parts.append(rows.assign(sequence=rows["sequence"] + offset, suite=""))
        numbers[suite], offset = offset, offset + int(scores.rows["sequence"].max()) + 1
    rows = pd.concat(parts, ignore_index=True)
    first = next(iter(suites.values()))
    return replace(first, rows=rows) if alike else Scores(MIXED, rows), numbers


def _best(scores: Scores, candidates: Candidates, used: set[int]) -> Iterator[dict[str, Any]]:
    means = scores.by_start()
    if not (order := candidates.ranked(means)):
        return
    leader, beaten = order[0], set()
    for pair in compare_figures([iter([scores])], None, candidates).to_pylist():
        better, worse = (pair["a"], pair["b"])[:: 1 if pair["difference"] > 0 else -1]
        beaten |= {worse} if better == leader and pair["p_adjusted"] <= ALPHA else set()
    may_be_best = [name for name in order if name not in beaten]
    finalists = list(filter(candidates.may_win, order))
    own = scores.rows[scores.rows["checkpoint"] == leader]
    held = own[~own["sequence"].isin(used)]

    def figure(rows: pd.DataFrame, alpha: float) -> Any:
        return mean_intervals(rows, ["checkpoint"], scores.top, alpha).iloc[0]

    if leader in candidates.partial or held["score"].isna().all():
        method, plain = PROVISIONAL, figure(own, ALPHA / candidates.looks)
        value, low = None, figure(own, ALPHA / candidates.looks / len(order))["low"]
        high = plain["high"]
    else:
        # Luck only raises the highest score, so only the lower end allows for the rivals.
        method, plain = HELD_OUT if used else ALONE, figure(held, ALPHA)
        rivals = len(set(finalists).intersection(may_be_best))
        value, low = plain["value"], figure(held, ALPHA / rivals)["low"]
        high = np.fmax(plain["high"], figure(own, ALPHA)["high"])
        if len(finalists) > 1 and (free := ~means.columns.isin(used)).sum() > 1:
            method, value = CROSS_VALIDATED, _cross_validated(means.loc[finalists].to_numpy(), free)
            value = np.fmin(np.fmax(value, low), high)
    figures = {"value": value, "low": low, "high": high, "observed": own["score"].mean()}
    yield {
        **{key: None if pd.isna(each) else float(each) for key, each in figures.items()},
        "checkpoint": leader,
        "metric": scores.metric,
        "n": int(plain["n"]),
        "method": method,
        "candidates": len(order),
        "may_be_best": may_be_best,
    }


def _cross_validated(means: Array, free: Array) -> float:
    """What the best on the other starts scores on a part of the `free` ones, over many partings."""
    known, values = (~np.isnan(means)).astype(float), np.nan_to_num(means)
    random, total, count = np.random.RandomState(0), 0.0, 0.0
    for _ in range(max(min(REPEATS, MOST_CELLS // means.size), 1)):
        fold = np.full(len(free), -1)
        fold[free] = random.permutation(free.sum()) % FOLDS
        parts = (fold[:, None] == np.arange(FOLDS)).astype(float)
        sums, counts = values @ parts, known @ parts
        others = known.sum(axis=1, keepdims=True) - counts
        rest = (values.sum(axis=1, keepdims=True) - sums) / np.maximum(others, 1)
        rest = np.where(others > 0, rest, -np.inf)
        best = np.isclose(rest, rest.max(axis=0), rtol=1e-12, atol=1e-12)
        shares = best / best.sum(axis=0)  # of equal ones, any might be picked
        total, count = total + (shares * sums).sum(), count + (shares * counts).sum()
    return total / count if count else np.nan
