"""A benchmark on the small core alone: two arms of three joints, each with a gripper.

It takes joint targets, and has a reward and a camera that is not square, but no snapshot.
"""

import numpy as np

from sweepgate.base.lazy import Later, LazyDict
from sweepgate.benchmarks.base import Benchmark, Sequence, Simulator, Step, Subtask
from sweepgate.benchmarks.settings import read_count, read_suites
from sweepgate.contracts.native import Actions, Camera, Conventions, Part

ARMS, STEP_LIMIT, SPEED, SHAPE = ("left", "right"), 15, 0.2, (24, 40)
OPEN, CLOSE = 1.0, 0.0
ACTIONS = Actions(
    *(
        part
        for arm in ARMS
        for part in (
            Part("joint_position", 3, arm, "absolute", low=-3, high=3),
            Part("gripper", arm=arm, open=OPEN, close=CLOSE),
        )
    )
)


class Arms(Simulator):
    def __init__(self, view, options):
        self.cameras, self.options, self.wear = view.cameras, options, 0.0
        self.renderer = "numpy" if view.cameras else None

    def reset(self, sequence):
        random = np.random.RandomState(sequence.condition)
        self.joints, self.grips = random.uniform(1.0, 1.5, (2, 3)), np.full(2, OPEN)
        self.goal = self.joints + random.uniform(0.4, 0.9, (2, 3)) * random.choice([-1, 1], (2, 3))
        if self.options.get("goal_at_zero"):
            self.goal *= 0
        self.steps = 0

    def step(self, action):
        rows = action.reshape(2, 4)
        self.joints = self.joints + np.clip(rows[:, :3] - self.joints, -SPEED, SPEED)
        self.grips, self.steps = rows[:, 3].clip(0, 1), self.steps + 1
        if self.options.get("wears") and self.succeeded():  # only a grasp leaves a trace
            self.wear += 1e-3
            self.joints = self.joints + self.wear
        return Step(
            -float(np.abs(self.goal - self.joints).sum()), self.steps == self.options.get("ends")
        )

    def observe(self):
        frames = {name: Later(self.draw) for name in self.cameras}
        return LazyDict(joints=self.joints.ravel().copy(), goal=self.goal.ravel().copy(), **frames)

    def succeeded(self):
        return bool(np.abs(self.goal - self.joints).max() < 0.05 and self.grips.max() < 0.5)

    def posture(self):
        return {f"{arm}.joints": self.joints[number] for number, arm in enumerate(ARMS)}

    def draw(self):
        rows, columns = np.indices(SHAPE)
        waves = [np.sin(rows * a / 3) + np.cos(columns * b / 3) for a, b in self.joints.T]
        return (128 + 50 * np.stack(waves, axis=-1)).astype(np.uint8)


class TwoArms(Benchmark):
    conventions = Conventions(
        {"wide": Camera(("wide",), SHAPE, draws="one size")}, ("wide",), actions=ACTIONS
    )
    packages = ("numpy",)
    perturbs = False

    def __init__(self, settings):
        super().__init__(settings)
        self.suites, self.count = (
            read_suites(settings, ["pose"], ["pose"]),
            read_count(settings, 20),
        )
        self.success_at = settings.options.get("success_at", "first")
        self.ends_at_success = not settings.options.get("goes_on")

    def sequences(self):
        return [
            Sequence("pose", k, (Subtask("pose", "take the pose"),), k) for k in range(self.count)
        ]

    def step_limit(self, sequence):
        return STEP_LIMIT

    def simulator(self, view, fast=True):
        return Arms(view, self.settings.options)


class Taught(TwoArms):
    def teacher(self):
        return Policy()


class Policy:
    """`degrees`: it answers in those, grippers first, with 1 to close. `leaves`: it lets go."""

    def __init__(self, weights=None, degrees=False, leaves=None, speed=1.0):
        self.degrees, self.leaves, self.speed = degrees, leaves, speed

    def reset(self, seed):
        self.steps = 0

    def act(self, observation):
        self.steps += 1
        joints, goal = observation["joints"], observation["goal"]
        target = (joints + self.speed * (goal - joints)).reshape(2, 3)
        closes = np.abs(goal - joints).max() < SPEED and self.steps < (self.leaves or np.inf)
        if self.degrees:
            return np.concatenate([[closes, closes], np.degrees(target).ravel()])
        return np.column_stack([target, np.full(2, CLOSE if closes else OPEN)]).ravel()
