"""The robot's description, from a benchmark's action spec."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.contracts.native import Part

GRIPPERS = {  # open, close
    "binary_close_positive": (-1.0, 1.0),
    "binary_close_negative": (1.0, -1.0),
    "binary_close_01": (0.0, 1.0),
}
ROTATIONS = {"euler_xyz": "euler", "axis_angle": "axis_angle"}


def parts_of(own: Any, size: int | None, states: Any) -> list[Part]:
    """A part whose meaning the spec leaves open is a plain vector, as is a target where nothing
    tells how to hold still."""
    try:
        specs = own.get_action_spec()
    except NotImplementedError:
        specs = {}
    has_posture = states is not None and len(states) == sum(spec.dims for spec in specs.values())
    size = size or own.get_metadata().get("action_dim")
    if not (specs and all(spec.dims for spec in specs.values())):
        if not size:
            raise SweepgateError(
                "benchmark.options.action_size: this benchmark's spec does not say how many "
                "numbers an action has, so give that"
            )
        return [Part("vector", size, label="action")]
    targets = any(_is_target(spec.format) for spec in specs.values())
    parts = [_part(name, spec, targets, has_posture) for name, spec in specs.items()]
    return [_corrected(own, part) for part in parts]


def _is_target(form: str) -> bool:
    return "abs" in form or form.startswith("joint_positions")


def _part(name: str, spec: Any, targets: bool, has_posture: bool) -> Part:
    low, high = spec.range or (-np.inf, np.inf)
    label = name.replace(".", "_")
    plain = Part("vector", spec.dims, low=low, high=high, label=label)
    if spec.format in GRIPPERS:
        opened, closed = GRIPPERS[spec.format]
        return Part("gripper", open=opened, close=closed, label=label)
    if targets:
        held = has_posture and "gripper" not in name
        return replace(plain, mode="absolute") if held else plain
    if spec.format in ROTATIONS:
        return replace(plain, kind="rotation", format=ROTATIONS[spec.format])  # type: ignore[arg-type]
    kinds: Any = {"delta_xyz": "position", "joint_delta_pos": "joint_position"}
    kinds["joint_velocity"] = "joint_velocity"
    return replace(plain, kind=kinds.get(spec.format, "vector"))


def _corrected(own: Any, part: Part) -> Part:
    """Where the code of vla-eval 0.8 does otherwise than its spec says."""
    name = type(own).__name__
    if name == "ManiSkill2Benchmark" and part.kind == "gripper":
        return replace(part, open=0.0, close=1.0)
    if name != "SimplerEnvBenchmark":
        return part
    if part.kind == "gripper":
        closes_at_one = own.task_name.startswith("google") and own.gripper_mode == "binary"
        return replace(part, open=float(not closes_at_one), close=float(closes_at_one))
    return replace(part, format="axis_angle")
