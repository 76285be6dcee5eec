"""Policies for `pd_ee_delta_pos` that read the objects' poses. They need numpy alone."""

import hashlib

import numpy as np

OPEN, CLOSE, CHUNK = 1.0, -1.0, 8


def towards(way, gripper):
    """A chunk that comes to rest there."""
    gains = np.array([0.5, 0.6, 0.55, 0.45, 0.3, 0.15, 0, 0])[:, None]
    return np.hstack([np.clip(gains * way / 0.1, -1, 1), np.full((CHUNK, 1), gripper)])


class Chunked:
    """It keeps a digest of all that it is shown, frames included."""

    def __init__(self, task):
        self.task = task
        self.reset(0)

    def reset(self, seed):
        self.turn, self.digest = 0, hashlib.sha256()

    def act(self, observation):
        extra = observation["extra"]
        frames = [each["rgb"] for each in observation.get("sensor_data", {}).values()]
        for values in *extra.values(), *frames:
            self.digest.update(np.asarray(values).tobytes())
        self.turn += 1
        return getattr(self, self.task.partition("-")[0])(extra).astype(np.float32)

    def grasping(self, hand, cube, then):
        if self.turn <= 2:
            return towards(cube - hand + [0, 0, 0.04 * (self.turn == 1)], OPEN)
        return towards(cube - hand, CLOSE) if self.turn == 3 else then()

    def PickCube(self, extra):
        hand, cube = extra["tcp_pose"][:3], extra["obj_pose"][:3]
        return self.grasping(hand, cube, lambda: towards(extra["goal_pos"] - cube, CLOSE))

    def StackCube(self, extra):
        hand, cube, base = (extra[key][:3] for key in ("tcp_pose", "cubeA_pose", "cubeB_pose"))
        way = {4: [0, 0, 0.08], 5: base - cube + [0, 0, 0.07], 6: base - cube + [0, 0, 0.04]}
        own = towards(np.array(way.get(self.turn, [0, 0, 0])), CLOSE if self.turn < 7 else OPEN)
        return self.grasping(hand, cube, lambda: own)

    def PushCube(self, extra):
        hand, cube = extra["tcp_pose"][:3], extra["obj_pose"][:3]
        behind = cube - hand - [0.05, 0, 0]
        return towards(behind if self.turn <= 2 else np.add(behind, [0.08, 0, 0]), CLOSE)

    def TwoRobotPickCube(self, extra):
        """The left hand pushes the cube across, and the right one lifts it to the goal."""
        left, right, cube = (extra[k][:3] for k in ("left_arm_tcp", "right_arm_tcp", "cube_pose"))
        if self.turn <= 5:
            push = cube - left + [0, -0.06 if self.turn <= 2 else 0.03, 0.06 * (self.turn == 1)]
            return np.hstack([towards(push, CLOSE), towards(np.zeros(3), OPEN)])
        away = towards(np.array([0, -0.15, 0.1]) * (self.turn == 6), CLOSE)
        self.turn -= 5
        own = self.grasping(right, cube, lambda: towards(extra["cube_to_goal_pos"], CLOSE))
        self.turn += 5
        return np.hstack([away, own])


def load(weights, task):
    return Chunked(task)
