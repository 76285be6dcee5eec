"""Repairs of a contract: the contract that each gives, and the lines of YAML that say the same."""

import io
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML

from sweepgate.base.lazy import leaves, without_pending
from sweepgate.contracts.model import Contract, merge
from sweepgate.contracts.native import Conventions, Observation, shape_of
from sweepgate.contracts.presets import PRESETS
from sweepgate.contracts.resolve import Resolution, resolve
from sweepgate.contracts.vocabulary import (
    Action,
    Arm,
    Edit,
    EditedPart,
    Image,
    RotationPart,
    Vector,
)

Fields = dict[str, Any]
Path = tuple[str, ...]  # as ("images", key, "crop"), or ("action", "parts", name, "negate")
Repair = Mapping[Any, Any]  # by path, new values as a campaign file would hold them

MAX_NATIVE_COLUMNS = 64  # a wider key is an embedding or a point cloud


class Editor:
    """A declared contract, with what it leaves native spelt out, so that that can change too.

    `sample` is one of the simulator's observations. It tells which keys there are.
    """

    def __init__(
        self,
        contract: Contract | None,
        conventions: Conventions,
        cameras: Sequence[str] | None,
        sample: Observation | None = None,
    ) -> None:
        self.declared, self.conventions = contract or Contract(), conventions
        self._cameras, self.sample = cameras, sample
        self.images = self._served_images()
        self.state = self._native_state() | dict(self.declared.state or {})
        self.action = self.declared.action or Action()

    def _served_images(self) -> dict[str, Image]:
        contract, images = self.declared, dict(self.declared.images or {})
        view = resolve(contract, self.conventions, self._cameras).view
        for name, side in view.cameras.items() if contract.keeps_native_keys else ():
            camera = self.conventions.cameras[name]
            render = None if shape_of(side) == shape_of(camera.size) else side
            images.setdefault("/".join(camera.key), Image(camera=name, render=render))
        return {key: image for key, image in images.items() if not image.depth}

    def _native_state(self) -> dict[str, Vector]:
        if not self.declared.keeps_native_keys:
            return {}
        state = {
            key: Vector(parts=[EditedPart(key=key)])
            for key, value in _by_key(without_pending(self.sample or {})).items()
            if isinstance(value, np.ndarray)
            and (value.ndim, value.dtype.kind) == (1, "f")
            and 0 < len(value) <= MAX_NATIVE_COLUMNS
        }
        if key := self.conventions.quaternion_key:
            state[key] = Vector(parts=[RotationPart(eef_rotation="quaternion")])
        return state

    def value(self, path: Path, repair: Repair | None = None) -> Any:
        """What stands there under the repair, or else as declared."""
        if repair and path in repair:
            return repair[path]
        blank = Edit() if path[1] == "parts" else Arm()

        def down(level: Any, key: str) -> Any:
            return level.get(key, blank) if isinstance(level, dict) else getattr(level, key)

        return _plain(reduce(down, path[1:], getattr(self, path[0])))

    def merged(self, repair: Repair, change: Repair) -> Repair:
        """Without what is as declared."""
        return {
            path: v for path, v in {**repair, **change}.items() if not self._is_declared(path, v)
        }

    def _is_declared(self, path: Path, value: Any) -> bool:
        if path[::2] == ("state", "parts"):  # a default may be spelt out
            with suppress(ValidationError):
                value = _plain(Vector(parts=value).parts)
        return bool(value == self.value(path))

    def vector(self, key: str, repair: Repair) -> Vector:
        return Vector(**self._entry(("state", key), self.state[key], repair))

    def action_of(self, repair: Repair) -> Action:
        return Action(**self._entry(("action",), self.action, repair))

    def contract(self, repair: Repair) -> Contract:
        data = self.declared.model_dump()
        for section, written in self._written(repair).items():
            if section == "action":
                data[section] = written
            else:
                data[section] = (data[section] or {}) | written
                data["native_keys"] = self.declared.keeps_native_keys
        return Contract.model_validate(data)

    def resolve(self, repair: Repair) -> Resolution | None:
        """None if it contradicts the rest of the contract, or the benchmark cannot serve it."""
        try:
            resolution = resolve(self.contract(repair), self.conventions, self._cameras)
        except ValidationError:
            return None
        return None if resolution.status == "refused" else resolution

    def lines(self, repair: Repair) -> str:
        """To go under `contract:`. Each entry that changes is one line, and whole."""
        contract, sections = self.declared, self._written(repair)
        action = sections.pop("action", None)
        lines = [f"preset: {contract.origin}"] if contract.origin else []
        lines += ["native_keys: true"] * bool(sections and contract.keeps_native_keys)
        for section, written in sections.items():
            lines.append(f"{section}:")
            if getattr(contract, section) is None:  # what a preset has there must stay removed
                removed = self._inherited((section,)).keys() - written.keys()
                lines += [f"  {flow(key)}: null" for key in sorted(removed)]
            lines += [f"  {flow(key)}: {flow(_short(entry))}" for key, entry in written.items()]
        return "\n".join(lines + [f"action: {flow(action)}"] * (action is not None))

    def _written(self, repair: Repair) -> dict[str, Fields]:
        written: dict[str, Fields] = {}
        for section, key, *_ in sorted(repair):
            if section == "action":
                written[section] = self._entry((section,), self.action, repair)
            else:
                entry = self._entry((section, key), getattr(self, section)[key], repair)
                written.setdefault(section, {})[key] = entry
        return written

    def _inherited(self, where: Path) -> Fields:
        origin = self.declared.origin
        level: Any = PRESETS[origin].contract if origin else {}
        for key in where:
            level = level.get(key, {}) if isinstance(level, dict) else {}
        return level if isinstance(level, dict) else {}

    def _entry(self, where: Path, declared: BaseModel, repair: Repair) -> Fields:
        """As a user writes it: a default is left out, unless it overrides the preset."""
        inherited = self._inherited(where)
        overriding = {
            key: value for key, value in declared.model_dump().items() if key in inherited
        }
        entry: Fields = merge(overriding, declared.model_dump(exclude_defaults=True))
        for path, value in repair.items():
            if path[: len(where)] == where:
                *levels, field = path[len(where) :]
                reduce(lambda level, key: level.setdefault(key, {}), levels, entry)[field] = value
        return entry


def as_lines(contract: Contract) -> list[str]:
    """The whole of it, as a campaign file would hold it."""
    lines = []
    for key, value in contract.model_dump(mode="json", exclude_defaults=True).items():
        if key in ("images", "state"):
            lines += [f"{key}:"] * bool(value)
            lines += [f"  {flow(name)}: {flow(_short(entry))}" for name, entry in value.items()]
        else:
            lines.append(f"{'preset' if key == 'origin' else key}: {flow(value)}")
    return lines


def key_of(repair: Repair) -> str:
    return str(sorted(repair.items()))


def _by_key(values: Observation) -> Fields:
    """A contract cannot name the members of a tuple."""
    return leaves(
        {
            k: _by_key(v) if isinstance(v, Mapping) else v
            for k, v in values.items()
            if not isinstance(v, tuple)
        }
    )


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_defaults=True)
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _short(entry: Fields) -> Any:
    return entry["parts"] if entry.keys() == {"parts"} else entry


def flow(value: Any) -> str:
    """YAML on one line. A bare scalar is followed by an end marker, which is left off."""
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style, writer.width = True, sys.maxsize
    writer.brace_single_entry_mapping_in_flow_sequence = True
    writer.representer.sort_base_mapping_type_on_output = False
    writer.representer.ignore_aliases = lambda _: True
    writer.dump(value, text)
    return text.getvalue().splitlines()[0]
