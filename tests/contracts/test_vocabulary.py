from typing import get_args

import jsonschema
import pytest
from pydantic import ValidationError

from sweepgate.campaign.model import Checkpoint
from sweepgate.contracts.model import Contract
from sweepgate.contracts.presets import PRESETS, PresetName

DESIGN = """
images:
  image: {camera: agentview, orientation: rot180, size: 224}
state:
  state: [eef_position, {eef_rotation: axis_angle, frame: hand}, gripper_joints]
action: {mode: relative, gripper: {open: -1, close: 1}, execute: 5}
"""
OVERRIDDEN = """
preset: openvla_oft
images: {wrist_image: null, full_image: {orientation: native, crop: null, size: [96, 128]}}
state: {state: {dtype: float32}}
action: {execute: 2}
"""


def test_the_documented_contract_serves_what_it_says(libero):
    served = libero.serve(DESIGN)
    assert list(served) == ["image", "state", "instruction"]
    assert (served["image"].shape, served["state"].shape) == ((224, 224, 3), (8,))
    assert libero.resolve(DESIGN).transforms == (
        "image: camera agentview rendered at 256",
        "image: rot180",
        "image: bilinear resize to 224x224",
        "state: eef_position",
        "state: eef_quaternion",
        "state: as axis_angle",
        "state: gripper_joints",
        "action: execute the first 5 of each chunk",
    )


@pytest.mark.parametrize("text", [DESIGN, OVERRIDDEN, *get_args(PresetName)])
def test_a_contract_survives_its_dump(libero, text):
    contract = libero.contract(text)
    for options in ({}, {"exclude_defaults": True}, {"exclude_none": True}):
        assert Contract.model_validate(contract.model_dump(mode="json", **options)) == contract


def test_overrides_merge_into_a_preset_and_leave_it_unchanged(libero):
    before = libero.contract("openvla_oft")
    contract = libero.contract(OVERRIDDEN)
    [image] = contract.images.values()
    assert (image.orientation, image.crop, image.jpeg) == ("native", None, 95)
    assert contract.state["state"].parts == before.state["state"].parts
    assert (contract.action.execute, contract.action.gripper) == (2, before.action.gripper)
    assert libero.contract("{preset: openvla_oft}") == before
    assert set(PRESETS) == set(get_args(PresetName))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pi_0", "did you mean 'pi0'"),
        ("{preset: [pi0]}", "unknown preset"),
        ("images: {a: {camera: c, orientation: upside down}}", "rot180"),
        ("images: {a: {camera: c, flip: true}}", "Extra inputs"),
        ("images: {a: {camera: c, render: 100000}}", "2048"),
        ("images: {a: {camera: c, depth: true, channels: bgr}}", "takes no channels"),
        ("state: {s: [eef_pos]}", "did you mean 'eef_position'"),
        ("state: {s: [eef_rotation]}", "needs a format"),
        ("state: {s: [{eef_rotation: rpy}]}", "axis_angle"),
        ("state: {s: [{eef_rotation: euler, sign: w_positive}]}", "no effect"),
        ("state: {s: [{eef_rotation: axis_angle, order: wxyz}]}", "no effect"),
        ("state: {s: []}", "at least 1"),
        ("state: {instruction: [joints]}", "served twice"),
        ("action: {gripper: {open: 1, close: 1}}", "must differ"),
        ("action: {gripper: {open: .nan, close: 1}}", "finite"),
        ("action: {frame: hand}", "mode: absolute"),
        ("action: {mode: absolute, scale: {position: 1}}", "for relative"),
        ("action: {rotation: matrix, scale: {rotation: 1}}", "has no scale"),
        ("action: {order: wxyz}", "rotation: quaternion"),
    ],
)
def test_a_mistake_is_one_error(libero, text, message):
    with pytest.raises(ValidationError, match=message) as caught:
        libero.contract(text)
    assert caught.value.error_count() == 1


def test_the_schema_admits_the_short_forms():
    schema = jsonschema.Draft202012Validator(Checkpoint.model_json_schema())
    for contract, valid in [
        ("pi0", True),
        ({"state": {"s": ["joints", {"eef_rotation": "euler"}]}}, True),
        ("pi9", False),
        ({"state": {"s": ["elbow"]}}, False),
    ]:
        assert schema.is_valid({"policy": "a:b", "contract": contract}) == valid
