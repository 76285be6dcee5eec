"""Queries on their way from a simulator to the job's one model, and the model's side of them."""

import logging
import mmap
import pickle
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.base.lazy import Later, LazyDict
from sweepgate.contracts.native import Observation
from sweepgate.policies.base import Policy

logger = logging.getLogger(__name__)

# Address space, of which only the pages written to take memory. Six float frames of 1024 px fit.
SLOT_BYTES = 128 * 2**20

Key = tuple[str, ...]  # a path through nested mappings


class Undrawn:
    """Stands for a frame that the model has never read."""


class _Interrupted(BaseException):
    """The model reads a frame that was not sent. A policy's `except Exception` lets this pass."""


@dataclass(frozen=True)
class Wanted:
    """The answer "ask again, with these frames too". The model is stateless, so that is safe."""

    keys: frozenset[Key]


@dataclass(frozen=True)
class Answer:
    output: Any


class Raised:
    """A batch of several raised, and it is not known which query is to blame."""


class Slot:
    """Memory shared with every later fork. It has no name, so it cannot outlive its processes."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, SLOT_BYTES)

    def put(self, observation: Observation, wanted: Set[Key], seed: int | None) -> None:
        """`seed` comes with the first query of a rollout."""
        query = _packed(observation, wanted), seed
        self._memory.seek(0)
        try:
            pickle.dump(query, self._memory, protocol=5)
        except ValueError as error:
            raise SweepgateError(
                f"an observation takes more than the {SLOT_BYTES // 2**20} MiB that a batched "
                "query may: serve smaller frames, or set sweep.cores to 1"
            ) from error

    def take(self, missed: set[Key]) -> tuple[LazyDict, int | None]:
        """A copy of the query. Reading a frame that it lacks adds the key to `missed`."""
        self._memory.seek(0)
        packed, seed = pickle.load(self._memory)
        return _unpacked(packed, missed), seed


def act_batch(policy: Any, observations: Sequence[Observation]) -> list[Any]:
    """One output for each observation."""
    outputs = policy.act_batch(list(observations))
    if isinstance(outputs, Mapping) or outputs is None:
        seen = "None" if outputs is None else "a mapping"
    elif len(outputs := list(outputs)) != len(observations):
        seen = f"{len(outputs)} answers"
    else:
        return outputs
    raise SweepgateError(
        f"act_batch returned {seen} for {len(observations)} observations; it should return a list "
        "or an array that holds, for each in turn, what `act` would"
    )


def answer(policy: Policy, slots: Sequence[Slot]) -> Sequence[Answer | Wanted] | Raised:
    """A lone query goes to `act`, and its error is raised."""
    missed: set[Key] = set()
    observations = []
    for slot in slots:
        observation, seed = slot.take(missed)
        observations.append(observation)
        if seed is not None:
            policy.reset(seed)
    outputs = []
    try:
        outputs = act_batch(policy, observations) if slots[1:] else [*map(policy.act, observations)]
    except (Exception, _Interrupted):
        if not missed:
            if not slots[1:]:
                raise
            logger.exception("a batch of %d failed; each query is now asked alone", len(slots))
            return Raised()
    if missed:  # even if the policy caught the interruption and went on
        return [Wanted(frozenset(missed))] * len(slots)
    return [Answer(_plain(output)) for output in outputs]


def _packed(values: Observation, wanted: Set[Key], path: Key = ()) -> dict[str, Any]:
    packed: dict[str, Any] = {}
    for key in values:
        stored = dict.get(values, key) if isinstance(values, dict) else None
        if isinstance(stored, Later) and (*path, key) not in wanted:
            packed[key] = Undrawn()
        elif isinstance(value := values[key], LazyDict):
            packed[key] = _packed(value, wanted, (*path, key))
        else:
            packed[key] = value
    return packed


def _unpacked(packed: dict[str, Any], missed: set[Key], path: Key = ()) -> LazyDict:
    def miss(key: str) -> None:
        missed.add((*path, key))
        raise _Interrupted

    values = LazyDict(packed)
    for key, value in packed.items():
        if isinstance(value, Undrawn):
            values[key] = Later(partial(miss, key))
        elif isinstance(value, dict):
            values[key] = _unpacked(value, missed, (*path, key))
    return values


def _plain(output: Any) -> Any:
    """With arrays for tensors, so that no simulator's process imports the model's framework."""
    if isinstance(output, Mapping):
        return {key: _plain(value) for key, value in output.items()}
    if isinstance(output, list | tuple):
        return (list if isinstance(output, list) else tuple)(map(_plain, output))
    return np.asarray(output) if hasattr(output, "__array__") else output
