"""Gymnasium environments as a user writes them."""

import random

import gymnasium
import numpy as np
from gymnasium import spaces


class Line(gymnasium.Env):
    """Walk to a goal that the global generators place. Success is told at the last step alone."""

    action_space = spaces.Dict({"jump": spaces.Discrete(2), "step": spaces.Box(-1, 1, (1,))})
    observation_space = spaces.Box(-9, 9, (2,), float)

    def __init__(self, gain=1.0):
        self.gain = gain

    def reset(self, seed=None, options=None):
        self.place, self.goal, self.steps = 0.0, np.random.uniform(1, 2) + random.random(), 0
        return np.array([self.place, self.goal]), {}

    def step(self, action):
        assert type(action["jump"]) is int
        self.place += self.gain * float(action["step"][0]) + np.random.normal(0, 0.001)
        self.steps += 1
        gap, last = abs(self.goal - self.place), self.steps == 6
        info = {"is_success": gap < 0.1} if last else {}
        return np.array([self.place, self.goal]), -gap, False, last, info


class Wearing(Line):
    """Its reset forgets the count of `steps`, which lowers the reward, or that of `wins`."""

    observation_space = spaces.Dict(
        {
            "observation": Line.observation_space,
            "more": spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1, (2,))]),
        }
    )

    def __init__(self, counts):
        super().__init__()
        self.counts, self.count = counts, 0

    def reset(self, seed=None, options=None):
        return self.named(super().reset(seed)[0]), {}

    def step(self, action):
        seen, reward, _, last, info = super().step(action)
        won, worn = bool(info.get("is_success")), self.count
        self.count += won if self.counts == "wins" else 1
        return self.named(seen), reward - worn, False, last, {"solved": True} if won else {}

    def named(self, seen):
        return {"observation": seen, "more": (0, np.zeros(2))}


class Policy:
    def __init__(self, weights):
        pass

    def act(self, observation):
        place, goal = observation["observation"]
        np.random.random()  # which must not move the environment's noise
        return [0, np.clip(goal - place, -1, 1)]


gymnasium.register("Line-v0", Line, max_episode_steps=20)
for counts in "steps", "wins":
    gymnasium.register(f"{counts}-v0", Wearing, max_episode_steps=20, kwargs={"counts": counts})
for number in range(3):
    gymnasium.register(f"Line{number}-v0", Line, max_episode_steps=20)
