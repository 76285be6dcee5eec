"""`benchmark.options`: the robots, their controller, the reward and the end of an episode."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from sweepgate.benchmarks._mujoco.conventions import CONTROL_HZ
from sweepgate.benchmarks.settings import option

JOINTS = {"Panda": 7, "Sawyer": 7, "IIWA": 7, "Jaco": 7, "Kinova3": 7, "UR5e": 6, "Baxter": 7}
CONTROLLERS = ("OSC_POSE", "OSC_POSITION", "JOINT_POSITION", "JOINT_VELOCITY", "JOINT_TORQUE")
GRIPPERS = {  # and the columns of their commands
    "default": 1,
    "PandaGripper": 1,
    "RethinkGripper": 1,
    "JacoThreeFingerGripper": 1,
    "JacoThreeFingerDexterousGripper": 3,
    "Robotiq85Gripper": 1,
    "Robotiq140Gripper": 1,
    "RobotiqThreeFingerGripper": 1,
    "RobotiqThreeFingerDexterousGripper": 4,
}
PLACEMENTS = ("single-arm-opposed", "single-arm-parallel")


def _are_robots(value: Any) -> bool:
    names = value if isinstance(value, list) else [value]
    return 1 <= len(names) <= 2 and all(isinstance(n, str) and n in JOINTS for n in names)


def _is_positive(value: Any) -> bool:
    return type(value) in (int, float) and 0 < value < 1e6


@dataclass(frozen=True)
class Options:
    robots: str | list[str] = option("Panda", _are_robots, f"one or two of {', '.join(JOINTS)}")
    controller: str = option("OSC_POSE", CONTROLLERS)
    gripper: str = option("default", GRIPPERS)
    env_configuration: str = option(PLACEMENTS[0], PLACEMENTS)  # of two robots
    control_freq: int = option(CONTROL_HZ, lambda v: type(v) is int and 0 < v <= 500, "1 to 500")
    reward_shaping: bool = option(False, (True, False))
    reward_scale: float = option(1.0, _is_positive, "a number above 0")
    fixed_length: bool = option(False, (True, False))  # or else the first success ends an episode
    success: str = option("first", ("first", "last"))

    @property
    def keeps_reward(self) -> bool:
        """A sparse reward that ends with the first success says nothing of its own."""
        return self.reward_shaping or self.fixed_length
