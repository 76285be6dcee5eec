"""A script for gym-aloha's cube transfer. It finds the cube in a frame, and plans all its steps."""

from pathlib import Path

import gym_aloha
import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

PADS = np.array([0.135, 0, 0])  # between the fingers, in the frame of the gripper's link
MEETING = np.array([0, 0.5, 0.25])
HOME = np.array([0, -0.96, 1.16, 0, -0.3, 0])
DOWN = Rotation.from_euler("ZY", [180, 60], degrees=True)
ROLLED = Rotation.from_euler("x", 90, degrees=True)


class Transfer:
    """`inverted` names an arm whose gripper opens at 0. `swapped`: the right arm comes first."""

    def __init__(self, weights, inverted=None, swapped=False):
        assets = Path(gym_aloha.__file__).with_name("assets")
        self.model = mujoco.MjModel.from_xml_path(str(assets / "bimanual_viperx_transfer_cube.xml"))
        self.data, self.inverted, self.swapped = mujoco.MjData(self.model), inverted, swapped
        mujoco.mj_forward(self.model, self.data)

    def locate(self, frame):
        rows, columns = np.nonzero((frame[..., 0] > 100) & (frame[..., 1:].max(axis=-1) < 60))
        if not len(rows):
            return np.array([0.1, 0.5, 0.02])
        camera, focal = self.data.camera("top"), 240 / np.tan(np.radians(39))
        ray = camera.xmat.reshape(3, 3) @ [columns.mean() - 320, 240 - rows.mean(), -focal]
        return (camera.xpos + ray * (0.065 - camera.xpos[2]) / ray[2]) * [1, 1, 0] + [0, 0, 0.02]

    def reach(self, arm, place, turn):
        model, data, own = self.model, self.data, slice(0, 6) if arm == "left" else slice(8, 14)
        link, slopes = data.body(f"vx300s_{arm}/gripper_link"), np.zeros((6, model.nv))
        data.qpos[own] = 0, -0.3, 0.5, 0, 0.3, 0
        for _ in range(25):
            mujoco.mj_kinematics(model, data)
            mujoco.mj_comPos(model, data)
            now = Rotation.from_matrix(link.xmat.reshape(3, 3))
            point = link.xpos + now.apply(PADS)
            mujoco.mj_jac(model, data, slopes[:3], slopes[3:], point, link.id)
            error, moved = np.append(place - point, (turn * now.inv()).as_rotvec()), slopes[:, own]
            step = moved.T @ np.linalg.solve(moved @ moved.T + 1e-3 * np.eye(6), error)
            data.qpos[own] += step.clip(-0.3, 0.3)
        return data.qpos[own].copy()

    def act(self, observation):
        cube, up, back = self.locate(observation["pixels"]["top"]), [0, 0, 0.1], [0.12, 0, 0]
        above, at, held = (self.reach("right", p, DOWN) for p in (cube + up, cube, MEETING))
        waiting, taking = (self.reach("left", p, ROLLED) for p in (MEETING - back, MEETING))
        plans = {
            "left": {0: (HOME, 1), 100: (waiting, 1), 190: (waiting, 1), 230: (taking, 1)},
            "right": {0: (HOME, 1), 60: (above, 1), 100: (at, 1), 130: (at, 0), 190: (held, 0)},
        }
        plans["left"][260] = taking, 0
        blocks = []
        for arm, plan in plans.items():
            keys = np.array([np.append(*point) for point in plan.values()])
            keys[:, -1] = 1 - keys[:, -1] if arm == self.inverted else keys[:, -1]
            blocks.append(np.transpose([np.interp(range(300), list(plan), c) for c in keys.T]))
        return np.hstack(blocks[::-1] if self.swapped else blocks)
