"""A benchmark in numpy alone: move a point to its goal and close the gripper there.

Each start has a `lot`, and every ten starts hold the lots 0.05, 0.15 ... 0.95 once. So a `Rated`
policy, which tries only where the lot is below its rate, scores exactly that rate.
"""

import numpy as np

from sweepgate.base.lazy import Later, LazyDict
from sweepgate.benchmarks.base import Benchmark, Replay, Sequence, Simulator, State, Subtask
from sweepgate.benchmarks.settings import read_count, read_suites
from sweepgate.contracts.native import ActionSpace, Camera, Conventions, RobotState

STARTS, STEP_LIMIT, SCALE, REACH = 20, 12, 0.05, 0.01
OPEN, CLOSE = -1.0, 1.0


def robot(seen):
    return RobotState(seen["hand"], np.array([0.0, 0, 0, 1]), seen["fingers"], seen["hand"])


class Point(Simulator):
    resumes = True

    def __init__(self, view):
        self.view = view
        self.renderer = "numpy" if view.cameras else None

    def reset(self, sequence):
        random = np.random.default_rng(sequence.index)
        goal = random.uniform(0.08, 0.15, 3) * random.choice([-1, 1], 3)
        lot = (3 * sequence.index % 10 + 0.5) / 10
        self.values = np.array([*random.uniform(-0.01, 0.01, 3), OPEN, *goal, lot, 0.0])

    def restore(self, start):
        self.values = np.array(start["values"])

    def snapshot(self):
        return {"values": self.values.copy()}

    def begin(self, subtask):
        pass

    def step(self, action, absolute=False):
        self.values[:3] += SCALE * np.clip(action[:3], -1, 1)
        self.values[3] = np.clip(action[3], OPEN, CLOSE)
        if self.values[3] > 0 and np.abs(self.values[:3] - self.values[4:7]).max() < REACH:
            self.values[8] = 0.1

    def observe(self):
        hand, fingers, goal, lot, _ = np.split(self.values.copy(), [3, 4, 7, 8])
        frames = {
            f"{name}_image": Later(lambda side=side: self.draw(side))
            for name, side in self.view.cameras.items()
        }
        return LazyDict(hand=hand, fingers=fingers, goal=goal, lot=lot, **frames)

    def draw(self, side):
        """The hand is a red blob and the goal a green one, seen from above."""
        x, y = np.meshgrid(*[np.linspace(-0.3, 0.3, side)] * 2)
        blobs = [np.exp(-((x - a) ** 2 + (y - b) ** 2) / 0.01) for a, b in self.places()]
        return (40 + 200 * np.stack([*blobs, x + 0.3], axis=-1)).astype(np.uint8)

    def places(self):
        return self.values[:2], self.values[4:6]

    def succeeded(self):
        return bool(self.values[8])

    def effect(self):
        return float(self.values[8])

    def state(self):
        return State(self.values[:4].copy(), self.values[4:].copy())

    def close(self):
        pass


class Toy(Benchmark):
    """It has no camera."""

    conventions = Conventions(
        {}, (), robot, ActionSpace(OPEN, CLOSE, SCALE, turns=False, absolute=False)
    )

    def __init__(self, settings):
        super().__init__(settings)
        self.suites = read_suites(settings, ["reach", "touch"], ["reach"])
        self.count = read_count(settings, STARTS)

    def sequences(self):
        return [
            Sequence(suite, index, (Subtask(suite, f"{suite} the goal"),), index)
            for suite in self.suites
            for index in range(self.count)
        ]

    def step_limit(self, sequence):
        return STEP_LIMIT

    def identity(self):
        return {"toy": "1"}

    def simulator(self, view, fast=True):
        return Point(view)

    def replay_bare(self, demonstration):
        point = Point(type("View", (), {"cameras": {}}))
        point.restore(demonstration.start)
        states, completion = [point.state().flat], None
        for steps, action in enumerate(demonstration.actions, 1):
            point.step(action)
            states.append(point.state().flat)
            completion = completion or (steps if point.succeeded() else None)
        return Replay(np.array(states), completion)

    def teacher(self):
        return Teacher()


class Filmed(Toy):
    conventions = Conventions(
        {"top": Camera(("top_image",), 32, "native")}, ("top",), robot, Toy.conventions.actions
    )


class Teacher:
    def reset(self, seed):
        pass

    def act(self, observation):
        way = (observation["goal"] - observation["hand"]) / SCALE
        return np.array([*np.clip(way, -1, 1), CLOSE if np.abs(way).max() <= 1 else OPEN])
