"""Where checkpoints fail: the heat map of tasks, the funnels of stages, and the diagnostics."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

import pyarrow.compute as pc
from matplotlib.colors import LinearSegmentedColormap, to_hex

from sweepgate.analysis.behaviour import COARSE, STAGE, STOPPED
from sweepgate.analysis.robustness import AUSC, OLD_TASK, ORIGINAL
from sweepgate.report.page.ranking import Ranking
from sweepgate.report.page.sources import Row, Sources, grouped
from sweepgate.rollout.variants import CAMERA, INSTRUCTION, LIGHTING, NOMINAL

SHADES = LinearSegmentedColormap.from_list("rate", ["#f6f8fb", "#8fbcdb", "#0b4a7d"])
LIGHT_TEXT_FROM = 0.7  # the rate at which white reads better on its shade
ROOMY_COLUMNS = 6
ROBUSTNESS = {  # (metric, variant): heading
    (COARSE, NOMINAL): "coarse success",
    (AUSC, CAMERA): "camera, area under the curve",
    (AUSC, LIGHTING): "lighting, area under the curve",
    (ORIGINAL, INSTRUCTION): "original instruction",
    ("success_rate", INSTRUCTION): "new instruction, same starts",
    (OLD_TASK, INSTRUCTION): "did the old task instead",
}


@dataclass(frozen=True)
class HeatMap:
    checkpoints: list[str]
    dense: bool  # narrow columns, the highest mean first
    suites: dict[str, dict[str, dict[str, Row]]]  # by suite, task (hardest first) and checkpoint
    scale: list[str]  # the shades from 0 to 100%

    @property
    def rows(self) -> int:
        return sum(map(len, self.suites.values()))


@dataclass(frozen=True)
class Funnel:
    suite: str
    task: str
    checkpoints: list[str]
    stages: list[str]
    figures: dict[tuple[str, str], Row]  # by checkpoint and metric


def heat_map(sources: Sources) -> HeatMap | None:
    known = [row for row in sources.task_rates if row["value"] is not None]
    if not known:
        return None
    shades = [to_hex(SHADES(percent / 100)) for percent in range(101)]
    suites: dict[str, dict[str, dict[str, Row]]] = {row["suite"]: {} for row in known}
    tasks = grouped(known, "suite", "task")
    for suite, task in sorted(tasks, key=lambda key: mean(row["value"] for row in tasks[key])):
        suites[suite][task] = {
            row["checkpoint"]: row
            | {"shade": shades[round(100 * row["value"])], "dark": row["value"] >= LIGHT_TEXT_FROM}
            for row in tasks[suite, task]
        }
    scored = [name for name, each in sources.manifest["checkpoints"].items() if each["scored"]]
    dense = len(scored) > ROOMY_COLUMNS
    if dense:  # the last columns may lie beyond the window
        rates = grouped(known, "checkpoint")
        means = {name: mean(row["value"] for row in rows) for (name,), rows in rates.items()}
        scored.sort(key=lambda name: -means.get(name, -1))
    return HeatMap(scored, dense, suites, shades[::10])


def funnels(sources: Sources, rankings: Sequence[Ranking]) -> list[Funnel]:
    """For each suite's leading checkpoints; first the tasks that they fail most."""
    metric = pc.field("metric")
    wanted = pc.starts_with(metric, STAGE) | pc.starts_with(metric, STOPPED)
    leading = {
        ranking.suite: [p.checkpoint for p in ranking.places if p.checkpoint in ranking.colours]
        for ranking in rankings
    }
    wanted &= pc.field("checkpoint").isin([name for names in leading.values() for name in names])
    rates = [row for row in sources.task_rates if row["checkpoint"] in leading[row["suite"]]]
    by_task = grouped(rates, "suite", "task")
    found = []
    for key, rows in grouped(sources.by_task(wanted) if rates else [], "suite", "task").items():
        metrics = dict.fromkeys(row["metric"] for row in rows)
        stages = [name.removeprefix(STAGE) for name in metrics if name.startswith(STAGE)]
        known = [row for row in rows + by_task.get(key, []) if row["value"] is not None]
        figures = {(row["checkpoint"], row["metric"]): row for row in known}
        if names := [name for name in leading[key[0]] if (name, "success_rate") in figures]:
            found.append(Funnel(key[0], key[1], names, stages, figures))
    return sorted(
        found, key=lambda f: mean(f.figures[n, "success_rate"]["value"] for n in f.checkpoints)
    )


def diagnoses(sources: Sources, rankings: Sequence[Ranking]) -> list[Row]:
    """By the checkpoint's rank, and then the flaw that lies furthest beyond its threshold."""
    places = {(r.suite, p.checkpoint): n for r in rankings for n, p in enumerate(r.places)}
    return sorted(
        sources.rows("diagnoses"),
        key=lambda d: (places[d["suite"], d["checkpoint"]], -abs(d["value"] - d["threshold"])),
    )


def robustness(
    sources: Sources, rankings: Sequence[Ranking]
) -> dict[str, dict[str, dict[str, Row | None]]]:
    """By suite, checkpoint and heading: the diagnostics' figures that the campaign has."""
    suites = {}
    for ranking in rankings:
        names, suite = [place.checkpoint for place in ranking.places], ranking.suite
        keys = [key for key in ROBUSTNESS if any(sources.figure(n, suite, *key) for n in names)]
        if keys:
            suites[suite] = {
                name: {ROBUSTNESS[key]: sources.figure(name, suite, *key) for key in keys}
                for name in names
            }
    return suites
