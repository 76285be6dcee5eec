"""What the judge and the teacher both know about a part's joint."""

from dataclasses import dataclass

import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.skills.model import Goal
from sweepgate.contracts.native import Array

# As the robot sees them. The camera `agentview` faces it, so its left is on the frame's right.
DIRECTIONS = {
    "forward": (1, 0, 0),
    "back": (-1, 0, 0),
    "left": (0, 1, 0),
    "right": (0, -1, 0),
    "up": (0, 0, 1),
    "down": (0, 0, -1),
}
TURNS = {"anticlockwise": 1.0, "clockwise": -1.0}  # seen from where the joint's axis points
ALONG = 0.5  # the cosine of 60°: a motion further off a direction does not go by its name


@dataclass(frozen=True)
class Joint:
    hinge: bool  # or a slide
    value: float
    limits: Array  # zeros if it has none
    axis: Array
    pivot: Array

    def sign(self, goal: Goal, position: Array) -> float:
        """Whether the value grows or falls as the part at `position` goes the goal's way."""
        if goal.direction is None:
            return 1.0
        if goal.direction in TURNS:
            return TURNS[goal.direction]
        heading = np.cross(self.axis, position - self.pivot) if self.hinge else self.axis
        along = float(heading @ DIRECTIONS[goal.direction])
        if abs(along) <= ALONG * np.linalg.norm(heading):
            raise SweepgateError(
                f"the joint of '{goal.part}' does not move it {goal.direction}, but along "
                f"{np.round(heading, 2).tolist()} (forward, left, up); change the stage's direction"
            )
        return float(np.sign(along))

    def room(self, sign: float) -> float:
        """How far it is from the limit on that side."""
        if not self.limits.any():
            return np.inf
        return float(sign * (self.limits[int(sign > 0)] - self.value))


def travel(goal: Goal) -> float:
    """How far a rotate-along or slide-along stage moves its joint."""
    return float(np.radians(goal.degrees)) or goal.distance
