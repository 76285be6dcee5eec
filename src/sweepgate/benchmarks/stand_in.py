"""For a simulator that takes no snapshots, the start and the actions since stand in for one."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from sweepgate.benchmarks.base import (
    Body,
    Progress,
    Sequence,
    Simulator,
    Snapshot,
    State,
    Step,
    Subtask,
)
from sweepgate.contracts.native import Array


def start_at(sequence: Sequence) -> Snapshot:
    """The snapshot of an official start, as for a `Demonstration`."""
    return _snapshot(sequence, [], [])


def origin_of(start: Snapshot) -> tuple[Sequence, list[Array]]:
    """The sequence to reset to, and the actions to take from there, as for `replay_bare`."""
    fields = json.loads(str(start["sequence"]))
    subtasks = tuple(Subtask(**subtask) for subtask in fields.pop("subtasks"))
    actions = [start["actions"][n].astype(str(kind)) for n, kind in enumerate(start["types"])]
    return Sequence(subtasks=subtasks, **fields), actions


def steps_to_restore(start: Snapshot) -> int:
    """0 for a snapshot of the simulator's own."""
    return len(start["actions"]) if "begun" in start else 0


def with_snapshots(simulator: Simulator) -> Simulator:
    return simulator if simulator.can("snapshot") else _Replaying(simulator)


def advance(simulator: Simulator, action: Array, absolute: bool) -> Step | None:
    """Only an adapter that takes target poses needs `step`'s second argument."""
    step = simulator.step(action, True) if absolute else simulator.step(action)
    return step if isinstance(step, Step) else None


def _snapshot(
    sequence: Sequence, steps: list[tuple[Array, bool]], begun: list[tuple[int, Subtask]]
) -> Snapshot:
    return {
        "sequence": np.array(json.dumps(asdict(replace(sequence, perturbation=None)))),
        "actions": np.array([action for action, _ in steps], float),
        "types": np.array([action.dtype.str for action, _ in steps], str),  # the bits depend on it
        "absolute": np.array([absolute for _, absolute in steps], bool),
        "begun": np.array(json.dumps([(step, asdict(subtask)) for step, subtask in begun])),
    }


class _Replaying(Simulator):
    resumes = True

    def __init__(self, simulator: Simulator) -> None:
        self._own = simulator

    @property
    def renderer(self) -> str | None:  # type: ignore[override]
        return self._own.renderer

    def reset(self, sequence: Sequence) -> None:
        self._sequence = sequence
        self._steps: list[tuple[Array, bool]] = []
        self._begun: list[tuple[int, Subtask]] = []
        self._own.reset(sequence)

    def begin(self, subtask: Subtask) -> None:
        self._begun.append((len(self._steps), subtask))
        self._own.begin(subtask)

    def step(self, action: Array, absolute: bool = False) -> Step | None:
        self._steps.append((action.copy(), absolute))
        return advance(self._own, action, absolute)

    def snapshot(self) -> Snapshot:
        return _snapshot(self._sequence, self._steps, self._begun)

    def restore(self, start: Snapshot) -> None:
        sequence, actions = origin_of(start)
        self.reset(sequence)
        begun = dict(json.loads(str(start["begun"])))
        for number, action in enumerate(actions):
            if number in begun:
                self.begin(Subtask(**begun[number]))
            self.step(action, bool(start["absolute"][number]))

    def observe(self) -> dict[str, Any]:
        return self._own.observe()

    def succeeded(self) -> bool | None:
        return self._own.succeeded()

    def can(self, ability: str) -> bool:
        return ability in ("snapshot", "restore") or self._own.can(ability)

    def prepare(self, sequence: Sequence) -> bool:
        return self._own.prepare(sequence)

    def instruction(self) -> str | None:
        return self._own.instruction()

    def posture(self) -> Mapping[str, Array]:
        return self._own.posture()

    def state(self) -> State:
        return self._own.state()

    def effect(self) -> float:
        return self._own.effect()

    def objects(self) -> Mapping[str, Body]:
        return self._own.objects()

    def progress(self) -> Progress:
        return self._own.progress()

    def close(self) -> None:
        self._own.close()
