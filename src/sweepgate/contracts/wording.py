"""A repair as separate edits, each in words. The words follow from the values alone."""

from dataclasses import dataclass
from math import isclose, log, pi
from typing import Any

from sweepgate.contracts.edit import Editor, Path, Repair
from sweepgate.contracts.neighbours import UNITS, arms_of

FIELDS = {
    "order": "quaternion order",
    "eef_rotation": "rotation as",
    "rotation": "rotation as",
    "sign": "quaternion sign",
    "range": "pixel range",
}
ROTATION_DEFAULTS = {"order": "xyzw", "sign": "native", "frame": "hand"}
SLIGHT_SCALE = 2.5  # a sound policy is often within this factor of the speed that serves it best


@dataclass(frozen=True)
class Edit:
    """What belongs together in a repair.

    It is `tuned` if it is a matter of degree, from which a weak policy may gain too, and `slight`
    if that degree is small.
    """

    words: str
    paths: frozenset[Path]
    tuned: bool = False
    slight: bool = False
    normalises: bool = False

    @property
    def shifts(self) -> bool:
        return not self.normalises and any(path[-1] == "offset" for path in self.paths)


def edits_of(editor: Editor, repair: Repair) -> list[Edit]:
    groups: dict[object, list[Path]] = {}
    for path in sorted(repair, key=lambda path: (path[0] == "action", path)):
        groups.setdefault(_group(editor, path, repair), []).append(path)
    return [_edit(editor, paths, repair) for paths in groups.values()]


def describe(editor: Editor, repair: Repair) -> str:
    *others, last = (edit.words for edit in edits_of(editor, repair))
    return f"{'; '.join(others)}; and {last}" if others else last


def _group(editor: Editor, path: Path, repair: Repair) -> object:
    section, *_, field = path
    if section == "images":
        return "cameras" if field in ("camera", "render", "size") else (field, repair[path])
    if section == "state" and field == "parts":
        return _other_rotation(editor.value(path), repair[path])
    if section == "state" or path[1] == "parts":
        if field not in ("scale", "offset"):
            return path
        return section if _is_normalisation(path[:-1], repair) else path[:-1]
    if ("action", "mode") in repair and field in ("mode", "frame", "scale") and len(path) == 2:
        return "mode"
    return path


def _is_normalisation(where: Path, repair: Repair) -> bool:
    scale, offset = (repair.get((*where, field)) for field in ("scale", "offset"))
    return isinstance(scale, list) and isinstance(offset, list)


def _edit(editor: Editor, paths: list[Path], repair: Repair) -> Edit:
    first, own = paths[0], frozenset(paths)
    if first[0] == "images":
        crop = first[-1] == "crop"
        return Edit(_of_images(editor, paths, repair[first]), own, crop)
    if first[0] == "state" and first[-1] == "parts":
        keys = " and ".join(path[1] for path in paths)
        return Edit(f"{keys} with {_other_rotation(editor.value(first), repair[first])}", own)
    if first[0] == "state" or first[1] == "parts":
        return _of_columns(paths, repair)
    return Edit(_of_action(editor, paths, repair), own, first[-1] == "execute")


def _of_images(editor: Editor, paths: list[Path], value: Any) -> str:
    keys, field = list(dict.fromkeys(path[1] for path in paths)), paths[0][-1]
    if field == "camera":
        return f"the cameras of {' and '.join(keys)} swapped"
    which = "every image" if len(keys) == len(editor.images) > 1 else " and ".join(keys)
    if field == "crop":
        return f"{f'a {value:.0%} centre crop' if value else 'no crop'} for {which}"
    return f"{FIELDS.get(field, field)} {value} for {which}"


def _other_rotation(old: list[Any], new: list[Any]) -> str:
    words = [
        f"{FIELDS.get(field, field)} {value}"
        for before, after in zip(old, new, strict=True)
        if before != after
        for field, value in after.items()
        if value != before.get(field, ROTATION_DEFAULTS.get(field))
    ]
    return " and ".join(dict.fromkeys(words))


def _of_columns(paths: list[Path], repair: Repair) -> Edit:
    first, own = paths[0], frozenset(paths)
    *others, last = dict.fromkeys(path[-2] for path in paths)
    names = f"{', '.join(others)} and {last}" if others else last
    subject, value = names if first[0] == "state" else f"the action's {names}", repair[first]
    if first[-1] == "columns":
        return Edit(f"{subject} with its columns in the order {value or 'as they come'}", own)
    if first[-1] == "negate":
        if isinstance(value, list):
            columns = f"column{'s' * (len(value) > 1)} {' and '.join(map(str, value))}"
            return Edit(f"{columns} of {subject} negated", own)
        return Edit(f"{subject} {'negated' if value else 'not negated'}", own)
    if first[-1] == "turn":
        return Edit(f"{subject} turned by {value or 0}° about z", own, True, abs(value or 0) < 25)
    if _is_normalisation(first[:-1], repair):
        if first[0] == "state":
            return Edit(f"{names} to be normalised", own, True, normalises=True)
        return Edit(f"its outputs for {names} to be unnormalised", own, True, normalises=True)
    words = " and ".join(
        f"{path[-1]} {repair[path]}" if repair[path] is not None else f"no {path[-1]}"
        for path in paths
    )
    scale = repair.get((*first[:-1], "scale"))
    factors = [f for f in (scale if isinstance(scale, list) else [scale]) if f and f != 1]
    if len(paths) == 1 and len(set(factors)) == 1:
        size = abs(log(factors[0]))
        if any(isclose(size, log(unit), abs_tol=1e-3) for unit in UNITS):
            degrees = isclose(size, log(180 / pi), abs_tol=1e-3)
            return Edit(f"{subject} in {'degrees' if degrees else 'other units'} ({words})", own)
        return Edit(f"{subject} with {words}", own, True, size < log(SLIGHT_SCALE))
    return Edit(f"{subject} with {words}", own, True)


def _of_action(editor: Editor, paths: list[Path], repair: Repair) -> str:
    path = ("action", "mode") if ("action", "mode") in paths else paths[0]
    field, value, space = path[-1], repair[path], editor.conventions.actions
    arm = path[2] if path[1] == "arms" else ""
    subject = f"the {arm} arm's actions" if arm else "actions"
    if field == "gripper":
        part = next(part for part in space.of("gripper") if part.arm == arm)
        before = editor.action.of_arm(part.arm).gripper or part
        inverted = (before.close - before.open) * (value["close"] - value["open"]) < 0
        change = "the gripper inverted" if inverted else "the gripper's range changed"
        return f"{subject} with {change} (open {value['open']}, close {value['close']})"
    if field == "scale":
        return "actions in " + ("metres and radians" if value else "the simulator's own scale")
    if field == "execute":
        return f"{value or 'all'} steps of each chunk executed"
    if field == "skip":
        return f"the first {value} steps of each chunk skipped, since they are for the past"
    if field == "layout":
        arm_of = {part.name: part.arm for part in space.parts}
        before_first = arm_of[(editor.action.layout or list(arm_of))[0]]
        swapped = len(arms_of(editor)) == 2 and arm_of[value[0]] != before_first
        order = f"the parts of an action in the order {', '.join(value)}"
        return f"the two arms swapped, with {order}" if swapped else order
    if field == "keys":
        return f"the keys of an action in the order {', '.join(value)}"
    return f"{subject} with {FIELDS.get(field, field)} {value}"
