"""Stages for tasks that come with a verdict alone: what the hand touches, holds and carries."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import Any, Callable

import numpy as np

from sweepgate.benchmarks._graphs import Graph, Stage, Tracker
from sweepgate.benchmarks._mujoco import releases
from sweepgate.benchmarks._mujoco.simulator import MujocoSimulator
from sweepgate.benchmarks.base import MOVED, Progress, Subtask
from sweepgate.contracts.native import Array

Check = Callable[[Any], bool]  # of the environment

WITHIN_REACH = 0.04  # metres from the grip site: half the open hand
SQUEEZE = 0.5  # the least cosine between a contact's normal and the line between the fingers
# A contact is known by the sum of its two geoms' marks.
LEFT, RIGHT, PART = 1, 2, 8


class Part:
    """A body and those attached to it, as the hand meets them."""

    def __init__(self, env: Any, body: int | str) -> None:
        model, self._data = env.sim.model._model, env.sim.data._data
        self._body, self._site = model.body(body).id, releases.grip_site(env)
        bodies = {self._body}
        for child, parent in enumerate(model.body_parentid.tolist()):  # parents come first
            if parent in bodies:
                bodies.add(child)
        self._marks = PART * np.isin(model.geom_bodyid, list(bodies))
        geoms = releases.gripper(env).important_geoms
        for mark, finger in (LEFT, "left_finger"), (RIGHT, "right_finger"):
            self._marks[[model.geom(name).id for name in geoms[finger]]] = mark
        self._pads = [model.geom(geoms[f"{side}_fingerpad"][0]).id for side in ("left", "right")]

    @property
    def position(self) -> Array:
        return self._data.xpos[self._body]

    def reached(self, env: Any) -> bool:
        away = self.position - self._data.site_xpos[self._site]
        if away @ away < WITHIN_REACH**2:
            return True
        return not {PART + LEFT, PART + RIGHT}.isdisjoint(self._contacts().tolist())

    def grasped(self, env: Any) -> bool:
        """Between the fingers. Both of them pressing on its top is no grasp."""
        contacts = self._contacts()
        if not {PART + LEFT, PART + RIGHT}.issubset(contacts.tolist()):
            return False
        line = np.subtract(*self._data.geom_xpos[self._pads])
        sideways = np.abs(self._data.contact.frame[:, :3] @ line) > SQUEEZE * np.linalg.norm(line)
        return {PART + LEFT, PART + RIGHT}.issubset(contacts[sideways].tolist())

    def over(self, target: Array, within: float) -> bool:
        x, y, _ = self.position - target
        return bool(x * x + y * y < within**2)

    def _contacts(self) -> Array:
        contact = self._data.contact
        return self._marks[contact.geom1] + self._marks[contact.geom2]


def picking(part: Part) -> list[Stage[Any]]:
    return [Stage("reach", "align", part.reached), Stage("grasp", "grasp-part", part.grasped)]


def placing(part: Part, aligned: Check, placed: Check) -> list[Stage[Any]]:
    return [*picking(part), Stage("align", "align", aligned), Stage("place", "insert", placed)]


def branch(stages: list[Stage[Any]], label: str = "") -> list[Stage[Any]]:
    """The stages one after the other. The label tells them from those of other branches."""
    named = (replace(stage, name=f"{stage.name}_{label}") if label else stage for stage in stages)
    return list(Graph.chain(*named).stages)


class StagedSimulator(MujocoSimulator):
    """It follows a graph beside the official verdict, which the graph never changes."""

    _changed = False

    @abstractmethod
    def stages(self, subtask: Subtask) -> list[Stage[Any]]: ...

    @abstractmethod
    def changed_task_done(self) -> bool:
        """The verdict on a subtask that replaces the one which the environment judges."""

    def begin(self, subtask: Subtask) -> None:
        super().begin(subtask)
        self._changed, official = subtask.replaces is not None, super().succeeded
        self._tracker: Tracker[Any] = Tracker(
            Graph(self.stages(subtask)),
            coarse=lambda _: self.effect() > MOVED,
            old_task=(lambda _: official()) if self._changed else None,
        )

    def succeeded(self) -> bool:
        return self.changed_task_done() if self._changed else super().succeeded()

    def progress(self) -> Progress:
        self._tracker.update(self.env)
        return self._tracker.progress()
