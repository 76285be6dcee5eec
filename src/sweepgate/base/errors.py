"""The error that a user can act on."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from sweepgate.base.secrets import redact


class SweepgateError(Exception):
    """A fault in the input or the installation. It is shown as its message, with no traceback."""


class CampaignFailed(SweepgateError):
    """A campaign that a program has started ended as `sweepgate run` does with an error.

    Attributes:
        results: The tables of this run, with the checkpoints that did get a score; or None.
    """

    results: Any = None


class Killed(SweepgateError):
    """A process got SIGKILL, which is all that a job sees of running out of memory."""


class Changed(BaseException):
    """The model is not the one that the run was planned with, so nothing of it may be filed.

    It is no `Exception`, since it must pass the handlers that turn one into an `error` rollout.
    """

    def __init__(self, cause: str, of_node: bool = False, unexplained: bool = False) -> None:
        super().__init__(cause, of_node, unexplained)
        self.cause = cause
        self.of_node = of_node  # this node alone may differ, as by its installed packages
        self.unexplained = unexplained  # nothing on record shows it, so the next run would not see


def nearest(word: object, valid: Iterable[str]) -> str:
    """The end of a message about an unknown `word`: the closest valid one, and the others."""
    choices = sorted(valid)
    by_lower = {choice.lower(): choice for choice in choices}
    closest = get_close_matches(str(word)[:200].lower(), by_lower, n=1, cutoff=0)
    if not closest:
        return "there is none to choose from"
    listed = ", ".join(choices[:12]) + (", ..." if len(choices) > 12 else "")
    return f"did you mean '{by_lower[closest[0]]}'? (valid: {listed})"


def describe(error: BaseException) -> str:
    """An exception as it stands in a table or a finding."""
    kind = "" if isinstance(error, SweepgateError) else f"{type(error).__name__}: "
    return redact(f"{kind}{error}")
