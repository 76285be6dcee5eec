"""Save a tiny random openpi checkpoint, and what the authors' own policy makes of it.

Arguments: a folder with `shown.npz`, and the configs to make in it. As a policy file it is the
shipped loader, with openpi's layer sizes as small as they are here.
"""

import os
import runpy
import sys
from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as ocp
import sentencepiece
from flax import nnx
from openpi.models import gemma, siglip
from openpi.policies import policy_config
from openpi.shared import normalize
from openpi.training import config as configs


def shrink(root):
    """A config has no say in the vision tower's size. openpi looks in `root` for its tokenizer."""
    language, vision = gemma.get_config("dummy"), siglip.decode_variant("mu/14")
    gemma.get_config, siglip.decode_variant = lambda _: language, lambda _: vision
    os.environ["OPENPI_DATA_HOME"] = str(root / "cache")


def load(weights, loader, **options):
    shrink(weights.parent)
    return runpy.run_path(loader)["load"](weights, **options)


def save_tokenizer(file):
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("wb") as stream:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(["pick up the bowl", "pick up the plate"]),
            model_writer=stream,
            model_type="char",
            minloglevel=2,
        )


def save_model(folder, config):
    """No weight is left at zero, as some start, or the frames would not matter."""
    random = np.random.default_rng(0)
    shapes = nnx.state(nnx.eval_shape(config.model.create, jax.random.key(0))).to_pure_dict()
    params = jax.tree.map(lambda like: 0.1 * random.standard_normal(like.shape, np.float32), shapes)
    with ocp.PyTreeCheckpointer() as checkpointer:
        checkpointer.save(folder / "params", {"params": params})
    statistics = {}
    for key, width in (("state", 8), ("actions", 7)):
        high = np.linspace(1, 2, width)
        statistics[key] = normalize.NormStats(mean=high / 9, std=high / 2, q01=-high, q99=high)
    normalize.save(folder / "assets" / config.data.repo_id, statistics)


def run(root, name):
    config = configs.get_config(name)
    save_model(root / name, config)
    policy = policy_config.create_trained_policy(config, root / name)  # its key starts from seed 0
    shown = np.load(root / "shown.npz")
    observations = [
        {key: values[step] for key, values in shown.items()} | {"prompt": str(prompt)}
        for step, prompt in enumerate(shown["prompt"])
    ]
    np.save(root / f"{name}.npy", [policy.infer(each)["actions"] for each in observations])


if __name__ == "__main__":
    root = Path(sys.argv[1])
    shrink(root)
    save_tokenizer(root / "cache/big_vision/paligemma_tokenizer.model")
    for name in sys.argv[2:]:
        run(root, name)
