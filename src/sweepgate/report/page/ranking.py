"""Which checkpoint is best in each suite, and whether the gaps are noise."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow.compute as pc

from sweepgate.analysis.candidates import ALL_PAIRS_UP_TO, Candidates
from sweepgate.analysis.comparisons import HEADLINE
from sweepgate.analysis.intervals import ALPHA
from sweepgate.analysis.scores import RETURN
from sweepgate.analysis.summary import ERRORS, ERRORS_FAILED, ERRORS_SUCCEEDED
from sweepgate.report.page.plots import COLOURS
from sweepgate.report.page.sources import Row, Sources, grouped
from sweepgate.rollout.variants import NOMINAL

WEAKEST_TASKS = 3


@dataclass(frozen=True)
class Place:
    checkpoint: str
    rank: int | None  # shared by equal scores; None if it is not compared or has no score
    blocked: bool  # by a gate that looks at the finished sweep
    notes: list[str]  # those that not every checkpoint has
    figure: Row
    errors: int
    bounds: tuple[float, float] | None  # had every error failed, or succeeded
    against_leader: Row | None
    total_reward: Row | None  # its return, where that is not the figure


@dataclass(frozen=True)
class Ranking:
    suite: str
    metric: str
    top: int  # the highest score possible; 0 for a return, which has none
    notes: list[str]  # those that every checkpoint has
    places: list[Place]
    pairs: list[Row]  # comparisons, with `a` the higher in rank, and `decided`
    all_pairs: bool
    best: Row | None  # of `best.parquet`
    weakest: list[Row]  # the leader's tasks with the most failures
    colours: dict[str, str]  # of the leading checkpoints, which the plots name

    @property
    def axis(self) -> tuple[float, float]:
        """The ends of the scale on which the intervals are drawn."""
        if self.top:
            return 0, self.top
        ends = [p.figure[end] for p in self.places for end in ("low", "value", "high")]
        known = [end for end in ends if end is not None] or [0]
        return min(known), max(known) + (min(known) == max(known))

    @property
    def leader(self) -> Place | None:
        return self.places[0] if self.best else None

    @property
    def rivals(self) -> list[Place]:
        """The ranked checkpoints that were compared with the leader."""
        return [place for place in self.places if place.rank and place.against_leader]


def rankings(sources: Sources) -> list[Ranking]:
    wanted = (pc.field("family") == HEADLINE) & (pc.field("variant") == NOMINAL)
    comparisons = grouped(sources.rows("comparisons", wanted), "suite")
    nominal = grouped((row for row in sources.overall if row["variant"] == NOMINAL), "suite")
    return [
        _ranking(sources, rows, comparisons.get(key, []))
        for key, rows in nominal.items()
        if any(row["metric"] in ("success_rate", RETURN) for row in rows)
    ]


def _ranking(sources: Sources, rows: list[Row], comparisons: list[Row]) -> Ranking:
    suite, metrics = rows[0]["suite"], {row["metric"] for row in rows}
    top = sum(metric.removeprefix("chain_").isdigit() for metric in metrics) or 1
    metric = "average_length" if top > 1 else "success_rate"
    if metric not in metrics:
        metric, top = RETURN, 0
    figures = {row["checkpoint"]: row for row in rows if row["metric"] == metric}
    entries = sources.manifest["checkpoints"]
    notes = {name: entries[name]["notes"].get(suite, []) for name in figures}
    shared = [
        note for note in next(iter(notes.values())) if all(note in own for own in notes.values())
    ]
    values = {name: row["value"] for name, row in figures.items() if row["value"] is not None}
    may_win = Candidates.of(sources.manifest).may_win
    ranked = {n: (may_win(n), round(v, 9)) for n, v in values.items() if entries[n]["compared"]}
    best = next((r for r in sources.best if (r["series"], r["suite"]) == (None, suite)), None)
    order = sorted(
        figures,
        key=lambda name: (
            bool(best and name == best["checkpoint"]),
            name in ranked,
            ranked.get(name, (False, values.get(name, -math.inf))),
        ),
        reverse=True,
    )
    pairs = {(row["a"], row["b"]): row for row in _both_ways(comparisons)}

    def place(name: str) -> Place:
        errors, worst, best = (
            sources.figure(name, suite, each)
            for each in (ERRORS, metric + ERRORS_FAILED, metric + ERRORS_SUCCEEDED)
        )
        return Place(
            name,
            1 + sum(v > ranked[name] for v in ranked.values()) if name in ranked else None,
            entries[name]["blocked"],
            [note for note in notes[name] if note not in shared],
            figures[name],
            int(errors["value"]) if errors else 0,
            (worst["value"], best["value"]) if worst and best else None,
            pairs.get((order[0], name)),
            sources.figure(name, suite, RETURN) if top else None,
        )

    all_pairs, places = len(order) <= ALL_PAIRS_UP_TO, {name: n for n, name in enumerate(order)}
    listed = sorted(
        (p for p in pairs if places[p[0]] < places[p[1]]), key=lambda p: [*map(places.get, p)]
    )
    failing = [
        row
        for row in sources.task_rates
        if (row["checkpoint"], row["suite"]) == (order[0], suite) and row["value"] not in (None, 1)
    ]
    # While the colours last, a checkpoint has the same one in every suite.
    leading = order if len(order) > len(COLOURS) else list(figures)
    return Ranking(
        suite,
        metric,
        top,
        shared,
        [place(name) for name in order],
        [pairs[pair] for pair in listed],
        all_pairs,
        best,
        sorted(failing, key=lambda row: row["value"])[:WEAKEST_TASKS],
        dict(zip(leading, COLOURS, strict=False)),
    )


def _both_ways(comparisons: list[Row]) -> Iterator[Row]:
    for row in comparisons:
        row = row | {"decided": row["p_adjusted"] <= ALPHA}
        yield row
        ends = {"difference": -row["difference"], "low": -row["high"], "high": -row["low"]}
        yield row | {"a": row["b"], "b": row["a"]} | ends
