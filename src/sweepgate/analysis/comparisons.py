"""`comparisons.parquet`: is the gap between two checkpoints more than noise?"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from itertools import combinations, islice, permutations
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sweepgate.analysis.candidates import ALL_PAIRS_UP_TO, Candidates
from sweepgate.analysis.intervals import ALPHA
from sweepgate.analysis.paired import (
    Paired,
    apart_from_those_between,
    holm,
    paired_of,
    paired_sums,
    strictest_level,
)
from sweepgate.analysis.scores import (
    Scores,
    all_scores,
    by_suite,
    scored_frame,
    to_table,
    without_copies,
)
from sweepgate.contracts.native import Array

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

HEADLINE = "headline"  # each pair, on a suite's main figure
DETAIL = "detail"  # each pair, on each task and each step of the chain
UNDECIDED = "cannot be told apart"
MOST_CELLS = 1_000_000  # pairs × sequences that are summed at once
Pairs = Sequence[tuple[str, str]]
SUMS = [field.name for field in fields(Paired) if field.name != "top"]


def compare(
    rollouts: pa.Table, pairs: Pairs | None = None, candidates: Candidates | None = None
) -> pa.Table:
    """Compare pairs of checkpoints on the sequences that each pair shares.

    By default all pairs; of many checkpoints, each with the best and with its neighbours.
    """
    frame = scored_frame(without_copies(rollouts))
    return compare_figures(map(_figures, by_suite(frame)), pairs, candidates or Candidates())


def compare_figures(
    suites: Iterable[Iterator[Scores]], pairs: Pairs | None, candidates: Candidates
) -> pa.Table:
    """Each suite's figures begin with its headline."""
    parts = []
    for figures in suites:
        if (headline := next(figures, None)) is None:
            continue
        names = [str(name) for name in headline.rows["checkpoint"].unique()]
        if pairs is None and len(names) > ALL_PAIRS_UP_TO:
            floors = _chosen_pairs(headline, names, candidates)
        else:
            floors = dict.fromkeys(combinations(names, 2) if pairs is None else pairs, 0.0)
        own = list(filter(set(names).issuperset, floors))
        for part in _sums(headline, own, candidates):
            floor = [floors[pair] for pair in zip(part["a"], part["b"], strict=True)]
            parts.append(part.assign(family=HEADLINE, floor=floor, rivals=len(names)))
        for scores in figures:
            parts += (
                p.assign(family=DETAIL, floor=0.0, rivals=0) for p in _sums(scores, own, candidates)
            )
    if not parts:
        return COMPARISONS.empty_table()
    with np.errstate(divide="ignore", invalid="ignore"):
        return to_table(_judge(pd.concat(parts, ignore_index=True)), COMPARISONS)


def _figures(suite: pd.DataFrame) -> Iterator[Scores]:
    scores = all_scores(suite)
    yield from islice(scores, 1)
    # The rate over all subtasks of chains is left out: the checkpoints attempted other ones.
    yield from (each for each in scores if each.per_task or each.metric != "success_rate")


def _chosen_pairs(
    headline: Scores, names: list[str], candidates: Candidates
) -> dict[tuple[str, str], float]:
    """Each with the p-value that allows for its leader's having been picked for its score."""
    means, place = headline.by_start(), {name: number for number, name in enumerate(names)}
    floors = {}
    for pool in candidates.pools(names):
        if order := candidates.ranked(means[means.index.isin(pool)]):
            values = apart_from_those_between(means.loc[order].to_numpy())
            for name, value in zip(order[1:], values[1:], strict=True):
                floors[frozenset([order[0], name])] = value
    floors |= dict.fromkeys(map(frozenset, candidates.neighbours(names)), 0.0)
    ordered = sorted(sorted(map(place.__getitem__, pair)) for pair in floors)
    return {(names[a], names[b]): floors[frozenset([names[a], names[b]])] for a, b in ordered}


def _sums(scores: Scores, pairs: Pairs, candidates: Candidates) -> Iterator[pd.DataFrame]:
    """Lay the means out as checkpoint × (figure, sequence), and take each row against others."""
    if not (pairs and len(scores.rows)):
        return
    keys = [key for key in scores.by if key != "checkpoint"]
    by_cell = scores.rows.groupby([*keys, "sequence"], observed=True)
    cells = by_cell.size().index.to_frame(index=False)[keys]
    figures = cells.drop_duplicates()
    starts = figures.index.to_numpy()

    checkpoints = scores.rows["checkpoint"].cat
    row_of = {name: row for row, name in enumerate(checkpoints.categories)}
    place = checkpoints.codes.to_numpy(int) * len(cells) + by_cell.ngroup().to_numpy()

    def laid_out(weights: Array) -> Array:
        return np.bincount(place, weights, len(row_of) * len(cells)).reshape(len(row_of), -1)

    def averaged(values: Array) -> tuple[Array, Array]:
        count = laid_out(~np.isnan(values))
        return laid_out(np.nan_to_num(values)) / np.where(count > 0, count, np.nan), count

    def summed(
        first: tuple[Array, Array], second: tuple[Array, Array], i: list[int], j: list[int]
    ) -> Array:
        return paired_sums(first[0][i], second[0][j], first[1][i] + second[1][j], starts)

    score, uncertain = scores.rows["score"].to_numpy(), scores.rows["uncertain"].to_numpy()
    seen, errors = averaged(score), np.add.reduceat(laid_out(np.isnan(score)), starts, axis=1)
    ends = [averaged(np.where(uncertain, end, score)) for end in scores.ends if uncertain.any()]

    at_once = max(MOST_CELLS // len(cells), 1)
    for start in range(0, len(pairs), at_once):
        a, b = map(np.array, zip(*pairs[start : start + at_once], strict=True))
        i, j = [row_of[name] for name in a], [row_of[name] for name in b]
        sums = summed(seen, seen, i, j)
        rival, figure = np.nonzero(sums[0])
        stopped = np.isin(a, [*candidates.partial]) | np.isin(b, [*candidates.partial])
        looks = np.where(stopped, candidates.looks, 1)[rival]
        if len(rival):
            extremes = [summed(x, y, i, j)[:, rival, figure] for x, y in permutations(ends, 2)]
            yield figures.iloc[figure].assign(
                a=a[rival],
                b=b[rival],
                looks=looks,
                metric=scores.metric,
                top=scores.top or np.nan,
                errors=(errors[i] + errors[j])[rival, figure],
                **dict(zip(SUMS, sums[:, rival, figure], strict=True)),
                **_at_worst(extremes, scores.top or np.nan, ALPHA / looks),
            )


def _at_worst(extremes: list[Array], top: float, alpha: Array) -> dict[str, Array | float]:
    """What holds whichever way the uncertain scores went: all for `a`, or all for `b`."""
    if not extremes:
        return dict.fromkeys(("worst_p", "worst_low", "worst_high"), np.nan)
    against, favouring = (paired_of(sums, np.full(sums.shape[1], top, float)) for sums in extremes)
    with np.errstate(divide="ignore", invalid="ignore"):
        agree = against.difference * favouring.difference > 0
        return {
            "worst_p": np.where(agree, np.maximum(against.p(), favouring.p()), 1),
            "worst_low": against.interval(alpha)[0],
            "worst_high": favouring.interval(alpha)[1],
        }


def _judge(rows: pd.DataFrame) -> pd.DataFrame:
    unbounded = rows["top"].isna()
    rows = pd.concat([_tested(own) for _, own in rows.groupby(unbounded)]).sort_index()
    families = rows.groupby(["suite", "variant", "family"], observed=True)["p"]
    rows["p_adjusted"] = families.transform(lambda family: holm(family.to_numpy()))
    # A leader is the luckiest of many, so its lead must be more than the spread among equals.
    among_all = rows["p"] * rows["rivals"] * (rows["rivals"] - 1) / 2
    picked = np.minimum(np.minimum(rows["floor"] * rows["looks"], among_all), 1)
    rows["p_adjusted"] = np.maximum(rows["p_adjusted"], picked)
    rows["family_size"] = families.transform("size")
    rows = pd.concat([_with_power(own) for _, own in rows.groupby(unbounded)]).sort_index()
    rows["verdict"] = [_verdict(row) for row in rows.itertuples()]
    return rows


def _paired(rows: pd.DataFrame) -> Paired:
    return paired_of(rows[SUMS].to_numpy().T, rows["top"].to_numpy(float))


def _tested(rows: pd.DataFrame) -> pd.DataFrame:
    paired = _paired(rows)
    p = np.minimum(np.fmax(paired.p(), rows["worst_p"]) * rows["looks"], 1)
    low, high = paired.interval(ALPHA / rows["looks"].to_numpy())
    low, high = np.fmin(low, rows["worst_low"]), np.fmax(high, rows["worst_high"])
    return rows.assign(
        task=rows.get("task"),
        difference=paired.difference,
        p=p,
        # The tests are the more cautious by a hair, and the interval must not claim more.
        low=np.where(p > ALPHA, np.minimum(low, 0), low),
        high=np.where(p > ALPHA, np.maximum(high, 0), high),
        test=np.where(paired.exact, "mcnemar_exact", "paired_t"),
    )


def _with_power(rows: pd.DataFrame) -> pd.DataFrame:
    paired, alpha = _paired(rows), strictest_level((rows["family_size"] * rows["looks"]).to_numpy())
    gap = paired.detectable_gap(alpha)
    smaller = np.fmin(gap, paired.top) / 2
    sequences = np.ceil(paired.sequences_needed(smaller, alpha))
    episodes = np.ceil(sequences * paired.scores / (2 * paired.n))
    return rows.assign(detectable_gap=gap, smaller_gap=smaller, episodes_needed=episodes)


def _verdict(row: Any) -> str:
    if row.p_adjusted <= ALPHA:
        better, worse = (row.a, row.b) if row.difference > 0 else (row.b, row.a)
        words = f"{better} is better than {worse}"
    else:
        reach = (
            ("too few sequences to detect any gap" if row.unequal or row.top > 0 else "all equal")
            if np.isnan(row.detectable_gap)
            else f"the smallest detectable gap is {row.detectable_gap:.3g}"
        )
        words = f"{UNDECIDED}: {reach}"
        if not np.isnan(row.smaller_gap):
            words += (
                f"; a gap of {row.smaller_gap:.3g} "
                f"would need {row.episodes_needed:,.0f} episodes each"
            )
    return f"{words} (errors left out: {row.errors:,.0f})" if row.errors else words
