"""Following one subtask through its graph."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic

from sweepgate.benchmarks._graphs.graph import Graph, World
from sweepgate.benchmarks.base import Progress


class Tracker(Generic[World]):
    """Make one when a subtask begins, and update it after each step. What was reached stays so.

    `coarse` and `old_task` are predicates for the fields of `Progress` with those names.
    """

    def __init__(
        self,
        graph: Graph[World],
        coarse: Callable[[World], bool] | None = None,
        old_task: Callable[[World], bool] | None = None,
    ) -> None:
        self.graph = graph
        self.reached = {stage.name: False for stage in graph.stages}
        self.too_early: set[str] = set()  # stages that have held since before their turn
        self._coarse, self._old_task = coarse, old_task
        self._moved = self._did_old_task = False

    def update(self, world: World) -> None:
        """Several stages can be reached in one step. Updating twice on one world does no harm."""
        for stage in self.graph.stages:
            due = all(self.reached[name] for name in stage.after)
            if self.reached[stage.name] or not (due or stage.anew):
                continue
            if not stage.holds(world):
                self.too_early.discard(stage.name)
            elif not due:
                self.too_early.add(stage.name)
            elif stage.name not in self.too_early:
                self.reached[stage.name] = True
        if self._coarse is not None:
            self._moved = self._moved or bool(self._coarse(world))
        if self._old_task is not None:
            self._did_old_task = self._did_old_task or bool(self._old_task(world))

    @property
    def done(self) -> bool:
        return all(self.reached.values())

    def progress(self) -> Progress:
        return Progress(
            dict(self.reached),
            None if self._coarse is None else self._moved,
            None if self._old_task is None else self._did_old_task,
            {stage.name: stage.after for stage in self.graph.stages},
        )
