"""The order in which the gates take a campaign's sequences."""

from collections.abc import Iterable, Mapping

from sweepgate.base.digests import digest_of
from sweepgate.benchmarks.base import Sequence


def spread(sequences: Iterable[Sequence]) -> list[Sequence]:
    """A fixed order whose every beginning holds suites and first tasks in their true proportions.

    Tasks differ in difficulty, so the first few in the benchmark's own order are no fair sample.
    """
    suites: dict[str, dict[str, list[Sequence]]] = {}
    for sequence in sequences:
        tasks = suites.setdefault(sequence.suite, {})
        tasks.setdefault(sequence.subtasks[0].task, []).append(sequence)
    return _interleave({suite: _interleave(tasks) for suite, tasks in suites.items()})


def _interleave(groups: Mapping[str, list[Sequence]]) -> list[Sequence]:
    """Space each group evenly over the whole, from an offset that its name decides."""
    placed = []
    for name, members in groups.items():
        offset = int(digest_of(name), 16) % 2**32 / 2**32
        placed += [((rank + offset) / len(members), each) for rank, each in enumerate(members)]
    return [sequence for _, sequence in sorted(placed, key=lambda item: item[0])]
