"""Sound policies: a script with a gain of its own, or a network cloned from the controller."""

from functools import cache

import numpy as np

from perf.blind.robots import ROBOTS, locate

WIDTH, BATCH, EPISODES = 64, 128, 150


@cache
def training_data(name):
    """Observations by key, and the controller's actions, along episodes that noise disturbs."""
    kind, random, seen, actions = ROBOTS[name], np.random.default_rng(0), [], []
    for _ in range(EPISODES):
        robot, noise = kind(random), random.uniform(0, 0.5) * kind.conventions.actions.stride
        for _ in range(kind.limit):
            seen.append(robot.observe())
            actions.append(kind.control(seen[-1]))
            if robot.step(actions[-1] + noise * random.normal(size=len(noise)))[1][-1]:
                break
    return {key: np.array([each[key] for each in seen]) for key in seen[0]}, np.array(actions)


@cache
def network(name, steps, seed):
    """Two hidden layers, after so many steps of Adam. Joint targets are learned as changes."""
    seen, actions = training_data(name)
    inputs, random = np.hstack(list(seen.values())), np.random.default_rng(seed)
    centre, spread = inputs.mean(axis=0), inputs.std(axis=0) + 1e-3
    wanted = actions - _base(seen)
    size = wanted.std(axis=0) + 1e-3
    inputs, wanted = ((inputs - centre) / spread).astype("f"), (wanted / size).astype("f")
    sizes = [inputs.shape[1], WIDTH, WIDTH, wanted.shape[1]]
    weights = [
        random.normal(0, (1 / a) ** 0.5, (a + 1, b)).astype("f")
        for a, b in zip(sizes, sizes[1:], strict=False)  # noqa: RUF007
    ]
    first, second = ([0 * each for each in weights] for _ in range(2))

    def forward(values):
        layers = [values]
        for each in weights:
            values = layers[-1] @ each[:-1] + each[-1]
            layers.append(values if each is weights[-1] else np.maximum(values, 0))
        return layers

    for step in range(1, steps + 1):
        rows = random.integers(len(inputs), size=BATCH)
        layers = forward(inputs[rows])
        error = (layers[-1] - wanted[rows]).clip(-0.3, 0.3) / BATCH
        for n in 2, 1, 0:
            slope = np.vstack([layers[n].T @ error, error.sum(axis=0)])
            error = error @ weights[n][:-1].T * (layers[n] > 0)
            first[n], second[n] = 0.9 * first[n] + 0.1 * slope, 0.99 * second[n] + 0.01 * slope**2
            scale = np.sqrt(second[n] / (1 - 0.99**step)) + 1e-8
            weights[n] -= 0.005 * (1.05 - step / steps) * first[n] / scale

    def act(observation):
        values = (np.concatenate([observation[key] for key in seen]) - centre) / spread
        return forward(values)[-1] * size + _base(observation)

    return act


def _base(seen):
    if "joints" not in seen:
        return 0.0
    return np.insert(seen["joints"], [3, 6], 0.0, axis=-1)


class Sound:
    """`steps` of training, or None for the script. It fumbles a share `blind` of starts."""

    def __init__(self, robot, steps, seed, gain, noise, vision, chunk, blind):
        self.kind, self.noise, self.vision, self.chunk = ROBOTS[robot], noise, vision, chunk
        self.blind, self.stride = blind, self.kind.conventions.actions.stride
        self.control = (
            network(robot, steps, seed) if steps else lambda seen: self.kind.control(seen, gain)
        )

    def reset(self, seed):
        self.random = np.random.default_rng(seed)
        self.bias = self.stride * self.random.normal(0, 1, len(self.stride))
        self.bias *= self.random.random() < self.blind

    def act(self, observation):
        if self.vision:
            block = np.array([*locate(observation["image"]), 0.82])
            observation = {k: observation[k] for k in observation if k != "image"} | {
                "block": block
            }
        action = self.control(observation) + self.bias
        if self.noise:
            action = action + self.noise * self.stride * self.random.normal(size=len(action))
        return np.tile(action, (self.chunk, 1))
