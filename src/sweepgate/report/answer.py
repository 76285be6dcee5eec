"""Which checkpoint is best in each suite, and how sure that is, in a sentence."""

from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sweepgate.base.words import listed
from sweepgate.rollout.variants import NOMINAL

Row = dict[str, Any]

MAIN_METRICS = ("average_length", "success_rate", "return")  # the first that a suite has
PAIR_COLUMNS = ["a", "b", "suite", "task", "variant", "metric", "verdict"]  # all that are read


def answers(
    summary: pa.Table, comparisons: pa.Table | None, compared: Collection[str]
) -> Iterator[str]:
    """`compared` are the checkpoints that no gate blocks, and that were scored alike."""
    whole = (pc.field("variant") == NOMINAL) & pc.field("task").is_null()
    rows = [r for r in summary.filter(whole).to_pylist() if r["checkpoint"] in compared]
    pairs = comparisons.filter(whole).to_pylist() if comparisons else []
    for suite in dict.fromkeys(row["suite"] for row in rows):
        for metric in MAIN_METRICS:
            own = [r for r in rows if (r["suite"], r["metric"]) == (suite, metric)]
            if own := [row for row in own if row["value"] is not None]:
                tests = [p for p in pairs if (p["suite"], p["metric"]) == (suite, metric)]
                yield f"{suite}: {_answer(sorted(own, key=lambda row: -row['value']), tests)}."
                break


def _answer(rows: list[Row], pairs: list[Row]) -> str:
    best, *others = (row["checkpoint"] for row in rows)
    if not others:
        return f"{best} has {_figure(rows[0])}"
    beaten = {
        pair["b"] if pair["a"] == best else pair["a"]
        for pair in pairs
        if pair["verdict"].startswith(f"{best} is better")
    }
    if not (close := [name for name in others if name not in beaten]):
        rest = others[0] if len(others) == 1 else "each of the others"
        return f"{best} is best, with {_figure(rows[0])}; its lead over {rest} is significant"
    return f"{best} scores highest, with {_figure(rows[0])}, but {listed(close)} may be as good"


def _figure(row: Row) -> str:
    words, form = {
        "success_rate": ("a success rate", ".0%"),
        "average_length": ("an average length", ".2f"),
        "return": ("a mean return", ".4g"),
    }[row["metric"]]
    ends = (
        "" if row["low"] is None else f"95% interval {row['low']:{form}} to {row['high']:{form}}, "
    )
    return f"{words} of {row['value']:{form}} ({ends}n = {row['n']})"
