"""`diagnoses.parquet`: why a checkpoint fails, in words.

A flaw is named only if its whole 95% interval lies beyond the threshold.
"""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweepgate.analysis import behaviour, robustness
from sweepgate.analysis.intervals import ALPHA, mean_intervals
from sweepgate.base.tables import DIAGNOSES
from sweepgate.rollout.variants import CAMERA, INSTRUCTION, LIGHTING, NOMINAL, curve_of

Diagnosis = dict[str, Any]  # a row of the table

COMMON = 0.15  # of rollouts: more than a sound policy, which solves 90%, fails in all
MIN_CASES = 4  # with fewer, one unlucky start of a rare task would be a diagnosis
DROP = 0.05  # of success: a smaller fall is not worth a change to the model
# Below this, an action differs from the last by half its range on average. The teachers average
# 0.75 to 0.9.
JITTERY = 0.6

ADVICE = {
    CAMERA: "it depends on where the camera stands; train with other viewpoints",
    LIGHTING: "it depends on the light; train with other brightness and colour",
}


def diagnose(rollouts: pa.Table, summary: pa.Table) -> pa.Table:
    """From the scored rollouts and their summary, for the diagnostics that these hold."""
    figures = summary.to_pandas()
    found = [*_failures(rollouts, figures), *_jitter(figures)]
    if (frame := robustness.varied(rollouts)) is not None:
        found += [*_perception(frame), *_understanding(frame, figures)]
    order = rollouts["checkpoint"].unique().to_pylist()
    return pa.Table.from_pylist(
        sorted(found, key=lambda d: order.index(d["checkpoint"])), DIAGNOSES
    )


def _failures(rollouts: pa.Table, figures: pd.DataFrame) -> Iterator[Diagnosis]:
    stops = _common(figures[figures["metric"].str.startswith(behaviour.STOPPED)])
    if stops.empty:
        return
    nominal, frame = behaviour.judged(rollouts)
    # The object moved, and yet not one stage was reached.
    reached = nominal["reached"].combine_chunks()
    begun = pc.list_parent_indices(reached).filter(pc.list_flatten(reached)).to_numpy()
    stray = (frame["coarse"] == 1) & frame["stopped_at"].notna() & ~frame.index.isin(begun)
    strays = _common(mean_intervals(frame.assign(score=stray.astype(float)), behaviour.TASK))
    coarse_only = {_task(row): row for row in strays.itertuples()}
    tasks = figures.groupby(behaviour.TASK)
    for row in stops.itertuples():
        own = tasks.get_group(_task(row))
        rates = dict(zip(own["metric"], own["value"], strict=True))
        stage = str(row.metric).removeprefix(behaviour.STOPPED)
        stages = {
            name.removeprefix(behaviour.STAGE): rate
            for name, rate in rates.items()
            if name.startswith(behaviour.STAGE)
        }
        fine, coarse = rates["success_rate"], rates.get(behaviour.COARSE)
        evidence = {"stage": stage, "stages": stages, "fine": fine, "coarse": coarse}
        if stage == next(iter(stages)) and (moved := coarse_only.get(_task(row))):
            message = (
                f"It moves the object in {coarse:.0%} of rollouts and succeeds in {fine:.0%}. In "
                f"{_share(moved)} it moves it without achieving '{stage}': it takes the wrong "
                "part, or moves it the wrong way."
            )
            yield _row(moved, "behaviour", "coarse_only", message, COMMON, evidence)
        else:
            path = ", ".join(f"{name} {rate:.0%}" for name, rate in stages.items())
            message = f"It stops at '{stage}' in {_share(row)} of rollouts. Stages reached: {path}."
            yield _row(row, "behaviour", "stage", message, COMMON, evidence)


def _jitter(figures: pd.DataFrame) -> Iterator[Diagnosis]:
    rows = figures[(figures["metric"] == behaviour.SMOOTHNESS) & figures["task"].isna()]
    row: Any
    for row in rows[rows["high"] < JITTERY].itertuples():
        message = (
            f"It jitters: its smoothness is {row.value:.2f} ({row.low:.2f} to {row.high:.2f}). "
            "Look at its sampling noise, and at the seams between its chunks."
        )
        yield _row(row, "behaviour", "jitter", message, JITTERY, {})


def _perception(frame: pd.DataFrame) -> Iterator[Diagnosis]:
    scores = robustness.start_scores(frame)
    means = scores.groupby(level=robustness.SUITE, observed=True).mean()
    for kind, advice in ADVICE.items():
        curve = curve_of(kind)
        for row in _falls(scores, curve[-1]):
            points = means.loc[(row.checkpoint, row.suite), curve].dropna().to_dict()
            path = ", ".join(f"{point:.0%}" for point in points.values())
            message = (
                f"From nominal to {curve[-1]} it solves {path}, a fall of {_points(row)}: {advice}."
            )
            yield _row(row, "perception", kind, message, DROP, {"curve": points, "p": row.p})


def _understanding(frame: pd.DataFrame, figures: pd.DataFrame) -> Iterator[Diagnosis]:
    olds = figures[(figures["metric"] == robustness.OLD_TASK) & figures["task"].isna()]
    rates = olds.dropna(subset="value").set_index(robustness.SUITE)["value"].to_dict()
    stubborn = {(row.checkpoint, row.suite): row for row in _common(olds).itertuples()}
    for row in _falls(robustness.first_scores(frame), INSTRUCTION):
        key = row.checkpoint, row.suite
        message = (
            f"With one attribute of the instruction changed it solves {row.after:.0%} instead of "
            f"{row.before:.0%}, a fall of {_points(row)}. "
        )
        if old := stubborn.get(key):
            message += (
                f"In {_share(old)} it does the old task: it follows the scene, not the words."
            )
        else:
            message += "It is not shown to do the old task instead; the new one may be beyond it."
        evidence = {
            "before": row.before,
            "after": row.after,
            "old_task": rates.get(key),
            "p": row.p,
        }
        yield _row(row, "understanding", INSTRUCTION, message, DROP, evidence)


def _common(figures: pd.DataFrame) -> pd.DataFrame:
    cases = (figures["value"] * figures["n"]).round()
    return figures[(figures["low"] > COMMON) & (cases >= MIN_CASES)]


def _falls(scores: pd.DataFrame, variant: str) -> list[Any]:
    if variant not in scores or scores[[NOMINAL, variant]].dropna().empty:
        return []
    drops = robustness.drops(scores, variant)
    return list(drops[(drops["low"] > DROP) & (drops["p"] <= ALPHA)].itertuples())


def _task(row: Any) -> tuple[str, ...]:
    return tuple(getattr(row, key) for key in behaviour.TASK)


def _share(row: Any) -> str:
    return f"{row.value:.0%} ({row.low:.0%} to {row.high:.0%})"


def _points(row: Any) -> str:
    return f"{100 * row.value:.0f} points ({100 * row.low:.0f} to {100 * row.high:.0f})"


def _row(
    figure: Any, aspect: str, name: str, message: str, threshold: float, evidence: dict[str, Any]
) -> Diagnosis:
    task = getattr(figure, "task", None)
    kept = ("checkpoint", "suite", "value", "low", "high", "n")
    return {key: getattr(figure, key) for key in kept} | {
        "task": None if pd.isna(task) else task,
        "aspect": aspect,
        "diagnosis": name,
        "message": message,
        "threshold": threshold,
        "evidence": json.dumps(evidence),
    }
