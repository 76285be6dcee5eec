"""A robomimic checkpoint's contract, from the config and the shapes that are saved in it."""

import io
import json
import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks.base import Benchmark, Sequence
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.policies.loaders.base import Facts, Fields, Loader, drawn_at, member, members

# What its wrapper of robosuite calls otherwise, or has switched on.
PARTS = {"object": {"key": "object-state"}, "robot0_joint_pos": {"part": "joints"}}
USUAL = {
    "robots": ["Panda"],
    "controller": "OSC_POSE",
    "control_freq": 20,
    "env_configuration": "single-arm-opposed",
}


class Robomimic(Loader):
    name, package, harness = "robomimic", "robomimic", "robomimic's run_trained_agent.py"
    kind = "a .pth file of robomimic's trainer"

    def claims(self, weights: Path) -> bool:
        return b"shape_metadata" in _pickle(weights)

    def read(self, weights: Path) -> Facts:
        saved = _Outline(io.BytesIO(_pickle(weights))).load()
        config, env, shapes = (
            json.loads(saved["config"]),
            saved["env_metadata"],
            saved["shape_metadata"],
        )
        env, shapes = (each[0] if isinstance(each, list) else each for each in (env, shapes))
        settings, controller = env["env_kwargs"], env["env_kwargs"].get("controller_configs") or {}
        controller = controller.get("body_parts", {}).get("right", controller)  # robosuite 1.5
        robots = settings.get("robots", "Panda")
        rig = {key: settings[key] for key in USUAL if key in settings}
        rig["robots"] = [robots] if isinstance(robots, str) else robots
        rig["controller"] = controller.get("type", "JOINT_VELOCITY")  # robosuite's default
        return {
            "task": env["env_name"],
            "rig": {
                key: value for key, value in rig.items() if value not in (USUAL[key], "default")
            },
            "absolute": not controller.get("control_delta", True)
            or controller.get("input_type") == "absolute",
            "shapes": {key: list(shape) for key, shape in shapes["all_shapes"].items()},
            "history": config["train"].get("frame_stack", 1),
            "horizon": config["experiment"]["rollout"]["horizon"],
        }

    def benchmark(self, facts: Facts) -> Fields:
        return {"name": "robosuite", "suites": [facts["task"]]}

    def scene(self, facts: Facts, settings: BenchmarkSettings) -> Fields:
        return facts["rig"] if settings.name == "robosuite" else {}

    def contract(self, facts: Facts, benchmark: Benchmark) -> Fields:
        cameras = {
            camera.key[-1]: (n, camera) for n, camera in benchmark.conventions.cameras.items()
        }
        history = {"history": facts["history"]} if facts["history"] > 1 else {}
        images, state = {}, {}
        for key, shape in facts["shapes"].items():
            if len(shape) == 1:
                state[key] = {"parts": [PARTS.get(key, {"key": key})], **history}
            elif key in cameras:
                name, camera = cameras[key]
                size = drawn_at(camera, *shape[1:])
                images[key] = {"camera": name, "orientation": camera.upright, **size, **history}
        contract: Fields = {"images": images, "state": state}
        if facts["absolute"]:
            contract["action"] = {"mode": "absolute"}
        return (
            contract if benchmark.settings.max_steps else contract | {"max_steps": facts["horizon"]}
        )

    def inputs(self, facts: Facts) -> dict[str, bool]:
        return dict.fromkeys(facts["shapes"], True)

    def request(self, facts: Facts, benchmark: Benchmark, first: Sequence) -> Fields:
        if benchmark.settings.name != "robosuite":
            raise SweepgateError("`anchor: authors` needs robosuite for a robomimic checkpoint")
        return {"task": first.suite, "absolute": facts["absolute"]}


def _pickle(weights: Path) -> bytes:
    names = [name for name in members(weights) if name.endswith("/data.pkl")]
    return member(weights, names[0]) if names else b""


class _Inert:
    """In the place of a tensor, and of anything else that a pickle names."""

    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


class _Outline(pickle.Unpickler):
    """Reads the containers, text and numbers of what `torch.save` wrote."""

    def find_class(self, module: str, name: str) -> Any:
        plain = {("collections", "OrderedDict"): OrderedDict, ("torch", "Size"): tuple}
        return plain.get((module, name), _Inert)

    def persistent_load(self, storage: Any) -> None:
        return None
