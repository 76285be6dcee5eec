"""The demo policy for robosuite's Lift: a frame and the arm's state in, a chunk of actions out.

A learned colour filter weighs the pixels. Their centroid and the arm's state feed a small MLP.

This file stands alone: Python 3.8 and numpy are all it needs. Its bits are the same everywhere,
because it only adds, multiplies and divides, in a fixed order: no BLAS and no `exp`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

CHUNK = 8  # steps for each query
ACTION_SIZE = 7
LEVELS = 8  # of each colour channel; the filter is a table of LEVELS**3 weights
LAYERS = 3
# The moments of a speck in the frame's corner, where the centroid goes if the filter finds nothing.
# Without it the centroid would go to the middle, and pass for a cube in its usual place.
NOTHING_SEEN = 1e-4 * np.array([1.0, -1.0, -1.0])

IMAGE_KEYS = ("image", "observation/image", "agentview_image")
STATE_KEYS = ("state", "observation/state")
NATIVE_STATE_KEYS = ("robot0_eef_pos", "robot0_eef_quat", "robot0_gripper_qpos")
STATE_SIZE = 9


def read_image(observation: Mapping[str, Any]) -> np.ndarray:
    key = next((key for key in IMAGE_KEYS if key in observation), None)
    if key is None:
        raise ValueError(
            f"the observation has none of {', '.join(IMAGE_KEYS)}: "
            "serve the agentview camera under one of these keys"
        )
    image = np.asarray(observation[key])
    if image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise ValueError(
            f"'{key}' has shape {image.shape}; the demo policy takes one frame, "
            "(height, width, 3): serve it with layout hwc and no history"
        )
    return image


def read_state(observation: Mapping[str, Any]) -> np.ndarray:
    """As float32, which some servers send, so that every host gives the same bits."""
    keys = [key for key in STATE_KEYS if key in observation][:1] or list(NATIVE_STATE_KEYS)
    parts = [np.asarray(observation[key], np.float32).ravel() for key in keys if key in observation]
    size = sum(map(len, parts))
    if size != STATE_SIZE:
        raise ValueError(
            f"the state has {size} numbers; the demo policy takes {STATE_SIZE}: serve 'state' as "
            "[eef_position, {eef_rotation: quaternion}, gripper_joints]"
        )
    return np.concatenate(parts)


def colour_moments(image: np.ndarray) -> np.ndarray:
    """For each colour: its share of the pixels, and that times their mean row and mean column.

    Rows and columns run from -1 to 1, so a frame may have any size.
    """
    height, width, _ = image.shape
    red, green, blue = (np.clip(image, 0, 255).astype(int) * LEVELS // 256).reshape(-1, 3).T
    colours = (red * LEVELS + green) * LEVELS + blue
    rows, columns = np.indices((height, width)).reshape(2, -1)
    counted = (np.ones(len(colours)), 2 * rows + 1 - height, 2 * columns + 1 - width)
    sums = [np.bincount(colours, values, LEVELS**3) for values in counted]
    return np.stack([sums[0], sums[1] / height, sums[2] / width], axis=1) / len(colours)


def _dot(vector: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`vector @ matrix`, added from first to last. The order in `@` and `sum` is not fixed."""
    return np.cumsum(vector[:, None] * matrix, axis=0)[-1]


class Policy:
    def __init__(self, weights: Mapping[str, np.ndarray], noise: float = 0.0) -> None:
        self._weights = {name: np.asarray(weights[name], np.float64) for name in weights}
        self._noise = noise
        self.reset(0)

    def reset(self, seed: int) -> None:
        # Unlike Generator's, RandomState's stream is the same in every version of numpy.
        self._random = np.random.RandomState(seed % 2**32)

    def act(self, observation: Mapping[str, Any]) -> np.ndarray:
        weights = self._weights
        moments = colour_moments(read_image(observation))
        mass, row, column = _dot(weights["filter"], moments) + NOTHING_SEEN
        inputs = np.concatenate([[row / mass, column / mass], read_state(observation)])
        values = (inputs - weights["centre"]) / weights["spread"]
        for layer in range(LAYERS):
            values = np.maximum(values, 0.0) if layer else values
            values = _dot(values, weights[f"matrix{layer}"]) + weights[f"bias{layer}"]
        if self._noise:
            values = values + self._noise * self._random.standard_normal(len(values))
        return np.clip(values, -1.0, 1.0).reshape(CHUNK, ACTION_SIZE).astype(np.float32)


class BatchingPolicy(Policy):
    """Without noise the policy has no state, so one instance may serve many episodes at once."""

    def act_batch(self, observations: Iterable[Mapping[str, Any]]) -> np.ndarray:
        return np.array([self.act(observation) for observation in observations])


def load(weights: str | Path | None, noise: float = 0.0) -> Policy:
    """`noise` is the standard deviation of what is added to each action, seeded by `reset`."""
    if weights is None:
        raise ValueError("the demo policy needs 'weights': give one of the files in demo/weights")
    if not isinstance(noise, (int, float)) or not 0 <= noise < float("inf"):
        raise ValueError(f"'noise' is {noise!r}; it is a standard deviation: give a number from 0")
    with np.load(weights, allow_pickle=False) as arrays:
        if "filter" not in arrays:
            raise ValueError(
                f"{weights} holds no weights of the demo policy: give one of the files in "
                "demo/weights, or one that `python -m sweepgate.demo.train` wrote"
            )
        return Policy(arrays, noise) if noise else BatchingPolicy(arrays)
