"""Names in a sentence."""

from collections.abc import Iterable

NAMES_LISTED = 4


def listed(names: Iterable[object]) -> str:
    *first, last = [*map(str, names)] or [""]
    if len(first) >= NAMES_LISTED + 1:
        first, last = first[:NAMES_LISTED], f"{len(first) + 1 - NAMES_LISTED} more"
    return f"{', '.join(first)} and {last}" if first else last
