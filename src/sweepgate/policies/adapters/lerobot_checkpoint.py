"""A LeRobot checkpoint as a policy, stepped as `lerobot-eval` steps it.

It imports nothing of sweepgate, so that it runs under `python:`. It has a folder to itself and is
not called `lerobot.py`, because a policy file's folder goes first on the import path.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors


class LeRobotPolicy:
    """The model keeps its own queue of actions and of past observations: one action a step."""

    def __init__(self, model: Any, preprocessor: Any, postprocessor: Any) -> None:
        self.model, self.preprocessor, self.postprocessor = model, preprocessor, postprocessor

    def reset(self, seed: int) -> None:
        for part in (self.model, self.preprocessor, self.postprocessor):
            part.reset()

    def act(self, observation: Mapping[str, Any]) -> Any:
        batch: dict[str, Any] = {
            key: _tensor(observation[key]) for key in observation if key.startswith("observation.")
        }
        if not batch:
            raise ValueError(
                f"the observation has {', '.join(observation)}; give the contract's `images` and "
                f"`state` the checkpoint's keys: {', '.join(self.model.config.input_features)}"
            )
        batch["task"] = [observation.get("task", observation.get("instruction", ""))]
        with torch.inference_mode():
            action = self.postprocessor(self.model.select_action(self.preprocessor(batch)))
        return action[0].float().cpu().numpy()


def _tensor(value: Any) -> Any:
    """A batch of one. A uint8 frame becomes channels first, in [0, 1], as in training."""
    tensor = torch.from_numpy(np.array(value, order="C"))
    if tensor.dtype == torch.uint8 and tensor.ndim == 3:
        tensor = tensor.permute(2, 0, 1).contiguous().float() / 255
    return tensor.float()[None]


def load(weights: Path | None, **options: Any) -> LeRobotPolicy:
    """`options` replace fields of the checkpoint's config, such as `n_action_steps`."""
    if weights is not None and (weights / "pretrained_model").is_dir():
        weights = weights / "pretrained_model"  # as lerobot-train saves a step
    if weights is None or not (weights / "config.json").is_file():
        raise ValueError(
            f"weights: {weights} is not a LeRobot checkpoint's folder with config.json"
        )
    config = PreTrainedConfig.from_pretrained(weights)
    config.device = "cuda" if torch.cuda.is_available() else "cpu"  # not the one it was trained on
    for name, value in options.items():
        if name not in vars(config):
            raise ValueError(f"options.{name}: the config has only {', '.join(vars(config))}")
        setattr(config, name, value)
    config.__post_init__()  # its own checks, on the new values
    model = get_policy_class(config.type).from_pretrained(weights, config=config)
    preprocessor, postprocessor = make_pre_post_processors(
        config,
        pretrained_path=str(weights),
        preprocessor_overrides={"device_processor": {"device": config.device}},
    )
    return LeRobotPolicy(model, preprocessor, postprocessor)
