"""GR00T's observations and actions, which the server's modality config names."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.contracts.native import Array, Observation
from sweepgate.policies.servers.messages import numbers

STEP_AXES = {"video": 3, "state": 1}  # of one frame and of one state, without history
MODALITIES = ("video", "state", "language", "action")


@dataclass(frozen=True)
class Modalities:
    names: dict[str, list[str]]  # by modality, without the prefix `video.`, `state.` or `action.`
    arrays: str  # the encoding of the releases that write their config in this way
    batched: bool  # from N1.6 on: a batch axis, a `reset`, and (action, info) as the answer

    @classmethod
    def read(cls, config: dict[str, Any]) -> "Modalities":
        action = config["action"]
        batched = not isinstance(action["as_json"], str)
        names = {}
        for modality in config.keys() & MODALITIES:
            fields = config[modality]["as_json"]
            keys = (fields if batched else json.loads(fields))["modality_keys"]
            names[modality] = [key.removeprefix(f"{modality}.") for key in keys]
        return cls(
            names, "npy" if "__ModalityConfig_class__" in action else "msgpack_numpy", batched
        )

    def observation(self, observation: Observation, instruction: str) -> dict[str, Any]:
        """Flat keys for a server with the simulation wrapper, and nested for one without it.

        A server does not say which it is, and each reads only its own keys, so both are sent.
        """
        flat: dict[str, Any] = {}
        nested: dict[str, dict[str, Any]] = {"video": {}, "state": {}, "language": {}}
        for modality, axes in STEP_AXES.items():
            for name in self.names.get(modality, ()):
                key = f"{modality}.{name}"
                value = np.asarray(self._take(observation, key))
                if modality == "state":
                    value = value.astype(np.float32)  # the server refuses any other
                missing = axes + 1 + self.batched - value.ndim
                flat[key] = nested[modality][name] = value.reshape((1,) * missing + value.shape)
        for name in self.names.get("language", ()):
            flat[name], nested["language"][name] = [instruction], [[instruction]]
        return {**flat, **nested} if self.batched else flat

    def actions(self, answer: Any) -> dict[str, Array]:
        """The parts as `action.NAME: (steps, width)`, in the config's order."""
        parts = answer[0] if self.batched else answer
        actions = {}
        for name in self.names["action"]:
            part = numbers(parts[name if name in parts else f"action.{name}"])
            steps = part[0] if self.batched else part
            actions[f"action.{name}"] = steps.reshape(len(steps), -1)  # N1.5 squeezes one column
        return actions

    def _take(self, observation: Observation, key: str) -> Any:
        if key not in observation:
            wanted = [f"{kind}.{name}" for kind in STEP_AXES for name in self.names.get(kind, ())]
            raise SweepgateError(
                f"the GR00T server reads '{key}'; the observation has {', '.join(observation)}; "
                f"give the contract's `images` and `state` the keys {', '.join(wanted)}"
            )
        return observation[key]
