from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from ruamel.yaml import YAML

from sweepgate.base.lazy import LazyDict
from sweepgate.contracts import neighbours
from sweepgate.contracts.diff import first_difference
from sweepgate.contracts.edit import Editor
from sweepgate.contracts.model import Contract
from sweepgate.contracts.rotations import WIDTHS
from sweepgate.contracts.wording import describe, edits_of

CASES = [
    ("libero", "null"),
    ("libero", "{instruction: prompt, action: {scale: {position: 1}}}"),
    ("libero", "xvla"),
    ("libero", "gr00t"),
    ("libero", "{preset: openvla, images: {full_image: {jpeg: null, render: 32}}}"),
    ("libero", "{preset: openvla, images: null, action: {gripper: {binarize: false}}}"),
    ("libero", "images: {'a: #b': {camera: agentview, range: 0..1, size: [8, 9]}}"),
    ("libero", "action: {parts: {position: {columns: [1, 0, 2], negate: [0], scale: 2}}}"),
    ("calvin", "null"),
    ("calvin", "3d_diffuser_actor"),
]


def changes(editor, repair):
    for kind in neighbours.of_images, neighbours.of_rotations, neighbours.of_actions:
        for change in kind(editor, repair):
            if (other := editor.merged(repair, change)) and editor.resolve(other):
                yield other


def neighbour(editor, repair):
    [side] = {path[0].removesuffix("s") for path in repair}
    words, lines = describe(editor, repair), editor.lines(repair)
    return SimpleNamespace(
        contract=editor.contract(repair), description=words, side=side, yaml=lines
    )


def near(world, text, cameras=None):
    editor = Editor(world.contract(text), world.conventions, cameras)
    return list({str(r): neighbour(editor, r) for r in changes(editor, {})}.values())


def pasted(text, lines):
    load = YAML(typ="safe").load
    declared, lines = load(text) or {}, load(lines)
    declared = {"preset": declared} if isinstance(declared, str) else declared
    for section in {"images", "state"} & lines.keys():
        lines[section] = (declared.get(section) or {}) | lines[section]
    return Contract.model_validate(declared | lines)


@pytest.mark.parametrize(("name", "text"), CASES)
def test_writing_the_lines_gives_the_neighbour(request, name, text):
    world = request.getfixturevalue(name)
    found = near(world, text)
    assert len({each.description for each in found}) == len(found) > 4
    for each in found:
        assert pasted(text, each.yaml) == each.contract, each.yaml
        assert world.resolve(each.contract).view == world.resolve(text).view


@pytest.mark.parametrize(("name", "text"), CASES)
def test_edits_compose_and_their_lines_still_give_the_contract(request, name, text):
    world, random = request.getfixturevalue(name), np.random.default_rng(0)
    editor = Editor(world.contract(text), world.conventions, None, world.observe())
    repair = {}
    for _ in range(5):
        columns = [
            *neighbours.of_state_columns(editor, repair, editor.state),
            *neighbours.of_action_columns(editor, repair),
        ]
        for options in list(changes(editor, repair)), [editor.merged(repair, c) for c in columns]:
            repair = options[random.integers(len(options))]
        assert pasted(text, editor.lines(repair)) == editor.contract(repair)
        assert {path for edit in edits_of(editor, repair) for path in edit.paths} == set(repair)


@pytest.mark.parametrize(("name", "text"), [CASES[0], CASES[2], CASES[-2]])
def test_a_neighbour_changes_its_own_side_alone(request, name, text):
    world = request.getfixturevalue(name)
    action = (world.contract(text) or Contract()).action
    width = 4 + (WIDTHS[action.rotation] if action else 3)
    output = np.random.default_rng(0).uniform(-1, 1, (20, width))

    def effects(contract):
        sides = {"image": [], "state": [], "shapes": []}
        for sign in (1, -1):
            served = world.serve(contract, quaternion=sign * np.array([0.5, 0.7, -0.5, 0.1]))
            for key, value in sorted({**served.pop("rgb_obs", {}), **served}.items()):
                if isinstance(value, np.ndarray):
                    sides["image" if value.ndim == 3 else "state"].append(value.tobytes())
                    sides["shapes"].append((key, value.shape))
        chunk = world.execute(contract, output)
        return sides | {"action": (chunk.actions.tobytes(), chunk.absolute)}

    before = effects(text)
    for each in near(world, text):
        after = effects(each.contract)
        changed = [side for side in before if before[side] != after[side]]
        assert changed == [each.side], each.description


def test_a_checkpoint_without_a_contract_has_every_kind_of_neighbour(libero):
    found = {each.description: each.yaml for each in near(libero, None)}
    images = ["every", "swapped", "bgr", "0..1", "90%"]
    for word in [*images, "grip_site", "w_positive", "w_negative", "wxyz", "absolute"]:
        assert any(word in description for description in found), word
    assert found["orientation rot180 for agentview_image"] == (
        "native_keys: true\nimages:\n  agentview_image: {camera: agentview, orientation: rot180}"
    )
    inverted = found["actions with the gripper inverted (open 1, close -1)"]
    assert inverted == "action: {gripper: {open: 1, close: -1}}"
    assert {each.side for each in near(libero, None, [])} == {"state", "action"}


@pytest.mark.parametrize(
    ("mistake", "line"),
    [
        (
            "state: {observation/state: [eef_position, {eef_rotation: axis_angle, "
            "sign: w_positive}, gripper_joints]}",
            "sign: native",
        ),
        (
            "state: {observation/state: [eef_position, {eef_rotation: axis_angle, "
            "frame: grip_site}, gripper_joints]}",
            "frame: hand",
        ),
        ("images: {observation/image: {orientation: native}}", "orientation: rot180"),
        ("images: {observation/image: {crop: 0.9}}", "crop: null"),
    ],
)
def test_the_truth_is_a_neighbour_of_the_mistake(libero, mistake, line):
    truth = libero.contract("pi0")
    [fix] = [each for each in near(libero, f"preset: pi0\n{mistake}") if each.contract == truth]
    assert line in fix.yaml
    assert first_difference([libero.serve(fix.contract)], [libero.serve("pi0")]) is None


def test_a_repair_that_cannot_be_served_or_contradicts_the_contract_is_none(libero, calvin):
    assert Editor(None, calvin.conventions, None).resolve({("action", "layout"): ["a"]}) is None
    assert Editor(None, libero.conventions, None).resolve({("action", "order"): "wxyz"}) is None


def test_a_declared_rotation_and_the_simulators_own_change_apart(libero):
    found = near(libero, "{native_keys: true, state: {wrist: [{eef_rotation: quaternion}]}}")
    lines = {n.description: n.yaml for n in found if n.description.endswith("order wxyz")}
    assert "robot0_eef_quat" not in lines["wrist with quaternion order wxyz"]
    assert "wrist" not in lines["robot0_eef_quat with quaternion order wxyz"]


def test_a_nested_key_of_the_simulator_is_edited_in_its_place(libero):
    native = LazyDict(robot={"joints": np.array([1.0, 2.0]), "other": 3}, instruction="")
    editor = Editor(None, replace(libero.conventions, quaternion_key=None), [], native)
    served = (
        editor.resolve({("state", "robot/joints", "negate"): [1]}).adapter().observation(native)
    )
    assert served["robot"]["joints"].tolist() == [1, -2] and served["robot"]["other"] == 3
    assert native["robot"]["joints"].tolist() == [1, 2]


def test_turn_and_skip(libero):
    contract = {"action": {"skip": 1, "execute": 1, "parts": {"position": {"turn": 90}}}}
    rows = np.array([[9.0] * 7, [1, 2, 3, 4, 5, 6, 7], [9] * 7])
    assert np.allclose(libero.execute(contract, rows).actions, [[-2, 1, 3, 4, 5, 6, 7]])
    with pytest.raises(ValueError, match="leaves nothing"):
        libero.execute(contract, rows[:1])
