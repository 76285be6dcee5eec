"""A campaign's episodes as arrays, and the fixed order in which they are played."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweepgate.base.digests import digest_of
from sweepgate.contracts.native import Array
from sweepgate.gates.spread import spread
from sweepgate.run.run import Run
from sweepgate.sweep.episodes import NOMINAL, Episode, planned_episodes

# Starts of one task that are played in a row, at most. A change of task may rebuild the scene.
LONGEST_RUN = 8


class Episodes:
    """Some episodes in an order, each known by its place."""

    def __init__(self, episodes: Iterable[Episode]) -> None:
        self.all = list(episodes)

    def __len__(self) -> int:
        return len(self.all)

    def places(self, table: pa.Table) -> Array:
        """Of each row's episode; -1 if it is none of these."""
        values, keys, order = self._index
        wanted = _keys([table[field] for field in Episode._fields], values)
        found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.where(keys[found] == wanted, order[found], -1)

    @cached_property
    def place_of(self) -> dict[Episode, int]:
        return {episode: place for place, episode in enumerate(self.all)}

    @cached_property
    def _index(self) -> tuple[list[pa.Array], Array, Array]:
        columns = [pa.array(column) for column in zip(*self.all, strict=True)]
        values = [column.unique() for column in columns]
        keys = _keys(columns, values)
        return values, np.sort(keys), np.argsort(keys)


def _keys(columns: list[pa.Array], values: list[pa.Array]) -> Array:
    keys = np.zeros(len(columns[0]), np.int64)
    for column, known in zip(columns, values, strict=True):
        codes = pc.index_in(column, known).fill_null(len(known)).to_numpy()
        keys = keys * (len(known) + 1) + codes
    return keys


class Planned(Episodes):
    """Those of each checkpoint of a run, or of `run.of` one.

    Attributes:
        starts: The suite and the index of each sequence. Every beginning of this list holds the
            suites and the tasks in their true proportions.
        start: For each episode, its sequence's place in `starts`.
        nominal: Whether it is of no variant.
    """

    def __init__(self, run: Run) -> None:
        super().__init__(planned_episodes(run.campaign, run.benchmark))
        sequences = spread(run.benchmark.sequences())
        self.starts = [(each.suite, each.index) for each in sequences]
        self._tasks = _numbered((each.suite, each.subtasks[0].task) for each in sequences)
        rank = {start: number for number, start in enumerate(self.starts)}
        self.start = np.array([rank[each.suite, each.sequence] for each in self.all])
        self.nominal = np.array([each.variant == NOMINAL for each in self.all])

    @cached_property
    def digest(self) -> str:
        return digest_of(self.all)

    def first(self, starts: int) -> Array:
        """Whether each episode is a nominal one of the first starts."""
        return self.nominal & (self.start < starts)

    def prefix(self, have: Array) -> int:
        """How many of the first starts have all their nominal episodes among these."""
        return int(self.start[self.nominal & ~have].min(initial=len(self.starts)))

    def in_order(self, wanted: Array) -> list[Episode]:
        """By variant, then in blocks of `starts` that grow, each sorted by task."""
        return [self.all[place] for place in self._order[wanted[self._order]].tolist()]

    @cached_property
    def _order(self) -> Array:
        turn = self.start // (self._tasks.max() + 1)
        block = np.where(turn < LONGEST_RUN, np.frexp(turn)[1], LONGEST_RUN + turn // LONGEST_RUN)
        variants = _numbered(each.variant for each in self.all)
        return np.lexsort((self.start, self._tasks[self.start], block, variants))


class Plans:
    """Each checkpoint's `Planned`. Those with the same suites share one."""

    def __init__(self, run: Run) -> None:
        self._run, self._known = run, dict[tuple[str, ...], Planned]()

    def __getitem__(self, name: str) -> Planned:
        if (suites := self._run.suites_of(name)) not in self._known:
            self._known[suites] = Planned(self._run.of(name))
        return self._known[suites]


def _numbered(keys: Iterable[object]) -> Array:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
