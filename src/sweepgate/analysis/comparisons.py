"""`comparisons.parquet`: is the gap between two checkpoints more than noise?"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sweepgate.analysis.intervals import ALPHA
from sweepgate.analysis.paired import Paired, holm, paired_sums, strictest_level
from sweepgate.analysis.scores import Scores, all_scores, counted, to_table

COMPARISONS = pa.schema(
    {
        "a": pa.string(),
        "b": pa.string(),
        "suite": pa.string(),
        "task": pa.string(),
        "variant": pa.string(),
        "metric": pa.string(),
        "difference": pa.float64(),
        "low": pa.float64(),
        "high": pa.float64(),
        "p": pa.float64(),
        "p_adjusted": pa.float64(),
        "n": pa.int64(),  # sequences paired
        "errors": pa.int64(),  # scores left out, of both checkpoints
        "test": pa.string(),
        "family": pa.string(),  # within the suite and variant
        "family_size": pa.int64(),
        "detectable_gap": pa.float64(),
        "smaller_gap": pa.float64(),
        "episodes_needed": pa.int64(),  # by each checkpoint, to detect `smaller_gap`
        "verdict": pa.string(),
    }
)

HEADLINE = "headline"  # every pair, on a suite's main figure
DETAIL = "detail"  # every pair, on each task and each step of the chain
UNDECIDED = "cannot be told apart"
SUMS = [field.name for field in fields(Paired) if field.name != "top"]


def compare(rollouts: pa.Table, pairs: Iterable[tuple[str, str]] | None = None) -> pa.Table:
    """Compare these pairs of checkpoints (default: all) on the sequences that each pair shares."""
    frame = counted(rollouts)
    names = list(frame["checkpoint"].unique())
    rivals = defaultdict(list)
    for a, b in combinations(names, 2) if pairs is None else pairs:
        if a in names and b in names:
            rivals[a].append(b)
    parts = [
        part.assign(family=family)
        for family, scores in _figures(frame)
        for part in _sums(scores, rivals)
    ]
    if not parts:
        return COMPARISONS.empty_table()
    with np.errstate(divide="ignore", invalid="ignore"):
        return to_table(_judge(pd.concat(parts, ignore_index=True)), COMPARISONS)


def _figures(frame: pd.DataFrame) -> Iterator[tuple[str, Scores]]:
    for _, suite in frame.groupby("suite", observed=True):
        scores = all_scores(suite)
        yield HEADLINE, next(scores)
        # The rate over all subtasks of chains is left out: the checkpoints attempted other ones.
        yield from ((DETAIL, s) for s in scores if s.per_task or s.metric != "success_rate")


def _sums(scores: Scores, rivals: Mapping[str, list[str]]) -> Iterator[pd.DataFrame]:
    """Lay the means out as checkpoint × (figure, sequence), and take each row against others."""
    keys = [key for key in scores.by if key != "checkpoint"]
    by_cell = scores.rows.groupby([*keys, "sequence"], observed=True)
    cells = by_cell.size().index.to_frame(index=False)[keys]
    figures = cells.drop_duplicates()
    starts = figures.index.to_numpy()

    checkpoints = scores.rows["checkpoint"].cat
    row_of = {name: row for row, name in enumerate(checkpoints.categories)}
    place = checkpoints.codes.to_numpy(int) * len(cells) + by_cell.ngroup().to_numpy()
    score = scores.rows["score"].to_numpy()
    total, count, failed = (
        np.bincount(place, weights, len(row_of) * len(cells)).reshape(len(row_of), -1)
        for weights in (np.nan_to_num(score), ~np.isnan(score), np.isnan(score))
    )
    means = total / np.where(count > 0, count, np.nan)
    errors = np.add.reduceat(failed, starts, axis=1)

    for a, others in rivals.items():
        i, j = row_of[a], [row_of[b] for b in others]
        sums = paired_sums(means[i], means[j], count[i] + count[j], starts)
        rival, figure = np.nonzero(sums[0])
        if len(rival):
            yield figures.iloc[figure].assign(
                a=a,
                b=np.array(others)[rival],
                metric=scores.metric,
                top=scores.top,
                errors=(errors[i] + errors[j])[rival, figure],
                **dict(zip(SUMS, sums[:, rival, figure], strict=True)),
            )


def _judge(rows: pd.DataFrame) -> pd.DataFrame:
    paired = Paired(**{field.name: rows[field.name].to_numpy() for field in fields(Paired)})
    p, (low, high) = paired.p(), paired.interval()
    rows = rows.assign(
        task=rows.get("task"),
        difference=paired.difference,
        p=p,
        # The tests are the more cautious by a hair, and the interval must not claim more.
        low=np.where(p > ALPHA, np.minimum(low, 0), low),
        high=np.where(p > ALPHA, np.maximum(high, 0), high),
        test=np.where(paired.exact, "mcnemar_exact", "paired_t"),
    )
    families = rows.groupby(["suite", "variant", "family"], observed=True)["p"]
    rows["p_adjusted"] = families.transform(lambda family: holm(family.to_numpy()))
    rows["family_size"] = families.transform("size")

    alpha = strictest_level(rows["family_size"].to_numpy())
    rows["detectable_gap"] = gap = paired.detectable_gap(alpha)
    rows["smaller_gap"] = smaller = np.fmin(gap, paired.top) / 2
    sequences = np.ceil(paired.sequences_needed(smaller, alpha))
    rows["episodes_needed"] = np.ceil(sequences * paired.scores / (2 * paired.n))
    rows["verdict"] = [_verdict(row) for row in rows.itertuples()]
    return rows


def _verdict(row: Any) -> str:
    if row.p_adjusted <= ALPHA:
        better, worse = (row.a, row.b) if row.difference > 0 else (row.b, row.a)
        words = f"{better} is better than {worse}"
    else:
        reach = (
            "too few sequences to detect any gap"
            if np.isnan(row.detectable_gap)
            else f"the smallest detectable gap is {row.detectable_gap:.3g}"
        )
        words = (
            f"{UNDECIDED}: {reach}; a gap of {row.smaller_gap:.3g} "
            f"would need {row.episodes_needed:,.0f} episodes each"
        )
    return f"{words} (errors left out: {row.errors:,.0f})" if row.errors else words
