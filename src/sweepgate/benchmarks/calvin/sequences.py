"""The official 1,000 sequences, and files of sequences as other projects publish them."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sweepgate.base.documents import read_json
from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.files import write_text
from sweepgate.base.limits import MAX_SEQUENCES
from sweepgate.benchmarks.calvin.symbols import (
    KINDS,
    START_CONDITIONS,
    TASKS,
    VALUES,
    Condition,
    after,
)

COUNT = 1000
LENGTH = 5
DIGEST = "840cb992c69ce9b6d59f6020966b6300c15233f8e0b9667b6486c1962424d308"  # SHA-256 of `as_json`
MAX_FILE_BYTES = 64_000_000  # 1,000 sequences take half a megabyte
DRAWS_AT_ONCE = 2048  # a sequence takes a few thousand draws


class Chain(NamedTuple):
    condition: Condition
    tasks: tuple[str, ...]


@lru_cache(None)
def official_chains() -> tuple[Chain, ...]:
    """From the user's cache if it holds the right bytes, and from the generator otherwise."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = home / "sweepgate" / f"calvin-sequences-{DIGEST[:16]}.json"
    with suppress(OSError):
        if hashlib.sha256(path.read_bytes()).hexdigest() == DIGEST:
            return read_chains(path)
    chains = generate_chains()
    text = as_json(chains)
    if hashlib.sha256(text.encode()).hexdigest() != DIGEST:
        raise SweepgateError(
            f"NumPy {np.__version__} does not draw CALVIN's official sequences: install the "
            "pinned NumPy, or set benchmark.sequences to a published eval_sequences.json"
        )
    with suppress(OSError):  # a read-only home costs time, nothing else
        write_text(path, text)
    return chains


def as_json(chains: tuple[Chain, ...]) -> str:
    return json.dumps([[condition._asdict(), tasks] for condition, tasks in chains])


def generate_chains() -> tuple[Chain, ...]:
    """Share the count out among the start conditions, draw for each, and shuffle."""
    share, extra = divmod(COUNT, len(START_CONDITIONS))
    chains = [
        Chain(condition, tasks)
        for seed, condition in enumerate(START_CONDITIONS)
        for tasks in islice(_feasible_draws(condition, seed), share + (seed < extra))
    ]
    return tuple(chains[i] for i in np.random.RandomState(0).permutation(COUNT))


def _feasible_draws(start: Condition, seed: int) -> Iterator[tuple[str, ...]]:
    """CALVIN shuffles the tasks again and again, and keeps the first five if they can be done."""
    # `permuted` shuffles row after row just as the legacy generator would, without a call for each.
    bits = np.random.MT19937()
    bits.state = np.random.RandomState(seed).get_state(legacy=False)  # type: ignore[assignment]
    generator = np.random.Generator(bits)
    rows = np.tile(np.arange(len(TASKS)), (DRAWS_AT_ONCE, 1))
    kinds = np.unique(list(KINDS.values()), return_inverse=True)[1]
    can_open = np.array([after(start, task) is not None for task in TASKS])
    while True:
        draws = generator.permuted(rows, axis=1)[:, :LENGTH]
        draws = draws[can_open[draws[:, 0]]]
        for draw in draws[np.diff(np.sort(kinds[draws])).all(axis=1)].tolist():
            now: Condition | None = start
            if all((now := after(now, TASKS[i])) for i in draw):
                yield tuple(TASKS[i] for i in draw)


def read_chains(path: Path) -> tuple[Chain, ...]:
    """An `eval_sequences.json`: a list of `[condition, tasks]`."""
    where = f"benchmark.sequences: {path}"
    entries = read_json(path, MAX_FILE_BYTES)
    if not isinstance(entries, list) or not 0 < len(entries) <= MAX_SEQUENCES:
        raise SweepgateError(f"{where} should list 1 to {MAX_SEQUENCES} of [condition, tasks]")
    return tuple(_chain(entry, f"{where}, sequence {i}") for i, entry in enumerate(entries))


def _chain(entry: Any, where: str) -> Chain:
    given, tasks = entry if isinstance(entry, list) and len(entry) == 2 else (None, None)
    if not (isinstance(given, dict) and isinstance(tasks, list) and 0 < len(tasks) <= LENGTH):
        raise SweepgateError(f"{where} should be [condition, [1 to {LENGTH} tasks]]")
    if set(given) != set(Condition._fields):
        raise SweepgateError(
            f"{where} has the keys {', '.join(given)}; expected {', '.join(Condition._fields)}"
        )
    # Keys in another order, or `true` for 1, would change the seed of the start: respell them.
    values = []
    for key, valid in zip(Condition._fields, VALUES):
        if given[key] not in valid:
            raise SweepgateError(f"{where}: {key} is {given[key]!r}; a start has one of {valid}")
        values.append(valid[valid.index(given[key])])
    condition = Condition._make(values)
    if condition not in START_CONDITIONS:
        raise SweepgateError(f"{where}: a start has two blocks at most on the table, one in a slot")
    for task in tasks:
        if task not in TASKS:
            raise SweepgateError(f"{where}: the task {task!r} is unknown; {nearest(task, TASKS)}")
    return Chain(condition, tuple(tasks))
