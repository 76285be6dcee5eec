"""Reading a campaign, with errors that name the key."""

import typing
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from sweepgate.base.documents import read_yaml
from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.words import listed
from sweepgate.campaign.model import Campaign
from sweepgate.campaign.several import ByBenchmark, CampaignFile, split

MAX_PROBLEMS = 10

Model = TypeVar("Model", bound=BaseModel)


def load_campaigns(path: Path) -> ByBenchmark:
    return campaigns_of(read_yaml(path), str(path))


def load_campaign(path: Path, label: str | None = None) -> Campaign:
    """On the benchmark of that label, which is needed if the file has several."""
    campaigns = load_campaigns(path)
    if label is None and len(campaigns) > 1:
        raise SweepgateError(f"{path} has {listed(campaigns)}: pick one with --benchmark")
    if label is not None and label not in campaigns:
        raise SweepgateError(f"{path} has no benchmark '{label}'; {nearest(label, campaigns)}")
    return campaigns[label or next(iter(campaigns))]


def campaigns_of(data: Any, source: str) -> ByBenchmark:
    parts = split(validate(CampaignFile, data, source), data)
    return ByBenchmark(
        (label, validate(Campaign, part, f"{source}, on {label}," if len(parts) > 1 else source))
        for label, part in parts.items()
    )


def validate(model: type[Model], data: Any, source: str) -> Model:
    if not isinstance(data, Mapping):
        raise SweepgateError(f"{source} should hold keys and values, such as 'campaign: my-run'")
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems: dict[str, list[str]] = {}
        for detail in error.errors():
            problems.setdefault(_key(detail, data), []).append(_explain(detail, model))
        lines = [
            f"  {key}: {', or '.join(dict.fromkeys(reasons))}" for key, reasons in problems.items()
        ]
        raise SweepgateError(
            "\n".join([f"{source} is not valid:", *lines[:MAX_PROBLEMS]])
        ) from None


def _key(detail: ErrorDetails, data: Any) -> str:
    """The location as the user wrote it, without pydantic's labels for the members of a union."""
    parts = []
    for part in detail["loc"]:
        indexed = isinstance(data, list) and isinstance(part, int) and part < len(data)
        if indexed or (isinstance(data, Mapping) and part in data):
            data = data[part]
            parts.append(part)
    if detail["type"] == "missing":
        parts.append(detail["loc"][-1])
    return ".".join(map(str, parts)) or "(top level)"


def _explain(detail: ErrorDetails, model: type[BaseModel]) -> str:
    match detail["type"]:
        case "extra_forbidden":
            *where, key = detail["loc"]
            valid = sorted(_keys_at(model, where))
            if parents := [p for p in valid if key in _keys_at(model, [*where, p]) - set(valid)]:
                return f"unknown key here; indent it under '{parents[0]}'"
            return f"unknown key; {nearest(key, valid)}"
        case "missing":
            return f"this {'item' if isinstance(detail['loc'][-1], int) else 'key'} is required"
        case "literal_error":
            valid = detail["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            return f"{detail['input']!r} is not valid; {nearest(detail['input'], valid)}"
        case "value_error":
            return str(detail["ctx"]["error"])
        case "string_type" if isinstance(detail["input"], int | float):
            return f"should be text, not {detail['input']!r}; put it in quotes"
        case "model_type":
            return f"should hold keys and values, not {detail['input']!r:.60}"
    return f"{detail['msg'].removeprefix('Input ')}, not {detail['input']!r:.60}"


def _keys_at(model: type[BaseModel], location: list[int | str]) -> set[str]:
    models, naming = [model], False
    for part in location:
        fields = [m.model_fields[str(part)] for m in models if part in m.model_fields]
        if fields and not naming:
            models = [inner for field in fields for inner in _models_in(field.annotation)]
            naming = any("dict[" in str(field.annotation)[:30] for field in fields)
        else:  # a name that the user chose, an index, or a union's label
            naming = False
    return {field.alias or name for m in models for name, field in m.model_fields.items()}


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models_in(argument)
