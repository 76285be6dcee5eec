"""What each rollout or episode scores on each metric. Summary and comparisons both read these."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweepgate.rollout.variants import INSTRUCTION, NOMINAL

GROUP = ["checkpoint", "suite", "variant"]
COLUMNS = [*GROUP, "seed", "sequence", "subtask", "subtasks", "task", "outcome", "uncertain"]
RETURN = "return"

TRACE_COLUMNS = [*GROUP, "seed", "sequence", "subtask", "outcome", "trace_digest"]
REPEATED_SEEDS = pa.schema(
    {
        "checkpoint": pa.string(),
        "suite": pa.string(),
        "variant": pa.string(),
        "seed": pa.int64(),
        "same_as": pa.int64(),
    }
)


@dataclass(frozen=True)
class Scores:
    """One metric's observations.

    `rows` has the columns `by`, `sequence`, `score` (NaN after an error), `uncertain` (an error
    may have hidden another score), and `worst` and `best`: the score had the error been a failure,
    or had all gone well from there on.
    """

    metric: str
    rows: pd.DataFrame
    per_task: bool = False
    top: int | None = 1  # the highest score possible; None for a return, which has no bounds

    @property
    def by(self) -> list[str]:
        return [*GROUP, "task"] if self.per_task else GROUP

    @property
    def ends(self) -> tuple[float, float]:
        """What an uncertain score may have been. For a return, the extremes that were seen."""
        score = self.rows["score"]
        return (0, self.top) if self.top else (score.min(), score.max())

    def by_start(self) -> pd.DataFrame:
        """Checkpoints × sequences: the mean of the nominal scores, over the seeds."""
        rows = self.rows[self.rows["variant"] == NOMINAL]
        means = rows.groupby(["checkpoint", "sequence"], observed=True)["score"].mean().unstack()
        return means.set_axis(means.index.astype(str))


def to_frame(rollouts: pa.Table, columns: list[str]) -> pd.DataFrame:
    """These columns, with names as categories in the order of their first appearance."""
    frame = rollouts.select(columns).to_pandas(strings_to_categorical=True, use_threads=False)
    if "uncertain" in columns:  # null in format 1
        frame["uncertain"] = rollouts["uncertain"].fill_null(False).to_numpy()
    return frame


def to_table(frame: pd.DataFrame, schema: pa.Schema) -> pa.Table:
    """The schema's columns of `frame`; NaN becomes null."""
    columns = [pa.array(frame[field.name], from_pandas=True).cast(field.type) for field in schema]
    return pa.table(columns, schema=schema)


def scored_frame(rollouts: pa.Table) -> pd.DataFrame:
    """What `all_scores` reads."""
    return to_frame(rollouts, [*COLUMNS, *[RETURN] * (RETURN in rollouts.column_names)])


def repeated_seeds(rollouts: pa.Table) -> pa.Table:
    """The seeds whose every trace in a suite and variant equals that of a lower seed, `same_as`."""
    traced = rollouts.select(TRACE_COLUMNS)
    first = pc.min(rollouts["sequence"])
    opening = traced.filter((pc.field("sequence") == first) & (pc.field("subtask") == 0))
    groups = len(traced.select(GROUP).group_by(GROUP).aggregate([]))
    distinct = len(opening.group_by([*GROUP, "trace_digest"]).aggregate([])) == len(opening)
    # Most often the first sequence shows that none is, and the other traces need not be read.
    if distinct and len(opening.group_by(GROUP).aggregate([])) == groups:
        return REPEATED_SEEDS.empty_table()
    return _repeated(traced)


def _repeated(rollouts: pa.Table) -> pa.Table:
    frame = to_frame(rollouts, TRACE_COLUMNS)
    unrecorded = frame["trace_digest"].isna() & (frame["outcome"] != "error")
    traces = frame[["sequence", "subtask", "outcome", "trace_digest"]].assign(
        unlike_any_other=frame["seed"].where(unrecorded, -1)
    )
    frame["traces"] = pd.util.hash_pandas_object(traces, index=False)
    seeds = frame.groupby([*GROUP, "seed"], observed=True)["traces"].sum().reset_index()
    seeds["same_as"] = seeds.groupby([*GROUP, "traces"], observed=True)["seed"].transform("min")
    return to_table(seeds[seeds["seed"] != seeds["same_as"]], REPEATED_SEEDS)


def without_seeds(rollouts: pa.Table, seeds: pa.Table) -> pa.Table:
    """Without those that are listed, as by `repeated_seeds`."""
    keys = [*GROUP, "seed"]
    listed = pd.MultiIndex.from_frame(seeds.select(keys).to_pandas())
    return rollouts.filter(~pd.MultiIndex.from_frame(to_frame(rollouts, keys)).isin(listed))


def without_copies(rollouts: pa.Table) -> pa.Table:
    """One seed where all gave the same traces. That changes no rate, and allows an exact test."""
    repeats = repeated_seeds(rollouts)
    if not len(repeats):
        return rollouts
    seeds = to_frame(rollouts, [*GROUP, "seed"]).groupby(GROUP, observed=True)["seed"].nunique()
    frame = repeats.to_pandas()
    copies = frame.groupby(GROUP)["seed"].transform("size").to_numpy()
    totals = seeds.reindex(pd.MultiIndex.from_frame(frame[GROUP])).to_numpy()
    return without_seeds(rollouts, repeats.filter(copies == totals - 1))


def by_suite(frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
    if frame["suite"].nunique() == 1:  # a copy of millions of rows is spared
        yield frame
    else:
        yield from (suite for _, suite in frame.groupby("suite", observed=True))


def all_scores(frame: pd.DataFrame) -> Iterator[Scores]:
    """Every metric of these rollouts, suite by suite. A suite's headline figure comes first."""
    frame = frame.assign(won=frame["outcome"] == "success", error=frame["outcome"] == "error")
    for suite in by_suite(frame):
        rewarded = RETURN in suite and suite[RETURN].notna().any()
        # Where some episodes have a verdict, one without has not succeeded.
        if suite["outcome"].isin(["success", "failure"]).any() or not (
            rewarded or (suite["outcome"] == "completed").any()
        ):
            yield from _successes(suite)
        if rewarded:
            yield from _returns(suite)


def _successes(suite: pd.DataFrame) -> Iterator[Scores]:
    if suite["subtasks"].max() > 1:
        yield from _chain_scores(suite)
    rows = _rows(suite, suite["won"], suite["won"] | suite["error"]).assign(task=suite["task"])
    yield Scores("success_rate", rows)
    yield Scores("success_rate", rows, per_task=True)


def _returns(suite: pd.DataFrame) -> Iterator[Scores]:
    score, unsure = suite[RETURN].astype(float), suite["uncertain"] | suite["error"]
    rows = suite[[*GROUP, "sequence", "uncertain", "task"]].assign(
        score=score, worst=score.mask(unsure, score.min()), best=score.mask(unsure, score.max())
    )
    yield Scores(RETURN, rows, top=None)
    if suite["task"].nunique() > 1:
        yield Scores(RETURN, rows, per_task=True, top=None)


def _chain_scores(suite: pd.DataFrame) -> Iterator[Scores]:
    # A chain that an error cut short is left out whole, so that the `chain_k` add up to the length.
    episodes = (
        suite.groupby([*GROUP, "seed", "sequence"], observed=True)
        .agg(length=("won", "sum"), **{c: (c, "max") for c in ("error", "uncertain", "subtasks")})
        .reset_index()
    )
    episodes["best"] = episodes["subtasks"].where(episodes["error"], episodes["length"])
    longest = int(episodes["subtasks"].max())
    whole = episodes[episodes["variant"] != INSTRUCTION]  # that is a first subtask alone
    lengths = _rows(whole, whole["length"], whole["best"], longest)
    yield Scores("average_length", lengths, top=longest)
    for k in range(1, longest + 1):
        chains = episodes[episodes["subtasks"] >= k]
        yield Scores(f"chain_{k}", _rows(chains, chains["length"] >= k, chains["best"] >= k))


def _rows(frame: pd.DataFrame, worst: pd.Series, best: pd.Series, top: int = 1) -> pd.DataFrame:
    replayed = frame["uncertain"] & ~frame["error"]  # its first attempt may have gone either way
    return frame[[*GROUP, "sequence", "uncertain"]].assign(
        score=np.where(frame["error"], np.nan, worst),
        worst=np.where(replayed, 0.0, worst),
        best=np.where(replayed, float(top), best),
    )
