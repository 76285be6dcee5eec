"""CALVIN's own observations and actions."""

from __future__ import annotations

from sweepgate.benchmarks.calvin.scenes import CLOSE, OPEN, POSITION_SCALE, ROTATION_SCALE
from sweepgate.contracts.native import ActionSpace, Camera, Conventions, Observation, RobotState


def _robot(observation: Observation) -> RobotState:
    from scipy.spatial.transform import Rotation

    robot_obs = observation["robot_obs"]
    return RobotState(
        eef_position=robot_obs[:3],
        eef_quaternion=Rotation.from_euler("xyz", robot_obs[3:6]).as_quat(),
        gripper_joints=robot_obs[6:7],  # CALVIN reports the sum of the two fingers
        joints=robot_obs[7:14],
        eef_euler=robot_obs[3:6],
    )


def _camera(name: str, size: int) -> Camera:
    depth = "depth_obs", f"depth_{name}"
    return Camera(("rgb_obs", f"rgb_{name}"), size, "native", depth, on_wrist=name == "gripper")


CONVENTIONS = Conventions(
    cameras={"static": _camera("static", 200), "gripper": _camera("gripper", 84)},
    default_cameras=("static", "gripper"),
    robot=_robot,
    actions=ActionSpace(OPEN, CLOSE, POSITION_SCALE, ROTATION_SCALE, "euler", binary_gripper=True),
    control_hz=30,
)
