"""Where two series of observations first differ, and which transform explains it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest

import numpy as np

from sweepgate.contracts.explain import explain
from sweepgate.contracts.native import Array, Observation
from sweepgate.contracts.resolve import Resolution

ROUNDING = 1e-6  # of a value's size: float32 keeps about seven digits


@dataclass(frozen=True)
class Difference:
    step: int  # the place in the series, from 0
    key: str | None  # nested keys are joined by "/"; None if one series has ended
    how: str
    transform: str | None = None  # None if no single one explains it

    def __str__(self) -> str:
        where = f"step {self.step}" + (f", key {self.key}" if self.key else "")
        return f"{where}: {self.how}" + (f"; transform: {self.transform}" if self.transform else "")


def first_difference(
    ours: Iterable[Observation],
    theirs: Iterable[Observation],
    resolutions: tuple[Resolution, Resolution] | None = None,
    tolerance: float = 0,
) -> Difference | None:
    """`None` if all agree: within `tolerance`, whatever their precision, or else byte for byte.

    Give `resolutions` where both series come from contracts.
    """
    for step, (our, their) in enumerate(zip_longest(ours, theirs)):
        if our is None or their is None:
            return Difference(step, None, f"{'ours' if our is None else 'theirs'} has ended")
        left, right = dict(_flatten(our)), dict(_flatten(their))
        # Shared keys come first: a key that one side adds must not hide a flipped image.
        for key in left:
            if key in right and (how := how_it_differs(left[key], right[key], tolerance)):
                transform = (
                    (resolutions and _declared(key, *resolutions))
                    or explain(left[key], right[key])
                    or _moved(right[key], left, "ours")
                )
                return Difference(step, key, how, transform)
        for side, mine, name, other in (
            ("ours", left, "theirs", right),
            ("theirs", right, "ours", left),
        ):
            for key in mine:
                if key not in other:
                    return Difference(
                        step, key, f"only {side} has it", _moved(mine[key], other, name)
                    )
    return None


def _flatten(observation: Observation, prefix: str = "") -> Iterator[tuple[str, Array]]:
    for key, value in observation.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}/")
        else:
            yield f"{prefix}{key}", np.asarray(value)


def how_it_differs(ours: Array, theirs: Array, tolerance: float = 0) -> str | None:
    if ours.shape != theirs.shape:
        return f"ours is {ours.dtype} {ours.shape} and theirs {theirs.dtype} {theirs.shape}"
    if not {ours.dtype.kind, theirs.dtype.kind} <= set("biuf"):  # text
        our, their = ours.tolist(), theirs.tolist()
        return None if our == their else f"ours is {our!r:.200} and theirs {their!r:.200}"
    if ours.dtype != theirs.dtype and not (tolerance and ours.dtype.kind == theirs.dtype.kind):
        return f"ours is {ours.dtype} and theirs {theirs.dtype}"
    if tolerance:
        rounding = ROUNDING * (ours.dtype.kind == "f")
        differs = ~np.isclose(ours.ravel(), theirs.ravel(), rounding, tolerance, equal_nan=True)
    else:
        bits = f"V{ours.itemsize}"  # so that NaN equals itself and -0.0 differs from 0.0
        differs = ours.ravel().view(bits) != theirs.ravel().view(bits)
    if not differs.any():
        return None
    gap = np.abs(ours.ravel()[differs].astype(float) - theirs.ravel()[differs]).max()
    first = [int(index) for index in np.unravel_index(differs.argmax(), ours.shape)]
    return f"{differs.sum()} of {ours.size} values differ, by up to {gap:.3g}, first at {first}"


def _declared(key: str, ours: Resolution, theirs: Resolution) -> str | None:
    """The first entry in which the two contracts' lists for this key differ."""
    left, right = (
        {feature.key: feature.words for feature in side.plan.features}.get(key)
        for side in (ours, theirs)
    )
    if left is None or right is None:
        return None
    for edit, i, _, j, _ in SequenceMatcher(None, left, right).get_opcodes():
        if edit == "delete":
            return f"only ours has '{left[i]}'"
        if edit == "insert":
            return f"only theirs has '{right[j]}'"
        if edit == "replace":
            return f"ours has '{left[i]}' and theirs '{right[j]}'"
    return None


def _moved(value: Array, others: Mapping[str, Array], side: str) -> str | None:
    same = (key for key, other in others.items() if how_it_differs(value, other) is None)
    return next((f"{side} serves these bytes as {key}" for key in same), None)
