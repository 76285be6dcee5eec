"""A robomimic checkpoint as a policy. It imports nothing of sweepgate."""

from __future__ import annotations

from collections.abc import Mapping
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import torch
from robomimic.utils import file_utils, obs_utils


class RobomimicPolicy:
    def __init__(self, policy: Any, keys: list[str]) -> None:
        self.policy, self.keys = policy, keys
        # Up to 0.4 the environment's wrapper scaled the frames; since then, the policy does.
        self.raw = "postprocess_visual_obs" in signature(policy._prepare_observation).parameters

    def reset(self, seed: int) -> None:
        self.policy.start_episode()

    def act(self, observation: Mapping[str, Any]) -> Any:
        """With what is left in a diffusion policy's queue, which no observation changes."""
        seen = {key: np.array(observation[key]) for key in self.keys}
        seen = seen if self.raw else obs_utils.process_obs_dict(seen)
        chunk = [self.policy(ob=seen)]
        while getattr(self.policy.policy, "action_queue", None):
            chunk.append(self.policy(ob=seen))
        return np.array(chunk)


def read(weights: Path | str) -> Any:
    """robomimic's own reader would run any code that the file names."""
    return torch.load(weights, map_location="cpu", weights_only=True)


def load(weights: Path) -> RobomimicPolicy:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    policy, _ = file_utils.policy_from_checkpoint(device=device, ckpt_dict=read(weights))
    return RobomimicPolicy(policy, list(policy.policy.obs_shapes))
