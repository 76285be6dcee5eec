"""Policies that depend on how the wrist's rotation is served, for the example campaigns.

Each is robosuite's scripted controller, which reads the objects' poses from the simulator's keys.
The wrist's rotation it takes from `wrist` alone, as a model takes it from its state vector.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from sweepgate.benchmarks.robosuite.rig import PANDA
from sweepgate.benchmarks.robosuite.teacher import Teacher
from sweepgate.contracts import rotations
from sweepgate.contracts.native import Array, Observation

# The range of the native axis-angle in the teacher's episodes of Lift and Door, with a margin.
LOWEST, HIGHEST = np.array([1.2, -1.4, -0.4]), np.array([3.3, 1.4, 0.9])


class WristPolicy:
    def __init__(self, hand_of: Callable[[Array], Rotation]) -> None:
        self._hand_of, self._controller = hand_of, Teacher()

    def act(self, observation: Observation) -> Array:
        believed = self._hand_of(observation["wrist"]).as_quat()
        return self._controller.act({**observation, "robot0_eef_quat": believed})


def load_axis_angle(weights: Path | None) -> WristPolicy:
    """It clips its input to the range that it was trained on, as normalising by quantiles does.

    The other branch of the axis-angle lies far outside that range.
    """
    return WristPolicy(lambda wrist: Rotation.from_rotvec(np.clip(wrist, LOWEST, HIGHEST)))


def load_grip_site(weights: Path | None) -> WristPolicy:
    """It reads the first two columns of the grip site's rotation matrix."""
    to_hand = Rotation.from_quat(PANDA.hand_to_grip_site).inv()
    return WristPolicy(lambda wrist: rotations.decode(wrist, "6d_columns") * to_hand)
