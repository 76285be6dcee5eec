"""Saves a tiny ACT checkpoint with random weights, and the actions that LeRobot gets from it."""

import sys
from pathlib import Path

import numpy as np
import torch
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.envs.utils import preprocess_observation
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.act.modeling_act import ACTPolicy
from lerobot.policies.factory import make_pre_post_processors

folder = Path(sys.argv[1])
torch.manual_seed(0)
config = ACTConfig(
    input_features={
        "observation.images.image": PolicyFeature(FeatureType.VISUAL, (3, 32, 32)),
        "observation.state": PolicyFeature(FeatureType.STATE, (5,)),
    },
    output_features={"action": PolicyFeature(FeatureType.ACTION, (7,))},
    chunk_size=4,
    n_action_steps=4,
    dim_model=16,
    n_heads=2,
    dim_feedforward=16,
    n_encoder_layers=1,
    use_vae=False,
    pretrained_backbone_weights=None,
    device="cpu",
)
shapes = {"observation.images.image": (3, 1, 1), "observation.state": (5,), "action": (7,)}
stats = {key: {"mean": torch.rand(s), "std": torch.rand(s) + 0.5} for key, s in shapes.items()}
model = ACTPolicy(config).eval()
before, after = make_pre_post_processors(config, dataset_stats=stats)
for part in (model, before, after):
    part.save_pretrained(folder / "pretrained_model")

rng = np.random.default_rng(0)
images, states = rng.integers(0, 256, (5, 32, 32, 3), np.uint8), rng.normal(size=(5, 5))
model.config.n_action_steps = 2
model.reset()
actions = []
with torch.inference_mode():
    for image, state in zip(images, states, strict=True):
        batch = preprocess_observation({"pixels": {"image": image}, "agent_pos": state})
        actions.append(after(model.select_action(before(batch)))[0].numpy())
np.savez(folder / "expected.npz", images=images, states=states, actions=actions)
