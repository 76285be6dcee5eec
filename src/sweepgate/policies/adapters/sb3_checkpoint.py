"""A Stable-Baselines3 model as a policy. It imports nothing of sweepgate.

The library's own `load` would run any code that the file names, so the network is built here.
"""

from __future__ import annotations

import base64
import glob
import io
import json
import pickle
import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecNormalize

PACKAGES = ("stable_baselines3", "sb3_contrib", "gymnasium", "torch")
CLASSES = (torch.nn.Module, torch.optim.Optimizer, spaces.Space, VecNormalize, RunningMeanStd)
DATA = re.compile(  # of arrays, and of the random generator that a space holds
    r"collections\.OrderedDict|numpy\.(dtype|ndarray)"
    r"|numpy\._?core\.(multiarray\.(_reconstruct|scalar)|numeric\._frombuffer)"
    r"|numpy\.random\.(_pickle\.__\w+_ctor|_pcg64\.PCG64|bit_generator\.\w*SeedSequence)"
)


class _Restricted(pickle.Unpickler):
    packages: tuple[str, ...]

    def find_class(self, module: str, name: str) -> Any:
        if DATA.fullmatch(f"{module}.{name}"):
            return super().find_class(module, name)
        if (package := module.partition(".")[0]) in self.packages:
            found = super().find_class(module, name)
            if isinstance(found, type) and issubclass(found, CLASSES):
                return found
        raise pickle.UnpicklingError(
            f"the model names {module}.{name}, and loading could run code. If that is a network "
            f"class of your own, write `options: {{trust: [{package}]}}`; it has to be in a module "
            "that can be imported, and not in the training script"
        )


def _unpickle(data: bytes, trust: Sequence[str]) -> Any:
    unpickler = _Restricted(io.BytesIO(data))
    unpickler.packages = (*PACKAGES, *trust)
    return unpickler.load()


class SB3Policy:
    def __init__(self, network: Any, normalizer: Any, deterministic: bool) -> None:
        self.network, self.normalizer, self.deterministic = network, normalizer, deterministic

    def reset(self, seed: int) -> None:
        self.memory = None  # of a recurrent network

    def act(self, observation: Mapping[str, Any]) -> Any:
        space = self.network.observation_space
        if isinstance(space, spaces.Dict):
            seen: Any = {key: np.array(observation[key]) for key in space.spaces}
        else:
            seen = np.array(observation["observation"])
            if (size := np.size(seen)) != (wanted := np.prod(space.shape)):
                raise ValueError(
                    f"the model reads {wanted} numbers, and the environment gives {size}. If "
                    "training had a wrapper, such as a frame stack, register one that has it"
                )
        seen = self.normalizer.normalize_obs(seen) if self.normalizer else seen
        first = np.array([self.memory is None])
        action, self.memory = self.network.predict(seen, self.memory, first, self.deterministic)
        return np.ravel(action)


def _statistics(weights: Path, data: Mapping[str, Any]) -> Path | None:
    """What `VecNormalize` saved for this model. A guess could give a wrong score."""
    # Only an on-policy algorithm tells whether it was trained under one.
    known, marked = "gae_lambda" in data, data.get("_last_original_obs") is not None
    if known and not marked:
        return None
    folder = weights.absolute().parent
    near = {*folder.glob("*.pkl"), *folder.glob(f"{glob.escape(weights.stem)}/*.pkl")}
    near |= {*folder.glob("*-v*/vecnormalize.pkl"), *folder.parent.glob("*.pkl")}
    found = sorted(filter(_is_normalizer, near))
    own = re.sub(r"(_\d+_steps)?$", r"_vecnormalize\1", weights.stem, count=1)
    named = [file for file in found if file.stem == own and file.parent == folder]
    plain = [file for file in found if re.fullmatch("vec_?normalize", file.stem)]
    if named or (len(found) == 1 and plain):
        return (named or plain)[0]
    if found or known:
        seen = f"it is not clear that {' or '.join(map(str, found[:3]))} is its own"
        raise ValueError(
            f"{weights.name} {'was' if known else 'may have been'} trained under VecNormalize, and "
            f"{seen if found else 'no file that VecNormalize saved is near it'}; write "
            "`options: {normalize: PATH}`, or `false` if its observations were not normalised"
        )
    return None


def _is_normalizer(file: Path) -> bool:
    with file.open("rb") as stream:
        return b"VecNormalize" in stream.read(200)


def load(
    weights: Path,
    deterministic: bool = True,
    normalize: str | bool | None = None,
    trust: Sequence[str] = (),
) -> SB3Policy:
    """`normalize` is the file that `VecNormalize` saved, or False. By default it is looked for."""
    with zipfile.ZipFile(weights) as archive:
        data = json.loads(archive.read("data"))
        state = torch.load(io.BytesIO(archive.read("policy.pth")), "cpu", weights_only=True)

    def field(name: str) -> Any:
        pickled = data[name].get(":serialized:")
        return _unpickle(base64.b64decode(pickled), trust) if pickled else data[name]

    settings = ({"use_sde": True} if data.get("use_sde") else {}) | field("policy_kwargs")
    shapes = field("observation_space"), field("action_space")
    network = field("policy_class")(*shapes, lambda _: 0.0, **settings)
    network.load_state_dict(state)
    network.to("cuda" if torch.cuda.is_available() else "cpu")
    path = Path(normalize) if isinstance(normalize, str) else None
    if normalize in (None, True):
        path = _statistics(weights, data)
    if normalize and not (path and path.is_file()):
        raise ValueError(f"options.normalize: {path or 'its file'} was not found; give its path")
    if path:
        print(f"{weights.name}: observations are normalised by {path}")
    return SB3Policy(network, path and _unpickle(path.read_bytes(), trust), deterministic)
