"""An OpenVLA-OFT checkpoint as a policy, for `contract: openvla_oft`.

It imports nothing of sweepgate, so that it runs under `python:`, in an environment where the
authors' repository is installed with `pip install -e`.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from experiments.robot import openvla_utils as authors
from prismatic.extern.hf.modeling_prismatic import OpenVLAForActionPrediction
from prismatic.extern.hf.processing_prismatic import PrismaticImageProcessor, PrismaticProcessor
from prismatic.vla.constants import PROPRIO_DIM
from transformers import AutoTokenizer

# What a checkpoint does not record, with the defaults of the authors' run_libero_eval.py.
OPTIONS = {
    "num_images_in_input": 2,
    "lora_rank": 32,
    "num_diffusion_steps_train": 50,
    "num_diffusion_steps_inference": 50,
}


class OFTPolicy:
    def __init__(self, config: Any, model: Any, processor: Any, parts: dict[str, Any]) -> None:
        self.config, self.model, self.processor, self.parts = config, model, processor, parts

    def act(self, observation: Mapping[str, Any]) -> Any:
        """The whole chunk. The contract crops the frames and converts the gripper."""
        config = self.config
        needed = ["full_image", "instruction", *["state"] * config.use_proprio]
        if missing := [key for key in needed if key not in observation]:
            raise ValueError(
                f"the observation lacks {', '.join(missing)}; use `contract: openvla_oft`"
            )
        images = ["full_image", *(key for key in observation if "wrist" in key)]
        if config.num_images_in_input not in (1, len(images)):
            raise ValueError(
                f"the contract serves {', '.join(images)}, and options.num_images_in_input is "
                f"{config.num_images_in_input}; make both as they were in training"
            )
        actions = authors.get_vla_action(
            config,
            self.model,
            self.processor,
            dict(observation),  # it replaces the state
            observation["instruction"],
            use_film=config.use_film,
            **self.parts,
        )
        return np.array(actions)


def _statistics_key(known: Collection[str], asked: str | None) -> str:
    if asked is None and len(known) == 1:
        return next(iter(known))
    for key in (asked, f"{asked}_no_noops"):
        if key in known:
            return str(key)
    raise ValueError(
        f"options.unnorm_key: the checkpoint has statistics for {', '.join(known) or 'no data set'}"
        "; name the one that it is evaluated on"
    )


def _check_attention(model: Any) -> None:
    """With stock transformers the model runs without complaint, and gives other actions."""
    with torch.inference_mode():
        first, second = (
            model.language_model(torch.tensor([[1, token]], device=authors.DEVICE)).logits[0, 0]
            for token in (100, 200)
        )
    if torch.equal(first, second):
        raise ValueError(
            "the language model's attention is causal, and OFT needs it to look both ways; "
            "install the authors' fork of transformers, moojink/transformers-openvla-oft"
        )


def _model(config: Any) -> Any:
    """As the authors' `get_vla`, which would also write to the checkpoint at every load."""
    model = OpenVLAForActionPrediction.from_pretrained(
        config.pretrained_checkpoint, torch_dtype=torch.bfloat16, low_cpu_mem_usage=True
    )
    if config.use_film:
        model = authors._apply_film_to_vla(model, config)
    model.vision_backbone.set_num_images_in_input(config.num_images_in_input)
    return model.eval().to(authors.DEVICE)


def load(weights: Path | None, unnorm_key: str | None = None, **options: Any) -> OFTPolicy:
    """`unnorm_key` names the data set whose statistics apply, if there are several.

    `options` replace `OPTIONS`. The action head, the state input and FiLM follow from the files.
    """
    for name in ("config.json", "dataset_statistics.json"):
        if weights is None or not (weights / name).is_file():
            raise ValueError(
                f"weights: {weights} is not an OpenVLA-OFT checkpoint's folder with {name}; "
                "merge a LoRA adapter into its base model first"
            )
    assert weights is not None
    for name in options.keys() - OPTIONS.keys():
        raise ValueError(f"options.{name}: there are only unnorm_key, {', '.join(OPTIONS)}")

    def has(part: str) -> bool:
        return any(weights.glob(f"{part}*checkpoint*"))

    statistics = json.loads((weights / "dataset_statistics.json").read_text())
    config = SimpleNamespace(
        pretrained_checkpoint=str(weights.absolute()),  # a relative path is looked up on the Hub
        unnorm_key=_statistics_key(statistics, unnorm_key),
        center_crop=False,
        use_proprio=has("proprio_projector"),
        use_film=has("vision_backbone"),
        use_diffusion=has("noisy_action_projector"),
        use_l1_regression=has("action_head") and not has("noisy_action_projector"),
        **{**OPTIONS, **options},
    )
    model = _model(config)
    model.norm_stats = statistics
    _check_attention(model)
    parts, width = {}, model.llm_dim
    if config.use_proprio:
        parts["proprio_projector"] = authors.get_proprio_projector(config, width, PROPRIO_DIM)
    if config.use_l1_regression or config.use_diffusion:
        parts["action_head"] = authors.get_action_head(config, width)
    if config.use_diffusion:
        parts["noisy_action_projector"] = authors.get_noisy_action_projector(config, width)
    processor = PrismaticProcessor(
        PrismaticImageProcessor.from_pretrained(weights), AutoTokenizer.from_pretrained(weights)
    )
    return OFTPolicy(config, model, processor, parts)
