"""An edit of columns as numbers, so that edits compose."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sweepgate.contracts.edit import Editor, Path, Repair
from sweepgate.contracts.native import Array

DIGITS = 4  # significant ones, of a number that is printed


@dataclass(frozen=True)
class Linear:
    """`values[columns] * scale + offset`. A negative scale negates."""

    columns: Array
    scale: Array
    offset: Array
    size: int  # of the values

    @classmethod
    def identity(cls, size: int) -> "Linear":
        return cls(np.arange(size), np.ones(size), np.zeros(size), size)

    @classmethod
    def at(cls, editor: Editor, where: Path, repair: Repair, size: int) -> "Linear":
        """The edit of a state vector, or of a part of the action."""
        columns, negate, scale, offset = (
            editor.value((*where, field), repair)
            for field in ("columns", "negate", "scale", "offset")
        )
        places = np.arange(len(columns) if columns else size)
        signs = np.where(np.isin(places, negate) if isinstance(negate, list) else negate, -1.0, 1.0)
        scales = np.ones(len(places)) * signs * (1.0 if scale is None else np.array(scale))
        return cls(np.array(columns or places), scales, np.zeros(len(places)) + (offset or 0), size)

    def __call__(self, values: Array) -> Array:
        return values[..., self.columns] * self.scale + self.offset

    def reordered(self, places: Sequence[int], sources: Sequence[int]) -> "Linear":
        order = np.arange(len(self.columns))
        order[list(places)] = sources
        return Linear(self.columns[order], self.scale[order], self.offset[order], self.size)

    def then(self, places: Sequence[int], times: ArrayLike = 1, plus: ArrayLike = 0) -> "Linear":
        scale, offset, own = self.scale.copy(), self.offset.copy(), list(places)
        scale[own], offset[own] = scale[own] * times, offset[own] * times + plus
        return Linear(self.columns, scale, offset, self.size)

    def written(self, where: Path) -> Repair:
        negated = np.flatnonzero(self.scale < 0).tolist()
        fields = {
            "columns": None if list(self.columns) == [*range(self.size)] else self.columns.tolist(),
            "negate": len(negated) == len(self.scale) or negated or False,
            "scale": _numbers(np.abs(self.scale), 1),
            "offset": _numbers(self.offset, 0),
        }
        return {(*where, field): value for field, value in fields.items()}


def rounded(value: float, digits: int = DIGITS) -> float:
    number = float(f"{value:.{digits}g}")
    return int(number) if number.is_integer() else number


def _numbers(values: Array, default: float) -> float | list[float] | None:
    numbers = list(map(rounded, values))
    if len(set(numbers)) > 1:
        return numbers
    return None if numbers[0] == default else numbers[0]
