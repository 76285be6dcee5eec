"""One of vla-eval's benchmark objects at a time, as a `Simulator`."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from copy import deepcopy
from typing import TYPE_CHECKING, Any

import numpy as np

from sweepgate.base.lazy import Later, LazyDict, numbers
from sweepgate.benchmarks.base import Body, Sequence, Simulator, State, Step
from sweepgate.benchmarks.calls import Calls
from sweepgate.benchmarks.vla_eval import scenes
from sweepgate.contracts.native import Array, View

if TYPE_CHECKING:
    from sweepgate.benchmarks.vla_eval.benchmark import VlaEval

FRAMES = "images"
RETRIES = 3  # a start that is drawn from a few may come again by chance
SAME_START = 1e-4  # metres or radians
SAME_PICTURE = 0.5  # grey levels, on average


class VlaEvalSimulator(Simulator):
    def __init__(self, benchmark: VlaEval, view: View) -> None:
        self._benchmark, self._view = benchmark, view
        self.renderer = f"vla-eval ({benchmark.render})" if view.cameras else None
        self._calls, self._loop = Calls(benchmark.notes), asyncio.new_event_loop()
        self._own: Any = None
        self._task: tuple[str, int] | None = None
        self._next = 0  # the episode that comes next in vla-eval's own order

    def _ask(self, method: str, *arguments: Any) -> Any:
        with self._calls():
            return self._loop.run_until_complete(getattr(self._own, method)(*arguments))

    def _open(self, task: tuple[str, int]) -> None:
        self._free()
        self._calls.seed(0)  # it runs on from there, unless the benchmark seeds it
        with self._calls():
            self._own = self._benchmark.make(task[0])
            self._tasks = self._own.get_tasks()
        self._task, self._next = task, 0

    def start(self, task: tuple[str, int], episode: int) -> None:
        if self._task != task:
            self._open(task)
        self._ask("start_episode", {**self._tasks[task[1]], "episode_idx": episode})
        self._seen, self._next = self._ask("get_observation"), episode + 1
        self._result: Mapping[str, Any] = {"success": False}

    def _is_counted(self, task: tuple[str, int]) -> bool:
        """Whether a start depends on how many came before, as with one generator for all."""
        known = self._benchmark.counted
        if task[0] not in known:
            self._open(task)
            self.start(task, 0)
            first = self.state().flat, deepcopy(self.frames())
            known[task[0]] = not all(self._starts_as(task, *first) for _ in range(RETRIES))
            self._free()
        return known[task[0]]

    def _starts_as(self, task: tuple[str, int], state: Array, frames: Mapping[str, Array]) -> bool:
        self.start(task, 0)
        now, drawn = self.state().flat, self.frames()
        gaps = [np.abs(frames[name].astype(float) - drawn[name]).mean() for name in frames]
        same = now.shape == state.shape and np.allclose(now, state, 0, SAME_START)
        return same and max(gaps, default=0) <= SAME_PICTURE

    def prepare(self, sequence: Sequence) -> bool:
        """Go through the starts before it, so that it is the one that vla-eval would give."""
        task, episode = (sequence.suite, sequence.condition["task"]), sequence.condition["episode"]
        if not self._is_counted(task):
            return False
        if self._task != task or self._next > episode:
            self._open(task)
        if self._next < episode:
            self.start(task, self._next)
            # A first step can change later starts: ManiSkill2's goal is invisible before it.
            self.step(self._benchmark.conventions.actions.hold(self.posture()))
        return self._next < episode

    def reset(self, sequence: Sequence) -> None:
        while self.prepare(sequence):
            pass
        self.start((sequence.suite, sequence.condition["task"]), sequence.condition["episode"])

    def step(self, action: Array, absolute: bool = False) -> Step:
        self._ask("apply_action", {"actions": np.array(action)})
        if not (ended := self._ask("is_done")):
            self._seen = self._ask("get_observation")
        self._result = self._ask("get_result")
        return Step(ended=bool(ended))

    def observe(self) -> LazyDict:
        """The frames are drawn already, but one that nobody reads need not be copied or sent."""
        seen = LazyDict(deepcopy({key: own for key, own in self._seen.items() if key != FRAMES}))
        if names := self._view.cameras:
            seen[FRAMES] = LazyDict((name, Later(self.frames()[name].copy)) for name in names)
        return seen

    def frames(self) -> Mapping[str, Array]:
        return self._seen.get(FRAMES, {})

    def instruction(self) -> str | None:
        return self._seen.get("task_description") or None

    def succeeded(self) -> bool | None:
        return bool(self._result["success"]) if "success" in self._result else None

    def posture(self) -> Mapping[str, Array]:
        actions, now = self._benchmark.conventions.actions, self._seen.get("states")
        return {p.name: np.array(now)[actions.columns(p)] for p in actions.parts if p.is_target}

    def objects(self) -> Mapping[str, Body]:
        return scenes.objects_of(self._own)

    def state(self) -> State:
        return scenes.state_of(self._own) or State(np.empty(0), numbers(self._seen))

    def _free(self) -> None:
        own, self._own, self._task = self._own, None, None
        if own is not None:
            own.cleanup()

    def close(self) -> None:
        self._free()
        self._loop.close()
