"""Observations whose frames are drawn only if somebody reads them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, Dict

import numpy as np

from sweepgate.base.recording.sweepgate_recorder import recording
from sweepgate.base.stopwatch import DRAWING, spending


class Later:
    """A value that is computed when it is first read."""

    def __init__(self, compute: Callable[[], Any]) -> None:
        self._compute = compute

    @cached_property
    def value(self) -> Any:
        # What the simulator uses to draw is not the policy's.
        with recording(None), spending(DRAWING):
            return self._compute()


class LazyDict(Dict[str, Any]):
    """A dict, as policies expect, in which a `Later` value turns into its result when read.

    Overriding `__iter__` makes CPython go through `__getitem__` for `dict(d)` and `{**d}` too.
    """

    def __getitem__(self, key: str) -> Any:
        value = super().__getitem__(key)
        if isinstance(value, Later):
            value = self[key] = value.value
        return value

    def __iter__(self) -> Iterator[str]:
        return super().__iter__()

    def settle(self) -> LazyDict:
        """Compute every pending value of this dict."""
        for key in self:
            self[key]
        return self

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def setdefault(self, key: str, default: Any = None) -> Any:
        super().setdefault(key, default)
        return self[key]

    def pop(self, key: str, *default: Any) -> Any:
        self.get(key)
        return super().pop(key, *default)

    def popitem(self) -> tuple[str, Any]:
        return dict.popitem(self.settle())

    def values(self) -> Any:
        return dict.values(self.settle())

    def items(self) -> Any:
        return dict.items(self.settle())

    def copy(self) -> dict[str, Any]:
        return dict(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.copy(),)


def pending(values: Mapping[str, Any]) -> Iterator[Later]:
    """The values, at any depth, that have not been read yet."""
    if isinstance(values, dict):
        for value in dict.values(values):
            if isinstance(value, Later):
                yield value
            elif isinstance(value, dict):
                yield from pending(value)


def without_pending(values: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of the nested dicts, with only the values that have been computed."""
    stored = dict.items(values) if isinstance(values, dict) else values.items()
    return {
        key: without_pending(value) if isinstance(value, Mapping) else value
        for key, value in stored
        if not isinstance(value, Later)
    }


def numbers(values: Mapping[str, Any]) -> np.ndarray:
    """All that is not text or a frame, end to end as float64. It draws nothing."""
    arrays = map(np.asarray, leaves(without_pending(values)).values())
    kept = [array.ravel() for array in arrays if array.dtype.kind in "biuf" and array.ndim < 3]
    return np.concatenate([np.empty(0), *kept])


def as_lazy(values: Mapping[str, Any]) -> LazyDict:
    """An observation, whose nested dicts can then hold a `Later` too."""
    if isinstance(values, LazyDict):
        return values
    return LazyDict({k: as_lazy(v) if isinstance(v, dict) else v for k, v in values.items()})


def leaves(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested values, all read, under keys such as `rgb_obs/rgb_static`, or a tuple's `pair/0`."""
    flat = {}
    for key, value in values.items():
        if isinstance(value, tuple) and not all(map(np.isscalar, value)):
            value = dict(enumerate(value))
        if isinstance(value, Mapping):
            flat.update(leaves(value, f"{prefix}{key}/"))
        else:
            flat[f"{prefix}{key}"] = value
    return flat
