"""The error that a user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches


class SweepgateError(Exception):
    """A fault in the input or the installation. It is shown as its message, with no traceback."""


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
    return str(error) if isinstance(error, SweepgateError) else f"{type(error).__name__}: {error}"
