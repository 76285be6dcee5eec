"""What every transform is, and one key of an observation as a list of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from sweepgate.contracts.native import Array


class Transform(Protocol):
    """A frozen dataclass that leaves its input unchanged. `str` gives a line for each step."""

    def __call__(self, value: Any, /) -> Array: ...


def apply(transforms: Iterable[Transform], value: Any) -> Any:
    for transform in transforms:
        value = transform(value)
    return value


@dataclass(frozen=True)
class Feature:
    """One key that the policy reads. The first transform takes the native observation."""

    path: tuple[str, ...]
    transforms: tuple[Transform, ...]
    history: int | None = None

    @property
    def key(self) -> str:
        return "/".join(self.path)

    @property
    def words(self) -> tuple[str, ...]:
        stack = [f"stack the last {self.history} steps"] if self.history else []
        return (*(line for each in self.transforms for line in str(each).splitlines()), *stack)
