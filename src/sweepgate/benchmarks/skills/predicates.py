"""The seven atomic skills. Each compares the present with the moment its stage's turn came."""

from collections.abc import Callable

import numpy as np

from sweepgate.benchmarks._graphs import Skill
from sweepgate.benchmarks.skills.joints import travel
from sweepgate.benchmarks.skills.model import Goal, object_of
from sweepgate.benchmarks.skills.readings import Reading

ALIGNED_WITHIN = 0.04  # metres above the target: higher up, a carried part only passes over it
PARALLEL = float(np.cos(np.radians(10)))  # a greater tilt is plain to see
THROWN = 0.8  # of the way to its stop, past which a switch has been toggled


def grasp_part(goal: Goal, start: Reading, now: Reading) -> bool:
    risen = now[goal.part].position[2] - start[goal.part].position[2]
    return _pinched(goal, now) == [goal.part] and (not goal.lift or bool(risen >= goal.lift))


def align(goal: Goal, start: Reading, now: Reading) -> bool:
    return _height_on_axis(goal, now) <= ALIGNED_WITHIN


def insert(goal: Goal, start: Reading, now: Reading) -> bool:
    return _height_on_axis(goal, now) <= -goal.depth


def press_part(goal: Goal, start: Reading, now: Reading) -> bool:
    return now[goal.part].presses > start[goal.part].presses


def toggle_part(goal: Goal, start: Reading, now: Reading) -> bool:
    part = start[goal.part]
    assert part.joint is not None
    needed = THROWN * part.joint.room(part.joint.sign(goal, part.position))
    moved, pushed = _travelled(goal, start, now)
    # A switch may snap the rest of the way, so the hand need only take it half of it.
    return moved >= needed and pushed > max(needed / 2, 0.0)


def move_along(goal: Goal, start: Reading, now: Reading) -> bool:
    """On a hinge this is rotate-along, and on a slide slide-along."""
    return min(_travelled(goal, start, now)) >= travel(goal)


PREDICATES: dict[Skill, Callable[[Goal, Reading, Reading], bool]] = {
    "grasp-part": grasp_part,
    "align": align,
    "insert": insert,
    "press-part": press_part,
    "toggle-part": toggle_part,
    "rotate-along": move_along,
    "slide-along": move_along,
}


def _pinched(goal: Goal, now: Reading) -> list[str]:
    """The parts of the goal's object that are between the fingers."""
    ours = object_of(goal.part)
    return [name for name, part in now.items() if part.pinched and object_of(name) == ours]


def _height_on_axis(goal: Goal, now: Reading) -> float:
    """Above the target; infinite unless the part is held, on its Z axis and parallel to it."""
    part, target = now[goal.part], now[goal.target]
    away = part.position - target.position
    height = float(away @ target.up)
    on_axis = np.linalg.norm(away - height * target.up) <= goal.tolerance
    return height if on_axis and part.up @ target.up >= PARALLEL and _pinched(goal, now) else np.inf


def _travelled(goal: Goal, start: Reading, now: Reading) -> tuple[float, float]:
    """The joint's travel in the goal's direction: all of it, and with the hand on the part."""
    before, after = start[goal.part], now[goal.part]
    assert before.joint is not None and after.joint is not None
    sign = before.joint.sign(goal, before.position)
    return sign * (after.joint.value - before.joint.value), sign * (after.pushed - before.pushed)
