"""The tasks that differ from another in one attribute: a colour, a direction, or which light."""

from __future__ import annotations

from sweepgate.benchmarks.calvin.symbols import COLOURS, TASKS, Condition, after

ATTRIBUTES = (COLOURS, ("left", "right"), ("lightbulb", "led"))


def neighbours(condition: Condition, task: str) -> list[str]:
    """Those that CALVIN's own rules allow at this start."""
    words = task.split("_")
    changed = (
        "_".join(other if word == own else word for word in words)
        for values in ATTRIBUTES
        for own in values
        for other in values
        if own in words and other != own
    )
    return [other for other in changed if other in TASKS and after(condition, other) is not None]
