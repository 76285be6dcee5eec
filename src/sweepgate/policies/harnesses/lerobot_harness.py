"""lerobot-eval itself, with a note of what its policy sees and its simulator gets."""

import importlib
import io
import json
import os
import sys
from pathlib import Path
from typing import Any

from lerobot.scripts import lerobot_eval
from recorded import Recorder

recorder, rollout = Recorder(), lerobot_eval.rollout
request = recorder.request
request["absolute"] = request["env"].get("control_mode") == "absolute"


def see(batch: dict[str, Any], steps: Any) -> None:
    """As a contract serves it: after the one step whose work that does, and in bytes."""
    for step in steps:
        if type(step).__name__ == "LiberoProcessorStep":
            batch = step.observation(dict(batch))
    seen = {"task": batch["task"][0]} if request["language"] else {}
    for key, value in batch.items():
        if hasattr(value, "ndim"):
            frame = value.ndim == 4
            seen[key] = (
                (value[0] * 255).round().byte().permute(1, 2, 0) if frame else value[0]
            ).numpy()
    recorder.see(seen)


def recorded_rollout(*, env_preprocessor: Any, **others: Any) -> Any:
    def watched(batch: dict[str, Any]) -> Any:
        see(batch, env_preprocessor.steps)
        return env_preprocessor(batch)

    played = rollout(env_preprocessor=watched, **others)
    recorder.end(played["action"][0].numpy(), bool(played["success"].any()))
    return played


def flags() -> list[str]:
    weights = Path(request["weights"])
    options = {key: value for key, value in request["options"].items() if key != "environment"}
    given = {
        "policy.path": str(inner if (inner := weights / "pretrained_model").is_dir() else weights),
        "policy.device": "cuda" if lerobot_eval.torch.cuda.is_available() else "cpu",
        **{f"policy.{key}": value for key, value in options.items()},
        **{f"env.{key}": value for key, value in request["env"].items()},
        "env.episode_length": request["limit"],
        "eval.n_episodes": len(request["seeds"]),
        "eval.batch_size": 1,
        "eval.use_async_envs": False,
        "seed": request["seed"],
        "rename_map": request["rename_map"],
        "output_dir": str(Path(request["output"], "lerobot-eval")),
    }
    return [f"--{k}={v if isinstance(v, str) else json.dumps(v)}" for k, v in given.items()]


if request["env"]["type"] == "libero":
    # Without a config.yaml, the package asks whether to write its usual one, and without assets of
    # its own it downloads them.
    os.environ["LIBERO_CONFIG_PATH"] = str(Path(request["output"], "libero"))
    sys.stdin = io.StringIO("n\n")
    if assets := request["assets"]:
        libero: Any = importlib.import_module("libero.libero")
        libero._assets_path_cache = assets
sys.argv[1:] = flags()
print("lerobot-eval", *sys.argv[1:])
lerobot_eval.rollout = recorded_rollout
lerobot_eval.main()
