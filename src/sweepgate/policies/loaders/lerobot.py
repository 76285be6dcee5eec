"""A LeRobot checkpoint's contract, from its `config.json`, as lerobot-eval would serve it."""

import os
from copy import deepcopy
from pathlib import Path
from typing import Any

from sweepgate.base.documents import read_json
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import path_of
from sweepgate.benchmarks.base import Benchmark, Sequence
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.presets import PRESETS
from sweepgate.policies.loaders.base import MAX_DESCRIPTION_BYTES, Facts, Fields, Loader, drawn_at

STATE, ENVIRONMENT = "observation.state", "observation.environment_state"
# These resize frames themselves, do without a camera that is missing, and read the instruction.
VLAS = ("smolvla", "pi0", "pi05", "pi0_fast", "xvla", "groot")
WITH_HISTORY = ("diffusion", "vqbet")
LIBERO_CAMERAS = {
    "agentview": ("image", "agentview", "agentview_image"),
    "robot0_eye_in_hand": ("image2", "wrist_image", "wrist", "robot0_eye_in_hand_image"),
}
ASSETS_VARIABLE = "LIBERO_ASSETS"
GYM_KEYS = {STATE: "agent_pos", ENVIRONMENT: "environment_state"}
GYM_ENVIRONMENTS = {"gym_pusht": "pusht", "gym_aloha": "aloha"}
ALOHA_STEPS = 400  # it registers 300
INSTRUCTIONS = {
    "AlohaTransferCube-v0": "Pick up the cube with the right arm and transfer it to the left arm.",
    "AlohaInsertion-v0": "Insert the peg into the socket.",
    "PushT-v0": "Push the T-shaped block onto the T-shaped target.",
}


class LeRobot(Loader):
    name, package, harness = "lerobot", "lerobot", "lerobot-eval"
    kind = "a folder with a LeRobot policy's config.json"

    def claims(self, weights: Path) -> bool:
        return "input_features" in _json(_folder(weights) / "config.json")

    def read(self, weights: Path) -> Facts:
        folder = _folder(weights)
        config, steps = _json(folder / "config.json"), _json(folder / "policy_preprocessor.json")
        if not steps:
            raise SweepgateError(
                f"{folder} has no policy_preprocessor.json, which holds its normalisation. Convert "
                "an older one with `python -m lerobot.processor.migrate_policy_normalization`"
            )
        renamed: dict[str, str] = next(
            filter(None, (s.get("config", {}).get("rename_map") for s in steps["steps"])), {}
        )
        before = {new: old for old, new in renamed.items()}
        features = {before.get(key, key): each for key, each in config["input_features"].items()}
        frames = {key: f["shape"][1:] for key, f in features.items() if f["type"] == "VISUAL"}
        training = _json(folder / "train_config.json")
        return {
            "type": config["type"],
            "frames": {key: size for key, size in frames.items() if "empty_camera" not in key},
            "vectors": {key: f["shape"] for key, f in features.items() if key not in frames},
            "action": config["output_features"]["action"]["shape"][0],
            "history": config["n_obs_steps"] if config["type"] in WITH_HISTORY else 1,
            "renamed": renamed,
            "trained_for": {key: (training.get("env") or {}).get(key) for key in ("type", "task")},
        }

    def benchmark(self, facts: Facts) -> Fields | None:
        kind, task = facts["trained_for"]["type"], facts["trained_for"]["task"]
        names = {key.rpartition(".")[2] for key in facts["frames"]}
        shape = facts["action"], facts["vectors"].get(STATE)
        if kind == "libero" or (not kind and shape == (7, [8]) and "image" in names):
            return {"name": "libero", "suites": (task or "libero_spatial").split(",")}
        if kind == "pusht" or (not kind and shape == (2, [2])):
            return {"name": "gymnasium", "suites": ["gym_pusht/PushT-v0"]}
        if kind == "aloha" and task:
            return {"name": "gymnasium", "suites": [f"gym_aloha/{task}"]}
        return None

    def scene(self, facts: Facts, settings: BenchmarkSettings) -> Fields:
        suites = settings.suites or []
        if settings.name != "gymnasium" or not suites or not all(map(_environment, suites)):
            return PRESETS["smolvla"].options.get(settings.family, {})
        kind = "environment_state" if ENVIRONMENT in facts["vectors"] else "pixels"
        text = INSTRUCTIONS.get(suites[0].rpartition("/")[2])
        worded = {"instruction": text} if facts["type"] in VLAS and text and not suites[1:] else {}
        return {"obs_type": f"{kind}_agent_pos", **worded}

    def options(self, facts: Facts, settings: BenchmarkSettings) -> Fields:
        return {"environment": "libero"} if settings.family == "libero" else {}

    def contract(self, facts: Facts, benchmark: Benchmark) -> Fields:
        settings, contract = benchmark.settings, dict[str, Any](instruction="task")
        cameras, state = benchmark.conventions.cameras, dict[str, Any]()
        images: dict[str, Any] = {
            key: {"camera": name, "orientation": cameras[name].upright}
            for key, name in _cameras(facts, benchmark).items()
        }
        if settings.family == "libero":
            contract = deepcopy(PRESETS["xvla" if facts["type"] == "xvla" else "smolvla"].contract)
            theirs = {image["camera"]: image for image in contract["images"].values()}
            images = {key: theirs.get(image["camera"], image) for key, image in images.items()}
            fits = facts["vectors"].get(STATE) == [8] or (
                facts["type"] in VLAS and STATE in facts["vectors"]
            )
            state = contract["state"] if fits else {}
        elif settings.name == "gymnasium":
            state = {
                key: {"parts": [{"key": GYM_KEYS.get(key, key.partition(".")[2])}]}
                for key in facts["vectors"]
            }
            if _environment((settings.suites or [""])[0]) == "aloha":
                contract["max_steps"] = ALOHA_STEPS
        for key, image in images.items() if facts["type"] not in VLAS else ():
            image.pop("render", None)
            image |= drawn_at(cameras[image["camera"]], *facts["frames"][key])
        for entry in (*images.values(), *state.values()) if facts["history"] > 1 else ():
            entry["history"] = facts["history"]
        if settings.max_steps:
            contract.pop("max_steps", None)
        return contract | {"images": images, "state": state}

    def inputs(self, facts: Facts) -> dict[str, bool]:
        frames = {key: not (n and facts["type"] in VLAS) for n, key in enumerate(facts["frames"])}
        return frames | dict.fromkeys(facts["vectors"], True)

    def request(self, facts: Facts, benchmark: Benchmark, first: Sequence) -> Fields:
        contract, task = self.contract(facts, benchmark), first.subtasks[0].task
        request = {"rename_map": facts["renamed"], "language": facts["type"] in VLAS}
        if benchmark.settings.name == "libero":
            images = contract["images"]
            side = next(iter(images.values())).get("render", 256) if images else 256
            height, width = (side, side) if isinstance(side, int) else side
            names = {name: own[0] for name, own in LIBERO_CAMERAS.items()}
            names |= {image["camera"]: key.rpartition(".")[2] for key, image in images.items()}
            root = benchmark.settings.root or os.environ.get(ASSETS_VARIABLE)
            env = {
                "type": "libero",
                "task": first.suite,
                "task_ids": [first.index],
                "observation_height": height,
                "observation_width": width,
                "control_mode": contract["action"]["mode"],
                "camera_name_mapping": {f"{name}_image": key for name, key in names.items()},
            }
            return request | {"env": env, "seed": 1000, "assets": root and str(path_of(root, ""))}
        if benchmark.settings.name != "gymnasium" or not (kind := _environment(first.suite)):
            raise SweepgateError("lerobot-eval is run for LIBERO, PushT and ALOHA")
        obs_type = self.scene(facts, benchmark.settings)["obs_type"]
        env = {"type": kind, "task": task.rpartition("/")[2], "obs_type": obs_type}
        return request | {"env": env, "seed": first.index}


def _folder(weights: Path) -> Path:
    """lerobot-train saves a step as a folder that holds this one."""
    return inner if (inner := weights / "pretrained_model").is_dir() else weights


def _json(path: Path) -> Any:
    return read_json(path, MAX_DESCRIPTION_BYTES) if path.is_file() else {}


def _environment(suite: str) -> str | None:
    """LeRobot's name for it."""
    return GYM_ENVIRONMENTS.get(suite.rpartition(":")[2].partition("/")[0])


def _cameras(facts: Facts, benchmark: Benchmark) -> dict[str, str]:
    """By the key of each frame whose camera is beyond doubt."""
    conventions, found = benchmark.conventions, {}
    aliases = LIBERO_CAMERAS if benchmark.settings.family == "libero" else {}
    for key in facts["frames"]:
        for name, camera in conventions.cameras.items():
            if key.rpartition(".")[2] in (name, camera.key[-1], *aliases.get(name, ())):
                found[key] = name
    if not found and len(facts["frames"]) == len(conventions.default_cameras) == 1:
        return dict(zip(facts["frames"], conventions.default_cameras, strict=True))
    return found
