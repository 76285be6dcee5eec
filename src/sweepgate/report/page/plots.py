"""Plots, as SVG images. Titles and legends are left to the page, where long names can wrap."""

import base64
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle
from textwrap import wrap
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, NullLocator, PercentFormatter

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9")
FAINT = "#c9ced6"
WIDTH, HEIGHT = 4.6, 2.7  # inches: at a phone's width the labels are still legible
MAX_CATEGORIES = 12
MAX_LABEL = 34  # characters
TICK_ROOM = 0.15  # of the axis: steps that lie so far apart are its ticks
MAX_MARKERS = 15  # points of a line, beyond which a band replaces the error bars

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a user's `$` is a dollar sign
    "svg.fonttype": "none",
    "svg.hashsalt": "sweepgate",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": FAINT,
    "axes.labelcolor": "#59626e",
    "axes.axisbelow": True,
    "grid.color": "#eceef1",
    **{f"{axis}tick.color": FAINT for axis in "xy"},
    **{f"{axis}tick.labelcolor": "#3b434d" for axis in "xy"},
}


@dataclass(frozen=True)
class Plot:
    title: str
    source: str  # a data URI
    legend: Mapping[str, str]  # label: colour


@dataclass(frozen=True)
class Curve:
    """Figures of the summary along `x`. One without a colour is drawn faint, behind the others."""

    label: str
    x: Sequence[float]
    figures: Sequence[Mapping[str, Any]]
    colour: str | None


def evidence_plot(plot: Mapping[str, Any]) -> Plot:
    """A finding's `evidence["plot"]`."""
    series = {label: np.array(values, float) for label, values in plot["series"].items()}
    for values in series.values():
        values[~np.isfinite(values)] = np.nan
    legend = dict(zip(series, cycle(COLOURS)))
    title = f"{plot['y']}, by {plot['x']}"
    with _axes() as axes:
        if plot["kind"] == "bars":
            shown = _bars(axes, plot["categories"], series)
            axes.set_xlabel(_label(plot["y"], 2 * MAX_LABEL))
            if shown < len(plot["categories"]):
                title += f" ({shown} of {len(plot['categories'])})"
        else:
            # All but the first are dashed, so that lines which coincide both show.
            for number, (label, values) in enumerate(series.items()):
                axes.plot(values, "--" if number else "-", color=legend[label])
            if plot.get("log") and any((values > 0).any() for values in series.values()):
                axes.set_yscale("log")
                axes.yaxis.set_minor_locator(NullLocator())
            axes.yaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            axes.set_xlabel(_label(plot["x"], 2 * MAX_LABEL))
            axes.grid(axis="y")
        return Plot(title, _source(axes), legend if len(legend) > 1 else {})


def curve_plot(
    title: str,
    curves: Sequence[Curve],
    labels: tuple[str, str],
    top: int,
    ticks: Mapping[int, str] | None = None,
    log: bool = False,
) -> Plot:
    """Scores from 0 to `top` with their intervals. Without `ticks`, x is a training step."""
    named = [curve for curve in curves if curve.colour]
    legend = {curve.label: curve.colour or FAINT for curve in named}
    if len(named) < len(curves):
        legend[f"{len(curves) - len(named)} more"] = FAINT
    with _axes() as axes:
        for curve in curves:
            # Side by side at each tick, so that the intervals do not hide each other.
            aside = named.index(curve) - (len(named) - 1) / 2 if ticks and curve.colour else 0
            _curve(axes, curve, 0.035 * aside)
        if ticks:
            axes.set_xticks(list(ticks), list(ticks.values()))
        else:
            axes.set_xscale("log" if log else "linear")
            steps = sorted({step for curve in curves for step in curve.x})
            places = np.log(steps) if log else np.array(steps)
            if np.diff(places).min() >= TICK_ROOM * np.ptp(places):
                axes.set_xticks(steps)
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.xaxis.set_minor_locator(NullLocator())
        if top == 1:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set(xlabel=labels[0], ylabel=labels[1])
        if top:  # a return has no bounds
            axes.set_ylim(-0.03 * top, 1.03 * top)
        axes.grid(axis="y")
        return Plot(title, _source(axes), legend if ticks or len(legend) > 1 else {})


def _curve(axes: Axes, curve: Curve, aside: float) -> None:
    x, colour = np.add(curve.x, aside), curve.colour
    value, low, high = np.array([[f["value"], f["low"], f["high"]] for f in curve.figures], float).T
    if colour is None:
        axes.plot(x, value, ".-", color=FAINT, linewidth=0.8, markersize=2, zorder=1)
    elif len(x) > MAX_MARKERS:
        axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.plot(x, value, ".-", color=colour, linewidth=1.5, markersize=4)
    else:
        axes.vlines(x, low, high, color=colour, linewidth=1.2, alpha=0.5)
        axes.plot(x, value, "o-", color=colour, linewidth=1.5, markersize=4)


def _bars(axes: Axes, categories: Sequence[object], series: Mapping[str, Any]) -> int:
    """Of too many categories, draw those in which the series differ most; return how many."""
    values = np.array(list(series.values()))
    spread = np.ptp(np.nan_to_num(values), axis=0)
    kept = np.sort(np.argsort(-spread, kind="stable")[:MAX_CATEGORIES])
    thickness = 0.75 / len(values)
    for number, (row, colour) in enumerate(zip(values, cycle(COLOURS))):
        places = np.arange(len(kept)) + (number - (len(values) - 1) / 2) * thickness
        axes.barh(places, row[kept], 0.88 * thickness, color=colour)
    labels = [wrap(_label(categories[k], 2 * MAX_LABEL), MAX_LABEL) for k in kept]
    axes.set_yticks(range(len(kept)), ["\n".join(lines) for lines in labels])
    axes.tick_params(axis="y", length=0)
    axes.invert_yaxis()
    axes.grid(axis="x")
    inches = max(0.15 + 0.09 * len(values), 0.17 * max(map(len, labels)))  # of a category
    axes.figure.set_figheight(0.7 + len(kept) * inches)  # type: ignore[union-attr]
    return len(kept)


def _label(name: object, length: int) -> str:
    """Long names lose their middle, since they often differ only at the end."""
    text = "".join(sign if sign.isprintable() else " " for sign in str(name))
    return text if len(text) <= length else f"{text[: length // 2 - 1]}…{text[-length // 2 :]}"


@contextmanager
def _axes() -> Iterator[Axes]:
    """In this style, whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the letters
        yield Figure((WIDTH, HEIGHT), layout="constrained").add_subplot()


def _source(axes: Axes) -> str:
    image = io.BytesIO()
    axes.figure.savefig(image, format="svg", metadata={"Date": None})  # type: ignore[union-attr]
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
