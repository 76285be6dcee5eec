"""The JSON schema and the reference page, from the campaign model. `make reference` writes them."""

import json
from typing import Any

from sweepgate.base.documents import MAX_YAML_BYTES
from sweepgate.campaign.model import MAX_NAME_LENGTH, BenchmarkSettings
from sweepgate.campaign.several import BenchmarkEntry, CampaignFile

INTRODUCTION = f"""# The campaign file

Generated from the model by `make reference`, as is `config/schema.json`.

Every key is checked before any job starts; an unknown or repeated key is an error. A file holds at
most {MAX_YAML_BYTES:,} bytes ([how files are read](files.md)).
A name has at most {MAX_NAME_LENGTH} letters, digits, `.`, `_` and `-`.
A path is relative to the working directory, or starts with `~`, or names a file in an installed
package, as `package://robosuite/models/assets/demonstrations/lift/demo.hdf5` does.
In any text, `${{env:NAME}}` stands for that environment variable ([secrets](policies.md#secrets)).
"""
FIRST = ("campaign", "benchmark", "benchmarks")


def generated_files() -> dict[str, str]:
    schema = CampaignFile.model_json_schema()
    models = {"Campaign": schema, **schema["$defs"]}
    order = ["Campaign"]
    for name in order:  # grows: each model follows the one that first refers to it
        order += [
            m
            for m in models
            if m not in order and f'/{m}"' in json.dumps(models[name].get("properties", {}))
        ]
    sections = [_section(name, models[name]) for name in order if name != "JsonValue"]
    return {
        "config/schema.json": json.dumps(schema, indent=1) + "\n",
        "docs/reference/config.md": "\n".join([INTRODUCTION, *sections]),
    }


def _section(name: str, model: dict[str, Any]) -> str:
    lines = [f"## {name}", "", _line(model.get("description", "")), ""]
    lines += ["| key | value | default | meaning |", "| --- | --- | --- | --- |"]
    inherited = BenchmarkSettings.model_fields if name == BenchmarkEntry.__name__ else {}
    own = [item for item in model.get("properties", {}).items() if item[0] not in inherited]
    for key, field in sorted(own, key=lambda item: name == "Campaign" and item[0] not in FIRST):
        default = field.get("default")
        shown = "" if default is None or isinstance(default, dict) else f"`{json.dumps(default)}`"
        shown = "required" if key in model.get("required", ()) else shown
        lines.append(
            f"| `{key}` | {_kind(field)} | {shown} | {_line(field.get('description', ''))} |"
        )
    return "\n".join(lines) + "\n"


def _kind(field: dict[str, Any]) -> str:
    if "$ref" in field:
        name = field["$ref"].rpartition("/")[2]
        return "any" if name == "JsonValue" else f"[{name}](#{name.lower()})"
    if "anyOf" in field:
        return " or ".join(_kind(one) for one in field["anyOf"] if one.get("type") != "null")
    if "enum" in field or "const" in field:
        return ", ".join(f"`{value}`" for value in field.get("enum") or [field["const"]])
    if isinstance(inner := field.get("items") or field.get("additionalProperties"), dict):
        return f"{'list' if 'items' in field else 'mapping'} of {_kind(inner)}"
    limit = f" up to {field['maximum']:,}" if "maximum" in field else ""
    return f"{field.get('type', 'any')}{limit}"


def _line(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")
