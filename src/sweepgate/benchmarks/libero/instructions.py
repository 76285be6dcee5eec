"""The tasks that differ from another in one attribute: which object, or where it goes."""

from __future__ import annotations

from functools import lru_cache

from sweepgate.benchmarks.libero.tasks import Task, suites

# The tasks of Goal share a scene, and each scene of Object holds the objects of five other tasks.
# In Spatial the goal is always the same, and the scenes of the long suites differ in their starts.
SUITES = ("libero_object", "libero_goal")


@lru_cache(None)
def neighbours(task: Task) -> list[Task]:
    """The official tasks that can be done in this one's scene."""
    if task.suite not in SUITES:
        return []
    (own,), things = task.goals(), task.things()
    return [
        other
        for other in suites()[task.suite]
        for goal in other.goals()
        if len(goal) == len(own) == 3
        and goal[0] == own[0]
        and goal[1] in things
        and (goal[1] == own[1]) != (goal[2] == own[2])
    ]
