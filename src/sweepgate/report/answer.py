"""Which checkpoint is best, and how sure that is, in a sentence for each row of `best.parquet`."""

from functools import reduce
from operator import and_
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sweepgate.analysis.best import HELD_OUT, MIXED, PROVISIONAL
from sweepgate.base.words import listed
from sweepgate.rollout.variants import NOMINAL

METRICS = {
    "success_rate": ("a success rate", ".0%"),
    "average_length": ("an average length", ".2f"),
    "return": ("a mean return", ".4g"),
    MIXED: ("a mean score", ".2f"),
}
CORRECTED = (
    "That allows for the luck of being picked, and the table below does not. If these episodes "
    "chose your checkpoint, publish that figure, from the line for those that you chose among."
)
ROUNDING = 0.005


def is_corrected(row: dict[str, Any], summary: pa.Table) -> bool:
    """Whether its interval is another than the summary's."""
    same = [pc.field(key) == row[key] for key in ("checkpoint", "suite", "metric") if row[key]]
    whole = pc.field("task").is_null() & (pc.field("variant") == NOMINAL)
    plain = summary.filter(reduce(and_, same, whole)).to_pylist()
    known = row["suite"] and row["low"] is not None and plain and plain[0]["low"] is not None
    return bool(known and abs(plain[0]["low"] - row["low"]) > ROUNDING)


def answer(row: dict[str, Any]) -> str:
    about = ", ".join(filter(None, [row["suite"] or "All suites", row["series"]]))
    return f"{about}: {_answer(row)}."


def _answer(row: dict[str, Any]) -> str:
    name, rivals, (words, form) = row["checkpoint"], row["may_be_best"][1:], METRICS[row["metric"]]
    seen = format(row["observed"], form)
    value = seen if row["value"] is None else format(row["value"], form)
    ends = (
        "" if row["low"] is None else f"95% interval {row['low']:{form}} to {row['high']:{form}}, "
    )
    figure = f"{words} of {value} ({ends}n = {row['n']})"
    if row["method"] == HELD_OUT:
        figure += " on the starts that took no part in choosing it"
    elif value != seen and row["value"] > row["observed"]:
        figure += f" on the starts that took no part in picking it (it scored {seen} on all)"
    elif value != seen:
        figure += f", corrected for being picked from {row['candidates']} (it scored {seen})"
    doubt = f"{listed(rivals)} may be as good"
    if row["candidates"] > 2:
        doubt += f", allowing for {row['candidates']} checkpoints being compared"
    if row["method"] == PROVISIONAL:
        return f"{name} leads so far, with {figure}" + f"; {doubt}" * bool(rivals)
    if row["candidates"] == 1:
        return f"{name} has {figure}"
    if not rivals:
        return f"{name} is best, with {figure}; its lead over each of the others is significant"
    verb = "is the choice" if row["method"] == HELD_OUT else "has the top score"
    return f"{name} {verb}, with {figure}, but {doubt}"
