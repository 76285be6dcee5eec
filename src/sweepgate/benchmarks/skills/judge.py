"""Following a task in a running scene."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks._graphs import Graph, Stage, Tracker
from sweepgate.benchmarks._mujoco.simulator import displacement
from sweepgate.benchmarks.base import Progress
from sweepgate.benchmarks.skills.joints import travel
from sweepgate.benchmarks.skills.model import Goal, object_of
from sweepgate.benchmarks.skills.predicates import PREDICATES
from sweepgate.benchmarks.skills.readings import Reader, Reading
from sweepgate.benchmarks.skills.tasks import JOINTS, Task

# What counts as having moved: more than a brush of the hand does, and less than any task asks.
CARRIED = 0.02  # metres
SLID = 0.004  # metres
TURNED = 0.1  # radians


class Attempt:
    """One task's way through its graph."""

    def __init__(self, task: Task, start: Reading, moved: set[str]) -> None:
        """`moved` is kept up to date by the caller: the parts whose joints have moved so far."""
        self._task, self._moved = task, moved
        self._starts = {name: start for name in task.goals if not task.earlier[name]}
        self._forbidden = {name: _forbidden(task, name) for name in task.goals}
        self._first = start
        self.tracker = Tracker(
            Graph(
                Stage(name, goal.skill, partial(self._holds, name), task.earlier[name], anew=True)
                for name, goal in task.goals.items()
            )
        )

    def update(self, now: Reading) -> None:
        self.tracker.update(now)
        for name, earlier in self._task.earlier.items():
            if name not in self._starts and all(self.tracker.reached[each] for each in earlier):
                self._starts[name] = now

    def _holds(self, name: str, now: Reading) -> bool:
        goal = self._task.goals[name]
        if self._moved & self._forbidden[name]:
            return False
        if goal.skill in JOINTS and name not in self._starts:  # its travel counts from its turn
            return False
        return PREDICATES[goal.skill](goal, self._starts.get(name, self._first), now)


class Judge:
    """It starts from the scene as it is now. Update it after each step."""

    def __init__(self, env: Any, task: Task, old_task: Task | None = None) -> None:
        self._reader = Reader(env)
        self._start = self._now = self._reader.read()
        for goal in task.goals.values():
            _check_joint(task, goal, self._start)
        objects = {object_of(goal.part) for goal in task.goals.values()}
        self.parts = [name for name in self._start if object_of(name) in objects]
        self._moved: set[str] = set()
        self._carried = False
        self._attempt = Attempt(task, self._start, self._moved)
        self._old = None if old_task is None else Attempt(old_task, self._start, self._moved)

    def update(self) -> None:
        last = self._now
        self._now = {name: part.following(last[name]) for name, part in self._reader.read().items()}
        for name, part in self._now.items():
            if part.joint and self._travel(name) >= (TURNED if part.joint.hinge else SLID):
                self._moved.add(name)
        self._carried = self._carried or self._displacement() >= CARRIED
        self._attempt.update(self._now)
        if self._old is not None:
            self._old.update(self._now)

    @property
    def succeeded(self) -> bool:
        return self._attempt.tracker.done

    def progress(self) -> Progress:
        return replace(
            self._attempt.tracker.progress(),
            coarse=self.succeeded or self._carried or not self._moved.isdisjoint(self.parts),
            old_task=None if self._old is None else self._old.tracker.done,
        )

    def effect(self) -> float:
        return max(self._displacement(), *map(self._travel, self.parts))

    def _displacement(self) -> float:
        readings = self._start, self._now
        return displacement(
            *(np.array([r[name].position for name in self.parts]) for r in readings)
        )

    def _travel(self, name: str) -> float:
        start, now = self._start[name].joint, self._now[name].joint
        return abs(now.value - start.value) if start and now else 0.0


def _forbidden(task: Task, stage: str) -> set[str]:
    """The parts on joints that have no business to move before the stage is reached.

    Without this, pressing every button in turn would do any task on them.
    """
    if task.goals[stage].skill not in JOINTS:
        return set()
    joints = {name: (object_of(name), part.moved_by) for name, part in task.scene.parts.items()}
    allowed = {
        joints[goal.part] for name, goal in task.goals.items() if stage not in task.earlier[name]
    }
    return {name for name, joint in joints.items() if joint[1] and joint not in allowed}


def _check_joint(task: Task, goal: Goal, start: Reading) -> None:
    """Only the compiled model shows whether a joint can do what a stage asks."""
    part = start[goal.part]
    if goal.skill not in JOINTS or part.joint is None:
        return
    part.joint.sign(goal, part.position)
    span = part.joint.room(1.0) + part.joint.room(-1.0)
    if travel(goal) > span:
        raise SweepgateError(
            f"{task.name}: {goal.skill} asks '{goal.part}' for {travel(goal):.3g} (metres or "
            f"radians) and its joint has a range of {span:.3g}; ask for less"
        )
    if not travel(goal) and np.isinf(span):
        raise SweepgateError(
            f"{task.name}: {goal.skill} moves '{goal.part}' towards its stop, and its joint has "
            "none; give the joint a range"
        )
