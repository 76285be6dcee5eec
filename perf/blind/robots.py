"""Three robots in numpy. Each has its dynamics, and a controller that solves its task."""

import numpy as np

from sweepgate.base.lazy import Later, LazyDict
from sweepgate.benchmarks.base import (
    Benchmark,
    Demonstration,
    Progress,
    Sequence,
    Simulator,
    Step,
    Subtask,
)
from sweepgate.contracts.native import Actions, ActionSpace, Camera, Conventions, Part, RobotState

SIDE, FIELD = 24, 0.2  # of the frame, in pixels; half of what it shows, in metres
GRID = (np.indices((SIDE, SIDE)) + 0.5) / SIDE * 2 * FIELD - FIELD
TABLE = np.array([70.0, 110, 150])


def draw(place, table=TABLE):
    blob = np.exp(-((GRID - place[:, None, None]) ** 2).sum(axis=0) / 0.001)[..., None]
    return (table + blob * ([250, 30, 30] - table)).astype(np.uint8)


def locate(frame):
    """Where the red thing is."""
    red = np.maximum(frame[..., 0].astype(float) - frame[..., 2], 0) + 1e-6
    return (GRID * red).sum(axis=(1, 2)) / red.sum()


class Arm:
    """Reach a block, turn the hand to it, grasp it and lift it."""

    limit, stages = 40, ("reach", "grasp", "lift")
    conventions = Conventions(
        {"top": Camera(("image",), SIDE, draws="one size")},
        ("top",),
        lambda seen: RobotState(seen["hand"], seen["wrist"], seen["fingers"], seen["hand"]),
        ActionSpace(-1, 1, 0.04, 0.3, absolute=False),
        quaternion_key="wrist",
    )

    def __init__(self, random, home=0.0):
        self.hand = np.array([home, 0.0, 1.0]) + random.normal(0, 0.015, 3)
        self.block = np.array([*random.uniform(-0.13, 0.13, 2), 0.82])
        self.yaw, self.angle = random.normal(0, 0.1), random.uniform(-1, 1)
        self.fingers, self.held = 1.0, False

    def observe(self):
        return {
            "hand": self.hand.copy(),
            "wrist": np.array([0, 0, np.sin(self.yaw / 2), np.cos(self.yaw / 2)]),
            "fingers": np.array([self.fingers]),
            "block": self.block.copy(),
            "angle": np.array([self.angle]),
        }

    def step(self, action):
        action = action.clip(-1, 1)
        self.hand, self.yaw = self.hand + 0.04 * action[:3], self.yaw + 0.3 * action[5]
        gap, closes = np.linalg.norm(self.hand - self.block), action[6] > 0.2
        near = gap < 0.035 and abs(self.yaw - self.angle) < 0.2
        self.held = closes and (self.held or (near and self.fingers > 0.7))
        if closes or action[6] < -0.2:
            self.fingers = 0.5 if self.held else float(not closes)
        self.block = self.hand.copy() if self.held else np.array([*self.block[:2], 0.82])
        reward = 1 if self.held else -gap - 0.1 * abs(self.yaw - self.angle)
        return reward, (gap < 0.05, self.held, self.held and self.block[2] > 0.9)

    @staticmethod
    def control(seen, gain=1.0):
        if abs(seen["fingers"][0] - 0.5) < 0.2:
            return np.array([0, 0, 1.0, 0, 0, 0, 1])
        way = seen["block"] - seen["hand"]
        turn = seen["angle"][0] - 2 * np.arctan2(*seen["wrist"][2:])
        closes = way @ way < 0.025**2 and abs(turn) < 0.15 and seen["fingers"][0] > 0.7
        motion = gain * np.array([*way / 0.07, 0, 0, turn / 0.6])
        return np.append(motion.clip(-1, 1), 1.0 if closes else -1.0)

    def posture(self):
        return {}


class TwoArms:
    """Bring each arm's joints to a goal, and close both grippers there."""

    limit, stages = 25, ("left", "right", "grasp")
    conventions = Conventions(
        actions=Actions(
            *(
                part
                for arm in ("left", "right")
                for part in (
                    Part("joint_position", 3, arm, "absolute", low=-3, high=3),
                    Part("gripper", arm=arm, open=1, close=0),
                )
            )
        )
    )

    def __init__(self, random, home=0.0):
        rest = np.array([0.5, -0.9, 1.2, -0.4, 0.8, -1.0])
        self.joints, self.goal = (
            rest + random.normal(0, 0.05, 6),
            rest + random.uniform(-0.7, 0.7, 6),
        )

    def observe(self):
        return {"joints": self.joints.copy(), "goal": self.goal.copy()}

    def step(self, action):
        rows = action.reshape(2, 4)
        self.joints = self.joints + (rows[:, :3].ravel() - self.joints).clip(-0.1, 0.1)
        gaps = np.abs(self.goal - self.joints)
        there = gaps.reshape(2, 3).max(axis=1) < 0.08
        return -gaps.sum(), (*there, there.all() and rows[:, 3].max() < 0.5)

    @staticmethod
    def control(seen, gain=1.0):
        way = seen["goal"] - seen["joints"]
        targets = seen["joints"] + (0.6 * gain * way).clip(-0.15, 0.15)
        grip = float(np.abs(way).max() > 0.2)
        return np.column_stack([targets.reshape(2, 3), [grip, grip]]).ravel()

    def posture(self):
        return {"left.joints": self.joints[:3], "right.joints": self.joints[3:]}


class Drone:
    """Come to rest at a goal. An action is a plain vector, its acceleration."""

    limit, stages = 40, ("approach", "rest")
    conventions = Conventions(actions=Actions(Part("vector", 3)))

    def __init__(self, random, home=0.0):
        self.place, self.speed = np.array([0, 0, 2.0]) + random.normal(0, 0.1, 3), np.zeros(3)
        self.goal = np.array([0, 0, 2.0]) + random.uniform(0.3, 1, 3) * random.choice([-1, 1], 3)

    def observe(self):
        return {"place": self.place.copy(), "speed": self.speed.copy(), "goal": self.goal.copy()}

    def step(self, action):
        self.speed = 0.9 * self.speed + 0.04 * action.clip(-1, 1)
        self.place = self.place + self.speed
        gap = np.linalg.norm(self.goal - self.place)
        return -gap, (gap < 0.3, gap < 0.1 and np.linalg.norm(self.speed) < 0.03)

    @staticmethod
    def control(seen, gain=1.0):
        return (gain * (2 * (seen["goal"] - seen["place"]) - 9 * seen["speed"])).clip(-1, 1)

    def posture(self):
        return {}


ROBOTS = {"arm": Arm, "two arms": TwoArms, "drone": Drone}


class World(Simulator):
    """A start is a seed and a home pose, and whatever has changed since."""

    resumes = True

    def __init__(self, robot, view, options):
        self.kind, self.view, self.options = robot, view, options
        self.renderer = "numpy" if view.cameras else None

    def reset(self, sequence):
        self.restore({"seed": np.array(sequence.index), "home": self.options.get("home", 0.0)})

    def restore(self, start):
        self.robot = self.kind(np.random.default_rng(int(start["seed"])), float(start["home"]))
        vars(self.robot).update({key: start[key][()] for key in vars(self.robot) if key in start})
        self.reached, self.done = np.zeros(len(self.kind.stages), bool), False

    def snapshot(self):
        return {key: np.array(v) for key, v in (vars(self.robot) | {"seed": 0, "home": 0}).items()}

    def step(self, action, absolute=False):
        reward, now = self.robot.step(action)
        self.reached, self.done = self.reached | now, bool(now[-1])
        return Step(reward)

    def observe(self):
        table = np.array(self.options.get("table", TABLE), float)
        frames = {"image": Later(lambda: draw(self.robot.block[:2], table))}
        return LazyDict(self.robot.observe(), **(frames if self.view.cameras else {}))

    def succeeded(self):
        return self.done

    def progress(self):
        return Progress(dict(zip(self.kind.stages, self.reached.tolist(), strict=True)))

    def posture(self):
        return self.robot.posture()


class Teacher:
    def __init__(self, robot):
        self.act = robot.control

    def reset(self, seed):
        pass


class Generated(Benchmark):
    """Options: `robot`; `home` and `table`, where they are not those of the demonstrations."""

    packages = ("numpy",)

    def __init__(self, settings):
        super().__init__(settings)
        self.robot = ROBOTS[settings.options["robot"]]
        self.conventions = self.robot.conventions

    def sequences(self):
        return [Sequence("task", k, (Subtask("task", "do the task"),), k) for k in range(100)]

    def step_limit(self, sequence):
        return self.robot.limit

    def simulator(self, view, fast=True):
        return World(self.robot, view, self.settings.options)

    def teacher(self):
        return Teacher(self.robot)

    def demonstrations(self, path):
        for seed in range(1000, 1008):
            robot, actions, done = self.robot(np.random.default_rng(seed)), [], False
            frames = {"top": draw(robot.block[:2])} if self.conventions.cameras else {}
            states = []
            while not done:
                states.append(np.concatenate(list(robot.observe().values())))
                actions.append(robot.control(robot.observe()))
                done = robot.step(actions[-1])[1][-1]
            start = {"seed": np.array(seed), "home": np.array(0.0)}
            subtask = self.sequences()[0].subtasks[0]
            yield Demonstration(
                str(seed), "task", subtask, start, np.array(actions), np.array(states), None, frames
            )
