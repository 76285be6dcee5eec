"""Changes of one commonly mistaken convention. Each goes on top of a repair, so they compose."""

from collections.abc import Iterable, Iterator
from itertools import combinations, pairwise, permutations
from math import pi
from typing import Any, get_args

from sweepgate.contracts.actions import widths
from sweepgate.contracts.edit import Editor, Fields, Path, Repair
from sweepgate.contracts.images import STRIDES, served_size
from sweepgate.contracts.linear import Linear
from sweepgate.contracts.native import Conventions, Part
from sweepgate.contracts.rotations import SIX_D
from sweepgate.contracts.state import part_sizes
from sweepgate.contracts.vocabulary import Action, Image, RotationPart, Sign

USUAL_CROP = 0.9  # of the area; OpenVLA's, which the models built on it inherit
USUAL_GRIPPERS = [(-1, 1), (1, -1), (0, 1), (1, 0)]  # open, close
UNITS = (1000, 180 / pi, 100)  # millimetres, degrees and centimetres
FACTORS = [0.1, 8]  # for displacements that are far too large or too small, in no known unit
SHORT, ARM, LONG = 4, 8, 16  # columns up to which they are rolled, exchanged, and negated singly
FEW_BLOCKS = 4  # every order of so many parts is tried


def of_images(editor: Editor, repair: Repair) -> Iterator[Repair]:
    images = editor.images
    for keys in [list(images)] + [[key] for key in images if len(images) > 1]:
        for orientation in STRIDES:
            yield {("images", key, "orientation"): orientation for key in keys}
    for (a, first), (b, second) in combinations(images.items(), 2):
        if first.camera != second.camera:
            sides = (a, first, second), (b, second, first)
            yield {
                ("images", key, field): value
                for key, own, other in sides
                for field, value in _through(own, other, editor.conventions).items()
            }
    options: dict[str, tuple[Any, ...]] = {
        "channels": ("rgb", "bgr"),
        "range": ("uint8", "0..1", "-1..1"),
        "crop": (USUAL_CROP, None),
    }
    for field, values in options.items():
        yield from ({("images", key, field): value for key in images} for value in values)


def _through(image: Image, other: Image, conventions: Conventions) -> Fields:
    """`image` through the camera of `other`, in the shape that the policy got before."""
    fields: Fields = {"camera": other.camera}
    if image.render != other.render:
        fields["render"] = other.render
    before = served_size(image, conventions.cameras[image.camera])
    if before != served_size(image.model_copy(update=fields), conventions.cameras[other.camera]):
        fields["size"] = before[0] if before[0] == before[1] else list(before)
    return fields


def _other_layouts(format: Any, order: str, field: str) -> Iterator[Fields]:
    """The same numbers in another order, or three other angles."""
    if format == "quaternion":
        yield {"order": "wxyz" if order == "xyzw" else "xyzw"}
    for kind in SIX_D, ("axis_angle", "euler"):
        yield from ({field: other} for other in kind if format in kind and other != format)


def of_rotations(editor: Editor, repair: Repair) -> Iterator[Repair]:
    """In the state. One rotation may be spread over several keys, which then change together."""
    declared = list(editor.declared.state or ())
    # The simulator's own key goes apart, so that a fix never touches what the policy does not read.
    for keys in declared, [key for key in editor.state if key not in declared]:
        vectors = {key: editor.vector(key, repair).parts for key in keys}
        parts = (part for own in vectors.values() for part in own)
        for part in dict.fromkeys(part for part in parts if isinstance(part, RotationPart)):
            options = list(_other_layouts(part.eef_rotation, part.order, "eef_rotation"))
            if editor.conventions.hand_to_grip_site:
                options.append({"frame": "grip_site" if part.frame == "hand" else "hand"})
            if part.eef_rotation in ("quaternion", "axis_angle"):
                options += [{"sign": sign} for sign in get_args(Sign) if sign != part.sign]
            for fields in options:
                yield {
                    path: [
                        written | fields if each == part else written
                        for each, written in zip(own, editor.value(path, repair), strict=True)
                    ]
                    for key, own in vectors.items()
                    for path in [("state", key, "parts")]
                    if part in own
                }


def state_blocks(editor: Editor, key: str, repair: Repair) -> tuple[Linear, list[range]]:
    """A vector's edit, and where its parts are in what it serves."""
    assert editor.sample is not None
    vector = editor.vector(key, repair)
    sizes = part_sizes(vector, editor.conventions, editor.sample)
    edit = Linear.at(editor, ("state", key), repair, sum(sizes))
    if len(edit.columns) != sum(sizes):
        sizes = [len(edit.columns)]
    return edit, [range(sum(sizes[:n]), sum(sizes[: n + 1])) for n in range(len(sizes))]


def of_state_columns(editor: Editor, repair: Repair, keys: Iterable[str]) -> Iterator[Repair]:
    for key in keys:
        edit, blocks = state_blocks(editor, key, repair)
        changed = [each for block in blocks for each in _column_edits(edit, block)]
        changed += [edit.then(block, unit) for block in blocks for unit in UNITS]
        changed += [edit.then(block, 1 / unit) for block in blocks for unit in UNITS[:2]]
        changed += [edit.reordered([*a, *b], [*b, *a]) for a, b in pairwise(blocks)]
        if len(arms_of(editor)) == 2 and len(edit.columns) % 2 == 0:
            changed.append(_halves_exchanged(edit))
        yield from (each.written(("state", key)) for each in changed)


def _column_edits(edit: Linear, block: range) -> Iterator[Linear]:
    yield edit.then(block, -1)
    if 1 < len(block) <= LONG:
        yield from (edit.then([column], -1) for column in block)
    if len(block) <= ARM:
        yield from (edit.reordered([a, b], [b, a]) for a, b in combinations(block, 2))
    if 2 < len(block) <= SHORT:
        yield edit.reordered(block, [*block[1:], block[0]])
        yield edit.reordered(block, [block[-1], *block[:-1]])
    if len(block) == 3:  # another frame: half a turn, and a quarter turn either way
        yield edit.then(block[:2], -1)
        yield from (edit.reordered(block[:2], block[1::-1]).then([n], -1) for n in block[:2])


def _halves_exchanged(edit: Linear) -> Linear:
    places = range(len(edit.columns))
    return edit.reordered(places, [*places[len(places) // 2 :], *places[: len(places) // 2]])


def arms_of(editor: Editor) -> list[str]:
    return list(dict.fromkeys(part.arm for part in editor.conventions.actions.parts if part.arm))


def home_of(part: Part) -> Path:
    """Where the conventions of its arm are written."""
    return ("action", "arms", part.arm) if part.arm else ("action",)


def of_modes(editor: Editor, repair: Repair) -> Iterator[Repair]:
    """Displacements or targets, and the units of displacements."""
    space, action = editor.conventions.actions, editor.action_of(repair)
    if space.absolute and action.mode == "absolute":
        yield {("action", "mode"): "relative", ("action", "frame"): None}
        return
    if space.absolute:
        yield {("action", "mode"): "absolute", ("action", "scale"): None}
    kinds = [p.kind for p in space.of("position", "rotation") if not p.is_target and p.scale != 1]
    if kinds and action.angles:
        yield {("action", "scale"): None if action.scale else dict.fromkeys(kinds, 1)}


def of_action_rotation(editor: Editor, action: Action, part: Part) -> Iterator[Fields]:
    own = action.of_arm(part.arm)
    absolute = own.mode == "absolute" or part.is_target
    if absolute or not own.angles:  # small turns are alike in both kinds of angles
        yield from _other_layouts(own.rotation or part.format, own.order, "rotation")
    if own.mode == "absolute" and editor.conventions.hand_to_grip_site:
        yield {"frame": "grip_site" if own.frame == "hand" else "hand"}


def of_gripper(action: Action, part: Part) -> Iterator[Fields]:
    """Inverted first."""
    declared = action.of_arm(part.arm).gripper
    now = (declared or part).open, (declared or part).close
    kept = declared.model_dump(include={"binarize"}, exclude_unset=True) if declared else {}
    for pair in dict.fromkeys([now[::-1], *USUAL_GRIPPERS]):
        if pair != now:
            opens, closes = (int(value) if value == int(value) else value for value in pair)
            yield {"gripper": {"open": opens, "close": closes} | kept}


def of_order(editor: Editor, repair: Repair) -> Iterator[Repair]:
    """Of the keys of a mapping, or else of the parts of a row."""
    action, space = editor.action_of(repair), editor.conventions.actions
    names = action.keys or action.layout or [part.name for part in space.parts]
    if not action.keys:
        grippers = {part.name for part in space.of("gripper")}
        arms = {part.name: part.arm for part in space.parts}
        places = list(dict.fromkeys(map(arms.__getitem__, names)))
        orders = [
            sorted(names, key=lambda name: -places.index(arms[name])),
            sorted(names, key=lambda name: (places.index(arms[name]), name not in grippers)),
            sorted(names, key=lambda name: name in grippers),
            *(
                map(list, permutations(names))
                if len(places) == 1 and len(names) < FEW_BLOCKS
                else ()
            ),
        ]
    elif len(names) <= FEW_BLOCKS:
        orders = [sorted(names), *map(list, permutations(names))]
    else:
        orders = [sorted(names)]
        for a, b in combinations(range(len(names)), 2):
            before, between, after = names[:a], names[a + 1 : b], names[b + 1 :]
            one, other = names[a], names[b]
            for middle in [other, *between, one], [*between, other, one], [other, one, *between]:
                orders.append([*before, *middle, *after])
    field = "keys" if action.keys else "layout"
    yield from ({("action", field): order} for order in orders if order != names)


def of_actions(editor: Editor, repair: Repair) -> Iterator[Repair]:
    """The usual ones, the likeliest first."""
    action, space = editor.action_of(repair), editor.conventions.actions
    grippers = [
        [{(*home_of(part), "gripper"): f["gripper"]} for f in of_gripper(action, part)]
        for part in space.of("gripper")
    ]
    of_all = [
        {path: value for each in turn for path, value in each.items()}
        for turn in zip(*grippers, strict=False)
    ]
    yield from of_all[:1]
    yield from (own[0] for own in grippers)
    yield from of_modes(editor, repair)
    for part in space.of("rotation"):
        for fields in of_action_rotation(editor, action, part):
            yield {(*home_of(part), field): value for field, value in fields.items()}
    edits = _action_edits(editor, repair)
    for kind in dict.fromkeys(part.kind for part in edits):
        alike = {part: edit for part, edit in edits.items() if part.kind == kind}
        relative = action.mode != "absolute" and not any(part.is_target for part in alike)
        factors = [-1] * relative + [1 / unit for unit in UNITS] + FACTORS * relative
        if kind == "rotation" and not action.angles:
            continue
        for factor in factors:
            yield {
                path: value
                for part, edit in alike.items()
                for path, value in edit.then(range(edit.size), factor).written(_at(part)).items()
            }
    yield from of_order(editor, repair)
    yield from of_all[1:]


def of_action_columns(editor: Editor, repair: Repair) -> Iterator[Repair]:
    for part, edit in _action_edits(editor, repair).items():
        yield from (each.written(_at(part)) for each in _column_edits(edit, range(edit.size)))


def _at(part: Part) -> Path:
    return "action", "parts", part.name


def _action_edits(editor: Editor, repair: Repair) -> dict[Part, Linear]:
    space = editor.conventions.actions
    sizes = widths(editor.action_of(repair), space)
    return {
        part: Linear.at(editor, _at(part), repair, sizes[part.name])
        for part in space.parts
        if part.kind != "gripper" and not part.discrete
    }


def of_both_sides(editor: Editor, repair: Repair, keys: Iterable[str]) -> Iterator[Repair]:
    """One convention in what the policy reads and in what it answers."""
    action, space = editor.action_of(repair), editor.conventions.actions
    for part in space.of("rotation"):
        for fields in of_action_rotation(editor, action, part):
            [(field, value)] = fields.items()
            same = ("eef_rotation" if field == "rotation" else field, value)
            for change in of_rotations(editor, repair):
                parts = [each for own in change.values() for each in own if isinstance(each, dict)]
                if any(same in each.items() for each in parts):
                    yield {**change, (*home_of(part), field): value}
    edits = {key: state_blocks(editor, key, repair)[0] for key in keys}
    if len(arms_of(editor)) == 2 and not action.keys:
        change = dict(next(of_order(editor, repair)))
        for key, edit in edits.items():
            if len(edit.columns) % 2 == 0:
                change |= _halves_exchanged(edit).written(("state", key))
        yield change
