"""What the observation says of the robot, on our path and on the stock simulator."""

from collections.abc import Iterator

import numpy as np
import scipy

from sweepgate.contracts.native import RobotState
from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding, fault
from sweepgate.rollout.replay import divergence

SAME_STATE = 1e-4
TOLERANCE = 0.01  # metres or radians: a hundred times what states this close can explain


def check_reports(context: Context) -> Iterator[Finding]:
    """Nothing, unless they differ in a state that both simulators share."""
    for ours, bare in zip(context.replays, context.bare_replays, strict=True):
        same = divergence(ours.states, bare.states)[:2].max() <= SAME_STATE
        if same and ours.reported and bare.reported and (gap := _gap(ours.reported, bare.reported)):
            yield fault(
                "The adapter reports the robot otherwise than the stock simulator does.",
                f"in the same state, our observation differs from the stock simulator's: {gap}",
                "check the frame and the units in which the benchmark adapter reports the robot",
            )
            return


def _gap(ours: RobotState, bare: RobotState) -> str | None:
    turn = (
        scipy.spatial.transform.Rotation.from_quat(ours.eef_quaternion)
        * scipy.spatial.transform.Rotation.from_quat(bare.eef_quaternion).inv()
    )
    if turn.magnitude() > TOLERANCE:
        return f"the hand's orientation is turned by {np.degrees(turn.magnitude()):.0f}°"
    for part in ("eef_position", "gripper_joints", "joints"):
        if (gap := np.abs(getattr(ours, part) - getattr(bare, part)).max(initial=0)) > TOLERANCE:
            return f"{part} is off by {gap:.2g}"
    return None
