"""Numbers and names as the page writes them. These are the templates' filters."""

import io
from typing import Any

from ruamel.yaml import YAML

from sweepgate.base.words import listed


def score(value: float | None, top: int = 1) -> str:
    """A rate as a percentage; a chain's length (`top` > 1) or a return (`top` 0) as a number."""
    if value is None:
        return "none"
    if not top:
        return _plain(value).replace("-", "−")
    if top > 1:
        return f"{value:.2f}"
    if 0 < value < 0.001 or 0.999 < value < 1:  # which must not read as never or always
        return "<0.1%" if value < 0.5 else ">99.9%"
    return f"{100 * value:.1f}".removesuffix(".0") + "%"


def gap(value: float, top: int = 1, signed: bool = False) -> str:
    """A difference of two scores, without its unit."""
    sign = "+" if signed and value else "-"
    if not top:
        return ("+" * (sign == "+" and value > 0) + _plain(value)).replace("-", "−")
    text = (
        f"{value + 0:{sign}.2f}" if top > 1 else f"{100 * value + 0:{sign}.1f}".removesuffix(".0")
    )
    return text.replace("-", "−")


def _plain(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value + 0:.4g}"


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def as_yaml(tree: Any) -> str:
    writer, text = YAML(), io.StringIO()
    writer.dump(tree, text)
    return text.getvalue()


FILTERS = {each.__name__: each for each in (score, gap, counted, listed, duration, as_yaml)}
