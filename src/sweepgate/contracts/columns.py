"""Edits to the columns of a part, of an action or of a state vector. They keep its float type."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sweepgate.contracts.native import Array
from sweepgate.contracts.transform import Transform
from sweepgate.contracts.vocabulary import Edit


@dataclass(frozen=True)
class PlayedEpisode:
    columns: tuple[int, ...]

    def __call__(self, values: Array) -> Array:
        return values.take(self.columns, axis=-1)

    def __str__(self) -> str:
        return f"take the columns {list(self.columns)}"


@dataclass(frozen=True)
class Negate:
    columns: tuple[int, ...] | None  # None: all

    def __call__(self, values: Array) -> Array:
        chosen = self.columns is None or np.isin(np.arange(values.shape[-1]), self.columns)
        return np.where(chosen, -_floats(values), values)

    def __str__(self) -> str:
        return "negate" + (f" the columns {list(self.columns)}" if self.columns else "")


@dataclass(frozen=True)
class Times:
    factors: tuple[float, ...]

    def __call__(self, values: Array) -> Array:
        return values * np.array(self.factors, _floats(values).dtype)

    def __str__(self) -> str:
        return f"multiply by {_numbers(self.factors)}"


@dataclass(frozen=True)
class Plus:
    terms: tuple[float, ...]

    def __call__(self, values: Array) -> Array:
        return values + np.array(self.terms, _floats(values).dtype)

    def __str__(self) -> str:
        return f"add {_numbers(self.terms)}"


@dataclass(frozen=True)
class TurnAboutZ:
    degrees: float

    def __call__(self, values: Array) -> Array:
        turned, angle = _floats(values).copy(), np.radians(self.degrees)
        turned[..., 0] = np.cos(angle) * values[..., 0] - np.sin(angle) * values[..., 1]
        turned[..., 1] = np.sin(angle) * values[..., 0] + np.cos(angle) * values[..., 1]
        return turned

    def __str__(self) -> str:
        return f"turn by {self.degrees:g} degrees about z"


def edit_transforms(edit: Edit) -> list[Transform]:
    steps: list[Transform] = [PlayedEpisode(tuple(edit.columns))] if edit.columns else []
    if edit.negate:
        steps.append(Negate(None if edit.negate is True else tuple(edit.negate)))
    for kind, numbers in (Times, edit.scale), (Plus, edit.offset):
        if numbers is not None:
            steps.append(kind(tuple(np.atleast_1d(numbers).tolist())))
    return steps + ([TurnAboutZ(edit.turn)] if edit.turn else [])


def edit_faults(edit: Edit, size: int) -> Iterator[str]:
    """Why it does not fit a part with so many columns."""
    if max(edit.columns or [0]) >= size:
        yield f"'columns' goes past the {size} that there are, which count from 0"
    size = len(edit.columns) if edit.columns else size
    if isinstance(edit.negate, list) and max(edit.negate) >= size:
        yield f"'negate' goes past the {size} columns that there are, which count from 0"
    if edit.turn and size < 2:
        yield "'turn' needs two columns"
    for key, numbers in ("scale", edit.scale), ("offset", edit.offset):
        if isinstance(numbers, list) and len(numbers) != size:
            yield f"'{key}' has {len(numbers)} numbers for {size} columns: give one, or {size}"


def _floats(values: Array) -> Array:
    return values if values.dtype.kind == "f" else values.astype(float)


def _numbers(numbers: tuple[float, ...]) -> str:
    return ", ".join(f"{number:g}" for number in numbers)
