"""The contracts of published model families, read from source. None has run with its weights."""

from dataclasses import dataclass, field
from typing import Any, Literal

PresetName = Literal[
    "openvla",
    "openvla_oft",
    "pi0",
    "pi05",
    "smolvla",
    "xvla",
    "gr00t",
    "mdt",
    "flower",
    "3d_diffuser_actor",
]


@dataclass(frozen=True)
class Preset:
    source: str  # repository, commit and files
    contract: dict[str, Any]
    caveat: str = ""  # what is not bit-exact, and what is left to the policy
    # By benchmark, the `benchmark.options` of the authors' harness.
    options: dict[str, dict[str, Any]] = field(default_factory=dict)


def _libero_images(main: str, wrist: str | None, **both: Any) -> dict[str, Any]:
    cameras = {main: "agentview"} | ({wrist: "robot0_eye_in_hand"} if wrist else {})
    return {key: {"camera": name, "orientation": "rot180"} | both for key, name in cameras.items()}


_AXIS_ANGLE = {"eef_rotation": "axis_angle"}
_POSE_AND_FINGERS = {"parts": ["eef_position", _AXIS_ANGLE, "gripper_joints"]}
_RLDS_GRIPPER = {"open": 1, "close": 0, "binarize": True}
_OPENVLA_IMAGE = {"jpeg": 95, "size": 224, "filter": "lanczos", "crop": 0.9}
_OPENVLA_CAVEAT = (
    "The authors' JPEG, Lanczos and crop are TensorFlow's, so pixels are not bit-exact. "
    "The crop is done here: run their code with center_crop off."
)
_OPENVLA_SCENES = {"libero": {"seed": 0}}  # their `--seed 7` does not reach the environment
_OPENPI = Preset(
    "Physical-Intelligence/openpi 15a9616, examples/libero/main.py",
    {
        "images": _libero_images(
            "observation/image", "observation/wrist_image", size=224, fit="pad"
        ),
        "state": {"observation/state": _POSE_AND_FINGERS},
        "instruction": "prompt",
        "action": {"mode": "relative", "execute": 5},
    },
    options={"libero": {"seed": 7}},
)
_LEROBOT_SCENES = {"libero": {"seed": 1000, "seeding": "each"}}
_LEROBOT_KEYS = ("observation.images.image", "observation.images.image2")
_GR00T_AXES = {
    name: {"parts": ["eef_position", _AXIS_ANGLE], "element": index, "dtype": "float32"}
    for index, name in enumerate(["x", "y", "z", "roll", "pitch", "yaw"])
}
_HULC_WRAPPER = {
    "action": {"mode": "relative", "gripper": {"open": 1, "close": -1, "binarize": True}}
}
_LED_CAVEAT = "The authors use calvin_env 797142c or later, whose LED goes off at one press."
_HULC_CAVEAT = (
    "Observations stay native: the policy applies the transforms saved with its checkpoint, "
    "and keeps its chunk of 10 behind its per-step interface. " + _LED_CAVEAT
)

PRESETS: dict[str, Preset] = {
    "openvla": Preset(
        "openvla/openvla c8f03f4, experiments/robot/libero/run_libero_eval.py and libero_utils.py",
        {
            "images": _libero_images("full_image", None, **_OPENVLA_IMAGE),
            "action": {"mode": "relative", "gripper": _RLDS_GRIPPER, "execute": 1},
        },
        _OPENVLA_CAVEAT,
        _OPENVLA_SCENES,
    ),
    "openvla_oft": Preset(
        "moojink/openvla-oft 213c5ff, experiments/robot/libero/run_libero_eval.py and "
        "experiments/robot/openvla_utils.py",
        {
            "images": _libero_images("full_image", "wrist_image", **_OPENVLA_IMAGE),
            "state": {"state": _POSE_AND_FINGERS},
            "action": {"mode": "relative", "gripper": _RLDS_GRIPPER, "execute": 8},
        },
        _OPENVLA_CAVEAT,
        _OPENVLA_SCENES,
    ),
    "pi0": _OPENPI,
    "pi05": _OPENPI,
    "smolvla": Preset(
        "huggingface/lerobot 03f2cae, src/lerobot/processor/env_processor.py",
        {
            "images": _libero_images(*_LEROBOT_KEYS, render=360),
            "state": {"observation.state": _POSE_AND_FINGERS | {"dtype": "float32"}},
            "instruction": "task",
            "action": {"mode": "relative"},
            "max_steps": {"libero_spatial": 280},
        },
        "The model pads to 512 itself, and its config sets the steps executed. LeRobot computes "
        "the axis-angle in float32, so its last bits differ.",
        _LEROBOT_SCENES,
    ),
    "xvla": Preset(
        "huggingface/lerobot 0667d2f, src/lerobot/policies/xvla/processor_xvla.py",
        {
            "images": _libero_images(_LEROBOT_KEYS[0], None, render=360)
            | {_LEROBOT_KEYS[1]: {"camera": "robot0_eye_in_hand", "render": 360}},
            "state": {
                "observation.state": {
                    "parts": ["eef_position", {"eef_rotation": "6d_columns", "frame": "grip_site"}],
                    "dtype": "float32",
                }
            },
            "instruction": "task",
            "action": {
                "mode": "absolute",
                "rotation": "6d_columns",
                "gripper": {"open": 0, "close": 1, "binarize": True},
                "execute": 30,
            },
            "max_steps": 800,
        },
        "Read from LeRobot's port, not from the authors' repository. The policy pads the state "
        "and returns the first 10 columns of the model's action.",
        _LEROBOT_SCENES,
    ),
    "gr00t": Preset(
        "NVIDIA/Isaac-GR00T 273b51f, gr00t/eval/sim/LIBERO/libero_env.py, and 2f903cb, "
        "examples/LIBERO/README.md",
        {
            "images": _libero_images("video.image", "video.wrist_image"),
            "state": {f"state.{name}": vector for name, vector in _GR00T_AXES.items()}
            | {"state.gripper": {"parts": ["gripper_joints"], "dtype": "float32"}},
            "instruction": "annotation.human.action.task_description",
            "action": {
                "keys": [f"action.{name}" for name in [*_GR00T_AXES, "gripper"]],
                "mode": "relative",
                "gripper": _RLDS_GRIPPER,
                "execute": 8,
            },
            "max_steps": 720,
        },
        "Its roll, pitch and yaw are the elements of an axis-angle, as in the authors' code. "
        "Their example does not seed its resets, so it has other starts in every run.",
        {"libero": {"starts": "reset"}},
    ),
    "mdt": Preset(
        "intuitive-robots/mdt_policy 4118bbe, mdt/wrappers/hulc_wrapper.py",
        _HULC_WRAPPER,
        _HULC_CAVEAT,
    ),
    "flower": Preset(
        "intuitive-robots/flower_vla_calvin acb32ee, flower/wrappers/hulc_wrapper.py",
        _HULC_WRAPPER,
        _HULC_CAVEAT,
    ),
    "3d_diffuser_actor": Preset(
        "nickgkan/3d_diffuser_actor 4faf00b, online_evaluation_calvin/evaluate_policy.py",
        {
            "native_keys": True,
            "images": {
                f"depth_obs/depth_{name}": {"camera": name, "depth": True}
                for name in ("static", "gripper")
            },
            "action": {"mode": "absolute", "rotation": "euler", "execute": 20},
            "max_steps": 60 * 19,
        },
        "The policy builds its point clouds, from camera_obs, and its history of poses. The "
        "authors allow 60 queries of 19 poses: for another length, set max_steps to 60 times it. "
        + _LED_CAVEAT,
        {"calvin": {"camera_matrices": True}},
    ),
}
