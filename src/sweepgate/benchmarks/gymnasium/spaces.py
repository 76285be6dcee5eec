"""Gymnasium's spaces as parts of an action and as cameras."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.contracts.native import Array, Camera, Part

OBSERVATION = "observation"  # the key of one that is no dict


def _members(space: Any) -> dict[str, Any]:
    """Of a Dict or a Tuple; none for any other space."""
    members = getattr(space, "spaces", {})
    pairs = members.items() if isinstance(members, Mapping) else enumerate(members)
    return {str(key): each for key, each in pairs}


def parts_of(space: Any, label: str = "") -> list[Part]:
    """A plain vector for each leaf of the space, since a space tells nothing of their meaning."""
    from gymnasium import spaces

    if members := _members(space):
        named = {f"{label}/{key}" if label else key: each for key, each in members.items()}
        return [part for name, each in named.items() for part in parts_of(each, name)]
    if isinstance(space, spaces.Box):
        low, high = space.low, space.high
    elif isinstance(space, spaces.Discrete):
        low, high = space.start, space.start + space.n - 1
    elif isinstance(space, spaces.MultiDiscrete):
        low = getattr(space, "start", 0 * space.nvec)
        high = low + space.nvec - 1
    elif isinstance(space, spaces.MultiBinary):
        low, high = np.zeros(space.shape), np.ones(space.shape)
    else:
        raise SweepgateError(
            f"benchmark.suites: actions in a {type(space).__name__} are not numbers"
        )
    lows, highs = (tuple(np.ravel(end).astype(float).tolist()) for end in (low, high))
    whole = np.dtype(space.dtype).kind != "f"
    return [Part("vector", len(lows), low=lows, high=highs, discrete=whole, label=label)]


def native_action(space: Any, action: Array) -> Any:
    """One row, as the environment takes it. Floats keep the policy's own type."""
    rest = action.copy()

    def take(space: Any) -> Any:
        nonlocal rest
        if members := _members(space):
            values = {key: take(each) for key, each in members.items()}
            return values if isinstance(space.spaces, Mapping) else tuple(values.values())
        own, rest = np.split(rest, [int(np.prod(space.shape))])
        if np.dtype(space.dtype).kind == "f":
            return own.reshape(space.shape)
        return own.reshape(space.shape).astype(space.dtype) if space.shape else int(own[0])

    return take(space)


def cameras_of(space: Any) -> dict[str, Camera]:
    """Each RGB image of an observation, named by its own key, or by its path if two share one."""
    from gymnasium import spaces

    found = dict(_images(space, () if isinstance(space, spaces.Dict) else (OBSERVATION,)))
    distinct = len({path[-1] for path in found}) == len(found)
    return {
        path[-1] if distinct else ".".join(path): Camera(path, size, draws="one size")
        for path, size in found.items()
    }


def _images(space: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], tuple[int, int]]]:
    if isinstance(getattr(space, "spaces", None), Mapping):
        for key, each in space.spaces.items():
            yield from _images(each, (*path, key))
    elif space.dtype == np.uint8 and len(space.shape or ()) == 3 and space.shape[2] == 3:
        yield path, (int(space.shape[0]), int(space.shape[1]))
