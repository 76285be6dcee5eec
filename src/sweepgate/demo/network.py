"""The demo policy in a form that can learn: batched, with gradients."""

from itertools import pairwise

import numpy as np
from scipy.special import expit

from sweepgate.contracts.native import Array
from sweepgate.demo.policy import ACTION_SIZE, CHUNK, LAYERS, LEVELS, NOTHING_SEEN

HIDDEN = 96
COLOURS = np.indices([LEVELS] * 3).reshape(3, -1).T / LEVELS
# The filter sees each colour less its brightness, and a constant for the bias. Given the
# brightness, it settles on the dark arm against the white table and never finds the cube.
PALETTE = np.c_[COLOURS - COLOURS.mean(axis=1, keepdims=True), np.full(len(COLOURS), 0.25)]
FILTER_GAIN = 100.0  # the filter must grow steep to find 40 pixels in 7,000, so it learns faster
CENTROID_SPREAD = 0.05  # about how far the cube strays in the frame, of half its side
LEAST_SPREAD = 0.01  # so that an input which hardly varies is not blown up into noise
HUBER = 0.1  # larger errors count linearly: the gripper should pick a side and not the mean


class Network:
    def __init__(self, states: Array, random: np.random.Generator) -> None:
        """`states` are those of the training set; they set the scale of the inputs."""
        self.centre = np.r_[0.0, 0.0, states.mean(axis=0)]
        self.spread = np.r_[[CENTROID_SPREAD] * 2, np.maximum(states.std(axis=0), LEAST_SPREAD)]
        self.parameters = {"colour": np.zeros(PALETTE.shape[1])}
        sizes = [len(self.centre), *[HIDDEN] * (LAYERS - 1), CHUNK * ACTION_SIZE]
        for layer, (inputs, outputs) in enumerate(pairwise(sizes)):
            scale = (inputs + outputs) ** -0.5
            self.parameters[f"matrix{layer}"] = random.normal(0, scale, (inputs, outputs))
            self.parameters[f"bias{layer}"] = np.zeros(outputs)

    def filter(self) -> Array:
        return expit(FILTER_GAIN * PALETTE @ self.parameters["colour"])

    def weights(self) -> dict[str, Array]:
        """What `policy.load` reads. The filter is tabulated, so that the policy needs no `exp`."""
        layers = {name: value for name, value in self.parameters.items() if name != "colour"}
        arrays = {"filter": self.filter(), "centre": self.centre, "spread": self.spread} | layers
        return {name: value.astype(np.float32) for name, value in arrays.items()}

    def loss(self, moments: Array, states: Array, chunks: Array) -> tuple[float, dict[str, Array]]:
        """The mean Huber loss of a batch, and its gradient for each parameter."""
        parameters, weights = self.parameters, self.filter()
        sums = weights @ moments + NOTHING_SEEN
        mass, centroid = sums[:, :1], sums[:, 1:] / sums[:, :1]
        values, inputs = (np.c_[centroid, states] - self.centre) / self.spread, []
        for layer in range(LAYERS):
            inputs.append(np.maximum(values, 0.0) if layer else values)
            values = inputs[-1] @ parameters[f"matrix{layer}"] + parameters[f"bias{layer}"]
        error = values - chunks.reshape(values.shape)
        slope = np.clip(error, -HUBER, HUBER)
        loss = float(np.mean(slope * (error - slope / 2)))

        gradients, back = {}, slope / slope.size
        for layer in reversed(range(LAYERS)):
            gradients[f"matrix{layer}"] = inputs[layer].T @ back
            gradients[f"bias{layer}"] = back.sum(axis=0)
            back = back @ parameters[f"matrix{layer}"].T
            back = back * (inputs[layer] > 0) if layer else back / self.spread
        by_sums = np.c_[-(back[:, :2] * centroid).sum(axis=1), back[:, :2]] / mass
        by_weights = (moments @ by_sums[:, :, None]).sum(axis=0)[:, 0]
        gradients["colour"] = FILTER_GAIN * (by_weights * weights * (1 - weights)) @ PALETTE
        return loss, gradients
