"""A vision policy to time: ImageNet's ResNet-18, whose first 56 logits are taken for a chunk."""

from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch


class Policy:
    def __init__(self) -> None:
        self.network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()

    def act(self, observation: Any) -> Any:
        return self.act_batch([observation])[0]

    @torch.inference_mode()
    def act_batch(self, observations: list[Any]) -> Any:
        frames = torch.from_numpy(np.stack([each["agentview_image"] for each in observations]))
        images = torch.nn.functional.interpolate(frames.permute(0, 3, 1, 2) / 127.5 - 1, 224)
        logits = self.network(images)[:, :56]
        return torch.tanh(logits - logits.mean(1, keepdim=True)).reshape(-1, 8, 7).numpy()


def load(weights: Path | None) -> Policy:
    return Policy()
