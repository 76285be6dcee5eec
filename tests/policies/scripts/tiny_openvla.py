"""Save tiny random OpenVLA or OFT checkpoints, and what the authors' own code makes of them.

Arguments: a folder with `shown.npz`, and the variants to make in it.
"""

import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from experiments.robot import openvla_utils, robot_utils
from prismatic.extern.hf.configuration_prismatic import OpenVLAConfig
from prismatic.extern.hf.modeling_prismatic import OpenVLAForActionPrediction
from prismatic.extern.hf.processing_prismatic import PrismaticImageProcessor, PrismaticProcessor
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoModelForVision2Seq, PreTrainedTokenizerFast

WIDTH, KEY = 32, "libero_spatial_no_noops"
ACTION_TOKENS = slice(31744, 32000)


def statistics(width, scale):
    high = scale * np.linspace(0.5, 1, width)
    return {"q01": (-high).tolist(), "q99": high.tolist(), "mask": [True] * (width - 1) + [False]}


def save_model(folder):
    config = OpenVLAConfig(
        vision_backbone_id="dinosiglip-vit-so-224px",
        timm_model_ids=["vit_tiny_patch16_224"] * 2,
        norm_stats={"bridge_orig": {"action": statistics(7, 9)}},  # the base model's
        text_config={
            "vocab_size": 32064,
            "hidden_size": WIDTH,
            "intermediate_size": 64,
            "num_hidden_layers": 2,
            "num_attention_heads": 2,
            "initializer_range": 0.2,
        },
    )
    model = OpenVLAForActionPrediction(config)
    head = model.language_model.lm_head.weight.data
    head[: ACTION_TOKENS.start] = head[ACTION_TOKENS.stop :] = 0  # others all decode to one action
    model.to(torch.bfloat16).save_pretrained(folder)
    words = ["<unk>", "<s>", "</s>", "pick", "up", "the", "bowl", "plate"]
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    images = PrismaticImageProcessor(
        True,
        "resize-naive",
        [(3, 224, 224)] * 2,
        ["bicubic"] * 2,
        [(0.4,) * 3, (0.5,) * 3],
        [(0.2,) * 3, (0.5,) * 3],
    )
    text = PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, model_input_names=["input_ids", "attention_mask"]
    )
    PrismaticProcessor(images, text).save_pretrained(folder)
    tuned = {KEY: {"action": statistics(7, 1), "proprio": statistics(8, 4)}}
    (folder / "dataset_statistics.json").write_text(json.dumps(tuned))
    return model


def save_oft_parts(folder, model, config):
    from peft import LoraConfig, get_peft_model

    parts = {}
    if config.use_proprio:
        parts["proprio_projector"] = openvla_utils.ProprioProjector(WIDTH, 8)
    if config.use_l1_regression:
        parts["action_head"] = openvla_utils.L1RegressionActionHead(WIDTH, WIDTH, 7)
    if config.use_diffusion:
        parts["action_head"] = openvla_utils.DiffusionActionHead(WIDTH, WIDTH, 7)
        parts["noisy_action_projector"] = openvla_utils.NoisyActionProjector(WIDTH)
    if config.use_film:
        tuned = get_peft_model(model, LoraConfig(r=config.lora_rank, target_modules="all-linear"))
        film = openvla_utils.FiLMedPrismaticVisionBackbone(tuned.vision_backbone, WIDTH)
        parts["vision_backbone"] = film
    for name, part in parts.items():
        torch.save(part.state_dict(), folder / f"{name}--10_checkpoint.pt")


def load_oft_parts(config):
    parts = {"use_film": config.use_film}
    if config.use_proprio:
        parts["proprio_projector"] = openvla_utils.get_proprio_projector(config, WIDTH, 8)
    if config.use_l1_regression or config.use_diffusion:
        parts["action_head"] = openvla_utils.get_action_head(config, WIDTH)
    if config.use_diffusion:
        parts["noisy_action_projector"] = openvla_utils.get_noisy_action_projector(config, WIDTH)
    return parts


def without_flash_attention():
    """OpenVLA's `get_vla` asks for it, and it needs a GPU."""
    plain = AutoModelForVision2Seq.from_pretrained
    AutoModelForVision2Seq.from_pretrained = lambda *args, **keys: plain(
        *args, **{**keys, "attn_implementation": "sdpa"}
    )


def run(root, variant):
    folder, copy = root / variant, root / f"{variant}-theirs"
    config = SimpleNamespace(
        model_family="openvla",
        pretrained_checkpoint=str(copy),
        unnorm_key=KEY,
        center_crop=False,
        load_in_8bit=False,
        load_in_4bit=False,
        use_l1_regression=variant == "l1",
        use_diffusion=variant == "diffusion",
        use_film=variant == "diffusion",
        use_proprio=variant != "tokens",
        num_images_in_input=1 if variant == "tokens" else 2,
        lora_rank=32,
        num_diffusion_steps_train=50,
        num_diffusion_steps_inference=2,
    )
    torch.manual_seed(0)
    model = save_model(folder)
    if variant == "openvla":
        without_flash_attention()
    else:
        save_oft_parts(folder, model, config)
    shutil.copytree(folder, copy)  # OFT's `get_vla` writes to it, and reads ./prismatic
    model, processor = robot_utils.get_model(config), openvla_utils.get_processor(config)
    parts = {} if variant == "openvla" else load_oft_parts(config)
    shown, chunks = np.load(root / "shown.npz"), []
    torch.manual_seed(1)
    for step, instruction in enumerate(shown["instruction"]):
        observation = {key: values[step] for key, values in shown.items()}
        actions = robot_utils.get_action(
            config, model, observation, str(instruction), processor=processor, **parts
        )
        chunks.append(np.atleast_2d(actions))
    np.save(root / f"{variant}.npy", chunks)


if __name__ == "__main__":
    for variant in sys.argv[2:]:
        run(Path(sys.argv[1]), variant)
