"""An OpenVLA checkpoint as a policy, for `contract: openvla`.

It imports nothing of sweepgate, so that it runs under `python:`, in an environment where the
authors' repository is installed with `pip install -e`.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import torch
from experiments.robot.openvla_utils import DEVICE, get_vla_action
from prismatic.extern.hf.modeling_prismatic import OpenVLAForActionPrediction
from prismatic.extern.hf.processing_prismatic import PrismaticImageProcessor, PrismaticProcessor
from transformers import AutoTokenizer
from transformers.utils import is_flash_attn_2_available

KEYS = ("full_image", "instruction")


class OpenVLAPolicy:
    def __init__(self, model: Any, processor: Any, name: str, unnorm_key: str) -> None:
        self.model, self.processor, self.name, self.unnorm_key = model, processor, name, unnorm_key

    def act(self, observation: Mapping[str, Any]) -> Any:
        """A chunk of one action. The contract crops the frame and converts the gripper."""
        if missing := [key for key in KEYS if key not in observation]:
            raise ValueError(f"the observation lacks {', '.join(missing)}; use `contract: openvla`")
        instruction = observation["instruction"]
        action = get_vla_action(
            self.model, self.processor, self.name, observation, instruction, self.unnorm_key
        )
        return action[None]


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


def load(weights: Path | None, unnorm_key: str | None = None) -> OpenVLAPolicy:
    """`unnorm_key` names the data set whose statistics scale the actions, if there are several.

    The authors' `get_vla` is not used: it runs only with FlashAttention, and fetches its code.
    """
    if weights is None or not (weights / "config.json").is_file():
        raise ValueError(
            f"weights: {weights} is not an OpenVLA checkpoint's folder with config.json; "
            "merge a LoRA adapter into its base model first"
        )
    if (file := weights / "dataset_statistics.json").is_file():
        statistics = json.loads(file.read_text())
    else:  # a base model
        statistics = json.loads((weights / "config.json").read_text()).get("norm_stats") or {}
    unnorm_key = _statistics_key(statistics, unnorm_key)
    model = OpenVLAForActionPrediction.from_pretrained(
        weights,
        attn_implementation="flash_attention_2" if is_flash_attn_2_available() else "sdpa",
        torch_dtype=torch.bfloat16,
        low_cpu_mem_usage=True,
    ).to(DEVICE)
    model.norm_stats = statistics
    processor = PrismaticProcessor(
        PrismaticImageProcessor.from_pretrained(weights), AutoTokenizer.from_pretrained(weights)
    )
    return OpenVLAPolicy(model, processor, str(weights), unnorm_key)
