"""Saves tiny LeRobot checkpoints with random weights: FOLDER KIND-SCENE ..."""

import sys
from pathlib import Path

import torch
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.policies.factory import get_policy_class, make_policy_config, make_pre_post_processors

# The shapes of what it reads, and the action's mean and spread.
SCENES = {
    "pusht": ({"image": (3, 96, 96), "state": (2,)}, [256.0] * 2, 100.0),
    "libero": (
        {"images.image": (3, 64, 64), "images.wrist_image": (3, 64, 64), "state": (8,)},
        [0.0] * 7,
        0.3,
    ),
}
ACT = {"chunk_size": 10, "n_action_steps": 10, "dim_model": 16, "n_heads": 2, "use_vae": False}
RANDOM = {"pretrained_backbone_weights": None}
KINDS = {
    "act": ACT | {"dim_feedforward": 16, "n_encoder_layers": 1},
    "diffusion": {
        "down_dims": (16, 32),
        "horizon": 16,
        "n_action_steps": 8,
        "num_inference_steps": 3,
        "crop_shape": None,
    },
}


def xvla(folder):
    """Florence-2 in small, with a tokenizer of two words."""
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    words = Tokenizer(models.WordLevel({"?": 0, "_": 1, "bowl": 2, "plate": 3}, "?"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=words, pad_token="_").save_pretrained(folder)
    vision = {"embed_dim": [8] * 4, "num_heads": [1] * 4, "num_groups": [1] * 4, "depths": [1] * 4}
    text = {"d_model": 16, "vocab_size": 4, "encoder_layers": 1, "decoder_layers": 1}
    florence = {"vision_config": vision | {"projection_dim": 16}, "text_config": text}
    sizes = {"hidden_size": 16, "depth": 1, "num_heads": 2, "chunk_size": 8, "n_action_steps": 8}
    others = {"tokenizer_name": str(folder), "resize_imgs_with_padding": (64, 64)}
    return {"florence_config": florence, **sizes, **others}


for name in sys.argv[2:]:
    torch.manual_seed(0)
    kind, scene, *peft = name.split("-")
    inputs, mean, spread = SCENES[scene]
    if kind == "xvla":
        inputs = {"images.image": (3, 64, 64), "images.image2": (3, 64, 64), "state": (9,)}
    inputs, mean = {f"observation.{k}": shape for k, shape in inputs.items()}, torch.tensor(mean)
    config = make_policy_config(
        kind,
        input_features={
            key: PolicyFeature(FeatureType.VISUAL if shape[1:] else FeatureType.STATE, shape)
            for key, shape in inputs.items()
        },
        output_features={"action": PolicyFeature(FeatureType.ACTION, (len(mean),))},
        device="cpu",
        **xvla(Path(sys.argv[1], "tokenizer")) if kind == "xvla" else KINDS[kind] | RANDOM,
    )
    centres = {
        k: torch.full((3, 1, 1), 0.5) if s[1:] else mean[0].repeat(s) for k, s in inputs.items()
    }
    statistics = {}
    for key, centre in (centres | {"action": mean}).items():
        size = 0 * centre + (0.25 if centre.ndim > 1 else spread)
        statistics[key] = {"mean": centre, "std": size, "min": centre - size, "max": centre + size}
    model, folder = get_policy_class(kind)(config), Path(sys.argv[1], name, "pretrained_model")
    if peft:
        from peft import LoraConfig, get_peft_model

        model.save_pretrained(base := folder.parents[1] / "base")
        model.name_or_path, config.use_peft = str(base), True
        model = get_peft_model(
            model, LoraConfig(target_modules=["action_head"], init_lora_weights=False)
        )
    before, after = make_pre_post_processors(config, dataset_stats=statistics)
    # On LIBERO, X-VLA gets these steps from the environment's processors.
    before.steps = [step for step in before.steps if not type(step).__name__.startswith("XVLA")]
    for part in model, config, before, after:
        part.save_pretrained(folder)
