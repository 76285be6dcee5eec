"""A LeRobot checkpoint as a policy, with the actions that `lerobot-eval` gets from it.

It imports nothing of sweepgate, so that it runs under `python:`. It has a folder to itself and is
not called `lerobot.py`, because a policy file's folder goes first on the import path.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.envs.factory import make_env_config, make_env_pre_post_processors
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.processor import relative_action_processor
from lerobot.utils.import_utils import register_third_party_plugins

# Between two inferences these only hand out a queue of actions, whose length is this setting.
QUEUES = dict.fromkeys(
    ("act", "diffusion", "smolvla", "pi0", "pi05", "pi0_fast", "xvla", "groot"), "n_action_steps"
) | {"vqbet": "action_chunk_size"}
SCENE_STEP = "LiberoProcessorStep"  # it turns frames and joins the state, as the contract has done
XVLA_COLUMNS = 10  # of one arm; the contract converts their rotation


class LeRobotPolicy:
    """It gives the model's whole queue as a chunk, if it is served all that the model remembers."""

    def __init__(self, model: Any, config: Any, processors: Any, environment: Any) -> None:
        self.model, self.config = model, config
        self.preprocessor, self.postprocessor = processors
        self.environment = environment  # its two processors, or None

    def reset(self, seed: int) -> None:
        for part in (self.model, self.preprocessor, self.postprocessor):
            part.reset()

    def act(self, observation: Mapping[str, Any]) -> Any:
        config, steps = self.config, _steps(observation)
        if not steps:
            raise ValueError(
                f"the observation has {', '.join(observation)}; give the contract's `images` and "
                f"`state` the checkpoint's keys: {', '.join(config.input_features)}"
            )
        whole = config.type in QUEUES and len(steps) >= config.n_obs_steps
        length = getattr(config, QUEUES[config.type]) if whole else 1
        task = observation.get("task", observation.get("instruction", ""))
        amp = torch.autocast(config.device) if config.use_amp else nullcontext()
        with torch.inference_mode(), amp:
            *past, now = (self._batch(step, task) for step in steps[-config.n_obs_steps :])
            for batch in past if whole else ():  # with an action to hand out, it only takes note
                self.model._queues["action"].append(torch.zeros(1, 1))
                self.model.select_action(batch)
            chunk = [self._action(self.model.select_action(dict(now))) for _ in range(length)]
        return np.array(chunk) if length > 1 else chunk[0]

    def _batch(self, step: Mapping[str, Any], task: str) -> Any:
        batch = {key: _tensor(value) for key, value in step.items()} | {"task": [task]}
        return self.preprocessor(self.environment[0](batch) if self.environment else batch)

    def _action(self, output: Any) -> Any:
        action = self.postprocessor(output)
        if self.config.type == "xvla":
            action = action[:, :XVLA_COLUMNS]
        elif self.environment:
            action = self.environment[1]({"action": action})["action"]
        return action[0].float().cpu().numpy()


def _steps(observation: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Oldest first. With a contract's `history`, a frame has four axes and a vector two."""
    values = {k: np.asarray(observation[k]) for k in observation if k.startswith("observation.")}
    if not any(value.ndim in (2, 4) for value in values.values()):
        return [values] if values else []
    if len({(len(value), value.ndim % 2) for value in values.values()}) > 1:
        raise ValueError("give every entry of the contract's `images` and `state` one `history`")
    return [dict(zip(values, step, strict=True)) for step in zip(*values.values(), strict=True)]


def _tensor(value: Any) -> Any:
    """A batch of one. A uint8 frame becomes channels first, in [0, 1], as in training."""
    tensor = torch.from_numpy(np.array(value, order="C"))
    if tensor.dtype == torch.uint8 and tensor.ndim == 3:
        tensor = tensor.permute(2, 0, 1).contiguous().float() / 255
    return tensor.float()[None]


def _model(weights: Path, config: Any) -> Any:
    kind = get_policy_class(config.type)
    if not (weights / "adapter_config.json").is_file():
        return kind.from_pretrained(weights, config=config)
    from peft import PeftConfig, PeftModel

    adapter = PeftConfig.from_pretrained(str(weights))
    base = kind.from_pretrained(
        adapter.base_model_name_or_path, config=config, revision=adapter.revision
    )
    PeftModel.from_pretrained(base, str(weights), config=adapter)  # it changes `base` in place
    return base.to(config.device).eval()


def load(weights: Path | None, environment: str | None = None, **options: Any) -> LeRobotPolicy:
    """`environment` is the LeRobot environment whose processors run. The other `options` replace
    fields of the checkpoint's config, such as `n_action_steps`."""
    if weights is not None and (weights / "pretrained_model").is_dir():
        weights = weights / "pretrained_model"  # as lerobot-train saves a step
    if weights is None or not (weights / "config.json").is_file():
        raise ValueError(
            f"weights: {weights} is not a LeRobot checkpoint's folder with config.json"
        )
    register_third_party_plugins()
    config = PreTrainedConfig.from_pretrained(weights)
    config.device = "cuda" if torch.cuda.is_available() else "cpu"  # not the one it was trained on
    for name, value in options.items():
        if name not in vars(config):
            raise ValueError(f"options.{name}: the config has only {', '.join(vars(config))}")
        setattr(config, name, value)
    config.__post_init__()  # its own checks, on the new values
    if getattr(config, "pretrained_backbone_weights", None):
        config.pretrained_backbone_weights = None  # the checkpoint has them; a node may be offline
    model = _model(weights, config)
    processors = make_pre_post_processors(
        config,
        pretrained_path=str(weights),
        preprocessor_overrides={"device_processor": {"device": config.device}},
    )
    if bind := getattr(relative_action_processor, "bind_relative_anchor", None):  # since 0.7
        bind(model, processors[0])
    around: Any = None
    if environment := environment or ("libero" if config.type == "xvla" else None):
        around = make_env_pre_post_processors(make_env_config(environment), config)
        around[0].steps = [step for step in around[0].steps if type(step).__name__ != SCENE_STEP]
    return LeRobotPolicy(model, config, processors, around)
