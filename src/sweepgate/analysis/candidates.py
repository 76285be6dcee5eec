"""How a campaign's checkpoints relate, and so which of them are compared."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import pandas as pd

from sweepgate.base.manifest import Manifest

ALL_PAIRS_UP_TO = 8  # checkpoints


@dataclass(frozen=True)
class Candidates:
    series: Mapping[str, Sequence[str]] = field(default_factory=dict)  # each in training order
    partial: Collection[str] = ()  # their scores have decided how many starts they got
    leading: Collection[str] = ()  # of those, the best of a series that is still being trained
    looks: int = 1  # at which they could have been stopped

    @classmethod
    def of(cls, manifest: Manifest) -> "Candidates":
        entries = manifest["checkpoints"]
        partial = {name for name in entries if entries[name].get("stopped")}
        leading = partial.intersection(manifest.get("best", ()))
        return cls(manifest.get("series", {}), partial, leading, manifest.get("looks", 1))

    def of_series(self, name: str) -> "Candidates":
        return replace(self, series={name: self.series[name]})

    def may_win(self, name: str) -> bool:
        return name in self.leading or name not in self.partial

    def ranked(self, means: pd.DataFrame) -> list[str]:
        """The rows of `Scores.by_start`: the leader, and then the others by falling score.

        Of equal ones the later leads. Empty if none has a score and may win.
        """
        scores = means.mean(axis=1).dropna().round(9)
        order = list(scores[::-1].sort_values(ascending=False, kind="stable").index)
        leader = next(filter(self.may_win, order), None)
        return [leader, *(name for name in order if name != leader)] if leader else []

    def pools(self, names: Sequence[str]) -> Iterator[list[str]]:
        """Those among which a best is chosen: all, and each series."""
        yield list(names)
        for members in self.series.values():
            if 1 < len(own := [name for name in members if name in names]) < len(names):
                yield own

    def neighbours(self, names: Sequence[str]) -> Iterator[tuple[str, str]]:
        for members in self.series.values() or [names]:
            own = [name for name in members if name in names]
            yield from pairwise(own)
