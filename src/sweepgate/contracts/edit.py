"""Changing entries of a contract, with the lines of YAML that make the same change."""

import io
import sys
from typing import Any, Literal

from ruamel.yaml import YAML

from sweepgate.contracts.model import Contract, merge
from sweepgate.contracts.presets import PRESETS

Side = Literal["image", "state", "action"]
Fields = dict[str, Any]
SECTIONS: dict[Side, str | None] = {"image": "images", "state": "state", "action": None}


def edit(
    contract: Contract, side: Side, entries: dict[str, Any], changes: dict[str, Fields]
) -> tuple[Contract, str]:
    """Give some of `entries` new fields. Each becomes one line, whole, to go under `contract:`."""
    section = SECTIONS[side]
    preset = PRESETS[contract.origin].contract if contract.origin else {}
    inherited = preset.get(section, {}) if section else preset
    written = {
        key: _whole(entries[key], inherited.get(key, {})) | fields
        for key, fields in changes.items()
    }
    data = contract.model_dump()
    lines = [f"preset: {contract.origin}"] if contract.origin else []
    if section is None:
        data |= written
    else:
        if contract.keeps_native_keys:
            data["native_keys"] = True
            lines.append("native_keys: true")
        lines.append(f"{section}:")
        if data[section] is None:  # it was removed from the preset whole, and must stay removed
            lines += [f"  {_flow(key)}: null" for key in inherited if key not in written]
        data[section] = (data[section] or {}) | written
    indent = "  " if section else ""
    lines += [f"{indent}{_flow(key)}: {_flow(_short(entry))}" for key, entry in written.items()]
    return Contract.model_validate(data), "\n".join(lines)


def _whole(entry: Any, inherited: Fields) -> Fields:
    """The entry as a user writes it: a default is left out, unless it overrides the preset."""
    overriding = {key: value for key, value in entry.model_dump().items() if key in inherited}
    return merge(overriding, entry.model_dump(exclude_defaults=True))


def _short(entry: Fields) -> Any:
    if "parts" not in entry:
        return entry
    parts = [
        part if isinstance(part, str) else part.model_dump(exclude_unset=True)
        for part in entry["parts"]
    ]
    return parts if len(entry) == 1 else entry | {"parts": parts}


def _flow(value: Any) -> str:
    """YAML on one line. A bare scalar is followed by an end marker, which is left off."""
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style, writer.width = True, sys.maxsize
    writer.representer.sort_base_mapping_type_on_output = False
    writer.dump(value, text)
    return text.getvalue().splitlines()[0]
