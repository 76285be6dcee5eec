"""A suite's score against the training step, the chain's length, and a perturbation's level."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, repeat

from sweepgate.campaign.steps import training_step
from sweepgate.report.page.plots import COLOURS, Curve, Plot, curve_plot
from sweepgate.report.page.ranking import Ranking
from sweepgate.report.page.sources import Row, Sources, grouped
from sweepgate.rollout.variants import NOMINAL, PERTURBED, curve_of

MAX_PLOTS = 8  # of one section
LOG_FROM = 100  # the ratio of the last step to the first, from which the early ones would crowd


@dataclass(frozen=True)
class Panel:
    plots: list[Plot]
    left_out: int


def training(sources: Sources, rankings: Sequence[Ranking]) -> Panel:
    settings = sources.manifest["campaign"]["checkpoints"]
    steps = {name: training_step(name, each["step"]) for name, each in settings.items()}
    plots = []
    for ranking in rankings:
        points = [
            place.figure | {"run": known[0], "step": known[1]}
            for place in ranking.places
            if place.rank and (known := steps[place.checkpoint])
        ]
        runs = grouped(points, "run")
        if len(runs) == len(points):  # the names share no pattern, so only declared steps count
            declared = [p for p in points if settings[p["checkpoint"]]["step"] is not None]
            runs = {("*",): declared}
        curves = []
        for ((run,), own), colour in zip(runs.items(), chain(COLOURS, repeat(None)), strict=False):
            own.sort(key=lambda point: point["step"])
            label = run if len(own) != 1 else own[0]["checkpoint"]
            curves.append(Curve(label, [point["step"] for point in own], own, colour))
        if any(len(set(curve.x)) > 1 for curve in curves):
            every = [step for curve in curves for step in curve.x]
            log = 0 < LOG_FROM * min(every) <= max(every)
            labels = "training step", ranking.metric.replace("_", " ")
            plots.append(partial(curve_plot, ranking.suite, curves, labels, ranking.top, log=log))
    return _panel(plots)


def chains(sources: Sources, rankings: Sequence[Ranking]) -> Panel:
    plots = []
    for ranking in rankings:
        ticks = {k: str(k) for k in range(1, ranking.top + 1)}
        if curves := _curves(sources, ranking, {k: (f"chain_{k}", NOMINAL) for k in ticks}):
            labels = "subtasks solved in a row, at least", "share of chains"
            plots.append(partial(curve_plot, ranking.suite, curves, labels, 1, ticks))
    return _panel(plots)


def perturbations(sources: Sources, rankings: Sequence[Ranking]) -> Panel:
    plots = []
    for ranking in rankings:
        for kind in PERTURBED:
            along = {level: (ranking.metric, each) for level, each in enumerate(curve_of(kind))}
            if curves := _curves(sources, ranking, along):
                ticks = {level: str(level or NOMINAL) for level in along}
                title = f"{ranking.suite}: {kind}"
                labels = f"{kind} level", ranking.metric.replace("_", " ")
                plots.append(partial(curve_plot, title, curves, labels, ranking.top, ticks))
    return _panel(plots)


def _curves(sources: Sources, ranking: Ranking, along: dict[int, tuple[str, str]]) -> list[Curve]:
    """One for each checkpoint with two points or more. `along` has each x's metric and variant."""
    curves = []
    for name in (place.checkpoint for place in ranking.places):
        points: dict[int, Row] = {
            x: figure
            for x, key in along.items()
            if (figure := sources.figure(name, ranking.suite, *key))
        }
        if len(points) > 1:
            curves.append(Curve(name, [*points], [*points.values()], ranking.colours.get(name)))
    return curves


def _panel(plots: Sequence[Callable[[], Plot]]) -> Panel:
    return Panel([draw() for draw in plots[:MAX_PLOTS]], len(plots[MAX_PLOTS:]))
