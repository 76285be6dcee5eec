"""Loaders of published policies, with numpy alone."""

import io
import pickle
from collections import OrderedDict

import numpy as np


class FetchReach:
    """The TQC actor of rl-trained-agents; ../shared/data/published/README.md has the recipe."""

    def __init__(self, weights):
        self.arrays = dict(np.load(weights))

    def reset(self, seed):
        self.step = 0

    def act(self, observation):
        own, seen = self.arrays, dict(observation)
        seen["observation"] = np.append(seen["observation"], 1 - self.step / 50)
        self.step += 1
        keys = "achieved_goal", "desired_goal", "observation"
        parts = [(seen[k] - own[f"{k}.mean"]) / np.sqrt(own[f"{k}.var"] + 1e-8) for k in keys]
        values = np.concatenate(parts).clip(-10, 10)
        for layer in "actor.latent_pi.0", "actor.latent_pi.2":
            values = np.maximum(own[f"{layer}.weight"] @ values + own[f"{layer}.bias"], 0)
        return np.tanh(own["actor.mu.weight"] @ values + own["actor.mu.bias"])


class _Record:
    """Stands for every class that the pickle names, and runs none of them."""


class _Restricted(pickle.Unpickler):
    def find_class(self, module, name):
        if name == "_rebuild_tensor_v2":
            return lambda storage, offset, shape, *_: (storage, offset, shape)
        if name == "_rebuild_parameter":
            return lambda tensor, *_: tensor
        return OrderedDict if name == "OrderedDict" else _Record

    def persistent_load(self, identity):
        return identity[2] if identity[0] == "storage" else _Record


class Sac:
    """A `params.pkl` of robosuite-benchmark, which is a legacy torch file. It reads `state`."""

    def __init__(self, weights):
        stream, storages = io.BytesIO(weights.read_bytes()), {}
        *_, saved, keys = (_Restricted(stream).load() for _ in range(5))
        for key in keys:
            count = int.from_bytes(stream.read(8), "little")
            storages[key] = np.frombuffer(stream.read(4 * count), np.float32)
        layers = saved["trainer/policy"]._modules
        self.layers = [
            [storages[key][at:][: np.prod(shape)].reshape(shape) for key, at, shape in tensors]
            for tensors in (layers[n]._parameters.values() for n in ("fc0", "fc1", "last_fc"))
        ]

    def act(self, observation):
        values = observation["state"]
        for weight, bias in self.layers[:-1]:
            values = np.maximum(weight @ values + bias, 0)
        return np.tanh(self.layers[-1][0] @ values + self.layers[-1][1])
