import numpy as np
import pytest
from ruamel.yaml import YAML

from sweepgate.contracts.diff import first_difference
from sweepgate.contracts.model import Contract
from sweepgate.contracts.neighbours import neighbours
from sweepgate.contracts.rotations import WIDTHS

CASES = [
    ("libero", "null"),
    ("libero", "{instruction: prompt, action: {scale: {position: 1}}}"),
    ("libero", "xvla"),
    ("libero", "gr00t"),
    ("libero", "{preset: openvla, images: {full_image: {jpeg: null, render: 32}}}"),
    ("libero", "{preset: openvla, images: null, action: {gripper: {binarize: false}}}"),
    ("libero", "images: {'a: #b': {camera: agentview, range: 0..1, size: [8, 9]}}"),
    ("calvin", "null"),
    ("calvin", "3d_diffuser_actor"),
]


def near(world, text, cameras=None):
    return neighbours(world.contract(text), world.conventions, cameras)


@pytest.mark.parametrize(("name", "text"), CASES)
def test_writing_the_lines_gives_the_neighbour(request, name, text):
    world = request.getfixturevalue(name)
    load = YAML(typ="safe").load
    declared, found = load(text) or {}, near(world, text)
    declared = {"preset": declared} if isinstance(declared, str) else declared
    assert len({each.description for each in found}) == len(found) > 4
    for neighbour in found:
        lines = load(neighbour.yaml)
        for section in {"images", "state"} & lines.keys():
            lines[section] = (declared.get(section) or {}) | lines[section]
        assert Contract.model_validate(declared | lines) == neighbour.contract, neighbour.yaml
        assert world.resolve(neighbour.contract).view == world.resolve(text).view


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
    for neighbour in near(world, text):
        after = effects(neighbour.contract)
        changed = [side for side in before if before[side] != after[side]]
        assert changed == [neighbour.side], neighbour.description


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


def test_a_refused_contract_has_none(calvin):
    assert near(calvin, "pi0") == []


def test_a_declared_rotation_and_the_simulators_own_change_apart(libero):
    found = near(libero, "{native_keys: true, state: {wrist: [{eef_rotation: quaternion}]}}")
    lines = {n.description: n.yaml for n in found if n.description.endswith("order wxyz")}
    assert "robot0_eef_quat" not in lines["state with quaternion order wxyz"]
    assert "wrist" not in lines["robot0_eef_quat with quaternion order wxyz"]
