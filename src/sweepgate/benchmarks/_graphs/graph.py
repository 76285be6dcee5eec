"""A task as named stages, each of which must come after some others."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Literal, TypeVar

from sweepgate.base.errors import SweepgateError, nearest

Skill = Literal[
    "grasp-part", "align", "insert", "press-part", "toggle-part", "rotate-along", "slide-along"
]
World = TypeVar("World")  # what a benchmark's predicates read


@dataclass(frozen=True)
class Stage(Generic[World]):
    name: str
    skill: Skill
    holds: Callable[[World], bool]  # is the skill shown now? It changes nothing.
    after: tuple[str, ...] = ()
    # Whether what was done too early has to be undone and done again. Otherwise a stage that
    # still holds counts as soon as those before it have.
    anew: bool = False


class Graph(Generic[World]):
    """Stages as given, except that each is moved behind those it must come after."""

    def __init__(self, stages: Iterable[Stage[World]]) -> None:
        named: dict[str, Stage[World]] = {}
        for stage in stages:
            if named.setdefault(stage.name, stage) is not stage:
                raise SweepgateError(f"two stages are named '{stage.name}'; rename one")
        order = in_order({name: stage.after for name, stage in named.items()})
        self.stages = tuple(named[name] for name in order)

    @classmethod
    def chain(cls, *stages: Stage[World]) -> Graph[World]:
        """Each stage comes after the one before it."""
        later = (replace(stage, after=(before.name,)) for before, stage in zip(stages, stages[1:]))
        return cls([*stages[:1], *later])


def in_order(after: Mapping[str, Sequence[str]]) -> list[str]:
    """The names, each behind those it must come after and otherwise as early as it was given."""
    for name, earlier in after.items():
        for other in earlier:
            if other not in after:
                raise SweepgateError(
                    f"the stage '{name}' comes after '{other}', which is unknown; "
                    + nearest(other, after)
                )
    order: list[str] = []
    waiting = dict(after)
    while waiting:
        ready = [name for name in waiting if waiting.keys().isdisjoint(waiting[name])]
        if not ready:
            raise SweepgateError(
                f"the stages {' -> '.join(_cycle(waiting))} wait for each other, so none can "
                "start; remove one of them from an 'after'"
            )
        order.append(ready[0])
        del waiting[ready[0]]
    return order


def _cycle(waiting: Mapping[str, Sequence[str]]) -> list[str]:
    """Each of these waits for another of them."""
    path = [next(iter(waiting))]
    while path[-1] not in path[:-1]:
        path.append(next(name for name in waiting[path[-1]] if name in waiting))
    return path[path.index(path[-1]) :][::-1]
