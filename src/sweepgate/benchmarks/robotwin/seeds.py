"""The official starts: the seeds, counted up from the first, that the expert solves.

Each seed is tried once. Its trial is stored for every later job and campaign.
"""

from __future__ import annotations

import fcntl
import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from itertools import count, islice
from pathlib import Path

from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import write_text
from sweepgate.base.recording.sweepgate_recorder import recording

STORE = Path("results", ".robotwin-seeds")
HOPELESS = 50  # seeds in a row that the expert fails; upstream would try for ever


@dataclass(frozen=True)
class Trial:
    seed: int
    failure: str | None = None
    words: dict[str, str] = field(default_factory=dict)  # what fills an instruction's blanks
    actions: dict[str, list[list[float]]] = field(default_factory=dict)  # by kind of action


class Seeds:
    def __init__(self, folder: Path, first: int, attempt: Callable[[int], Trial]) -> None:
        self._folder, self._first, self._attempt = folder.absolute(), first, attempt
        self._solved: dict[int, bool] = {}

    def trial(self, number: int) -> Trial:
        """That of start `number`."""
        while self.advance(number):
            pass
        return self._read(next(islice(filter(self._is_solved, count(self._first)), number, None)))

    def advance(self, number: int) -> bool:
        """Try a seed that start `number` depends on, if one is left. Jobs take different ones."""
        open_seeds = list(self._untried(number))
        for seed in open_seeds:
            if self._try(seed, fcntl.LOCK_NB):
                return True
        return bool(open_seeds) and self._try(open_seeds[0], 0)

    def _untried(self, number: int) -> Iterator[int]:
        """Those that are needed even if the expert solves them all."""
        hoped, failures = 0, 0
        for seed in count(self._first):
            if (solved := self._is_solved(seed)) is None:
                yield seed
            hoped, failures = (hoped, failures + 1) if solved is False else (hoped + 1, 0)
            if hoped > number:
                return
            if failures >= HOPELESS:
                raise SweepgateError(
                    f"RoboTwin's expert failed {HOPELESS} seeds in a row, the last since "
                    f"{self._read(seed).failure}. Check the robot and the planner, then delete "
                    f"{self._folder}"
                )

    def _is_solved(self, seed: int) -> bool | None:
        if seed not in self._solved and self._path(seed).exists():
            self._solved[seed] = self._read(seed).failure is None
        return self._solved.get(seed)

    def _try(self, seed: int, flags: int) -> bool:
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._path(seed).with_suffix(".lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | flags)
            except BlockingIOError:
                return False
            if self._is_solved(seed) is None:
                write_text(self._path(seed), json.dumps(asdict(self._attempt(seed))))
        return True

    def _read(self, seed: int) -> Trial:
        with recording(None):  # a policy's teacher may ask
            return Trial(**json.loads(self._path(seed).read_bytes()))

    def _path(self, seed: int) -> Path:
        return self._folder / f"{seed}.json"
