"""The contracts that differ from a declared one by one commonly mistaken convention."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, get_args

from pydantic import ValidationError

from sweepgate.contracts.edit import Fields, Side, edit
from sweepgate.contracts.images import STRIDES, served_size
from sweepgate.contracts.model import Contract
from sweepgate.contracts.native import Conventions, View, shape_of
from sweepgate.contracts.resolve import resolve
from sweepgate.contracts.rotations import SIX_D
from sweepgate.contracts.vocabulary import Action, Image, RotationPart, Sign, Vector

USUAL_CROP = 0.9  # of the area; OpenVLA's, which the models built on it inherit
USUAL_GRIPPERS = [(-1, 1), (1, -1), (0, 1), (1, 0)]  # open, close

Change = tuple[str, dict[str, Fields]]  # a description, and the new fields of each entry


@dataclass(frozen=True)
class Neighbour:
    contract: Contract
    description: str
    side: Side
    yaml: str  # the lines to write under `contract:`; entries that they do not name stay


def neighbours(
    contract: Contract | None, conventions: Conventions, cameras: Sequence[str] | None
) -> list[Neighbour]:
    """All are distinct and need the declared contract's `View`. A refused contract has none."""
    contract = contract or Contract()
    resolution = resolve(contract, conventions, cameras)
    if resolution.status == "refused":
        return []
    colour = served_images(contract, conventions, resolution.view)
    state, native, key = dict(contract.state or {}), {}, conventions.quaternion_key
    if contract.keeps_native_keys and key and key not in state:
        native[key] = Vector(parts=[RotationPart(eef_rotation="quaternion")])
    action = contract.action or Action()
    sides: list[tuple[Side, dict[str, Any], Iterator[Change]]] = [
        ("image", colour, _image_changes(colour, conventions)),
        ("state", state, _state_changes("state", state, conventions)),
        # Apart, so that a fix never touches a key that the policy does not read.
        ("state", native, _state_changes(str(key) if state else "state", native, conventions)),
        ("action", {"action": action}, _action_changes(action, conventions)),
    ]
    found: dict[str, Neighbour] = {}
    for kind, entries, changes in sides:
        for description, change in changes:
            changed = {
                key: fields
                for key, fields in change.items()
                if any(getattr(entries[key], name) != value for name, value in fields.items())
            }
            if changed:
                try:
                    other, lines = edit(contract, kind, entries, changed)
                except ValidationError:  # it contradicts what the contract says of one arm
                    continue
                if resolve(other, conventions, cameras).status != "refused":
                    found.setdefault(
                        other.model_dump_json(), Neighbour(other, description, kind, lines)
                    )
    return list(found.values())


def served_images(contract: Contract, conventions: Conventions, view: View) -> dict[str, Image]:
    """The colour frames, by key. The simulator's own are spelt out, so that they can change."""
    images = dict(contract.images or {})
    for name, side in view.cameras.items() if contract.keeps_native_keys else ():
        camera = conventions.cameras[name]
        image = Image(camera=name, render=None if shape_of(side) == shape_of(camera.size) else side)
        images.setdefault("/".join(camera.key), image)
    return {key: image for key, image in images.items() if not image.depth}


def _image_changes(images: dict[str, Image], conventions: Conventions) -> Iterator[Change]:
    def everywhere(**fields: Any) -> dict[str, Fields]:
        return dict.fromkeys(images, fields)

    for orientation in STRIDES if len(images) > 1 else ():
        yield f"orientation {orientation} for every image", everywhere(orientation=orientation)
    for key in images:
        for orientation in STRIDES:
            yield f"orientation {orientation} for {key}", {key: {"orientation": orientation}}
    for (a, first), (b, second) in combinations(images.items(), 2):
        if first.camera != second.camera:
            swap = {
                a: _through(first, second, conventions),
                b: _through(second, first, conventions),
            }
            yield f"the cameras of {a} and {b} swapped", swap
    for channels in ("rgb", "bgr"):
        yield f"channels {channels}", everywhere(channels=channels)
    for span in ("uint8", "0..1", "-1..1"):
        yield f"pixel range {span}", everywhere(range=span)
    yield f"a {USUAL_CROP:.0%} centre crop", everywhere(crop=USUAL_CROP)
    yield "no crop", everywhere(crop=None)


def _through(image: Image, other: Image, conventions: Conventions) -> Fields:
    """`image` through the camera of `other`, in the shape that the policy got before."""
    fields: Fields = {"camera": other.camera}
    if image.render != other.render:
        fields["render"] = other.render
    before = served_size(image, conventions.cameras[image.camera])
    if before != served_size(image.model_copy(update=fields), conventions.cameras[other.camera]):
        fields["size"] = before[0] if before[0] == before[1] else list(before)
    return fields


def _other_layouts(format: Any, order: str, field: str) -> Iterator[tuple[str, Fields]]:
    """The same numbers in another order."""
    if format == "quaternion":
        other = "wxyz" if order == "xyzw" else "xyzw"
        yield f"quaternion order {other}", {"order": other}
    if format in SIX_D:
        yield from ((f"rotation as {other}", {field: other}) for other in SIX_D)


def _state_changes(
    name: str, state: dict[str, Vector], conventions: Conventions
) -> Iterator[Change]:
    parts = (part for vector in state.values() for part in vector.parts)
    # One rotation may be spread over several keys, which then change together.
    for part in dict.fromkeys(part for part in parts if isinstance(part, RotationPart)):
        options = list(_other_layouts(part.eef_rotation, part.order, "eef_rotation"))
        if conventions.hand_to_grip_site:
            frame = "grip_site" if part.frame == "hand" else "hand"
            options.append((f"frame {frame}", {"frame": frame}))
        if part.eef_rotation in ("quaternion", "axis_angle"):
            options += [(f"quaternion sign {sign}", {"sign": sign}) for sign in get_args(Sign)]
        for description, fields in options:
            # Named fields are written out, so that the line shows the change even to a default.
            other = RotationPart(**part.model_dump(exclude_defaults=True) | fields)
            yield (
                f"{name} with {description}",
                {
                    key: {"parts": [other if each == part else each for each in vector.parts]}
                    for key, vector in state.items()
                },
            )


def _action_changes(action: Action, conventions: Conventions) -> Iterator[Change]:
    options = list(_other_layouts(action.rotation, action.order, "rotation"))
    space, gripper = conventions.actions, action.gripper
    if space.absolute and action.mode == "absolute":
        options.append(("mode relative", {"mode": "relative"} | _cleared(action, "frame")))
        if conventions.hand_to_grip_site:
            frame = "grip_site" if action.frame == "hand" else "hand"
            options.append((f"frame {frame}", {"frame": frame}))
    elif space.absolute:
        options.append(("mode absolute", {"mode": "absolute"} | _cleared(action, "scale")))
    grippers = [gripper] if gripper else space.of("gripper")
    now = next(((each.open, each.close) for each in grippers), ())
    kept = gripper.model_dump(include={"binarize"}, exclude_unset=True) if gripper else {}
    for pair in dict.fromkeys([now[::-1], *USUAL_GRIPPERS]) if now else ():
        if pair != now:
            name = "the gripper inverted" if pair == now[::-1] else "the gripper's range changed"
            opens, closes = (int(value) if value == int(value) else value for value in pair)
            fields = {"gripper": {"open": opens, "close": closes} | kept}
            options.append((f"{name} (open {opens}, close {closes})", fields))
    yield from ((f"actions with {text}", {"action": fields}) for text, fields in options)


def _cleared(action: Action, field: str) -> Fields:
    return {field: None} if getattr(action, field) else {}
