"""The records of `benchmarks/base.py` as values that the wire of `policies/host.py` can carry."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from sweepgate.benchmarks import base
from sweepgate.contracts import native

RECORDS: tuple[Any, ...] = (
    *(base.Subtask, base.Sequence, base.Perturbation, base.State, base.Step, base.Progress),
    *(base.Demonstration, base.Replay, base.Quirk, base.DataHabits, base.Unperturbed, base.Body),
    *(native.RobotState, native.Camera, native.Part, native.View, native.Chunk),
)
BY_NAME = {record.__name__: record for record in RECORDS}
KIND = "\0kind"  # no dict of a user's has this key


def to_plain(value: Any) -> Any:
    if isinstance(value, RECORDS):
        record = next(each for each in RECORDS if isinstance(value, each))
        own = {field.name: to_plain(getattr(value, field.name)) for field in fields(record)}
        return {KIND: record.__name__, **own}
    if isinstance(value, Mapping):
        return {key: to_plain(value[key]) for key in value}
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(map(to_plain, value))
    if isinstance(value, frozenset):
        return {KIND: "frozenset", "items": list(value)}
    return {KIND: "Path", "text": str(value)} if isinstance(value, Path) else value


def from_plain(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return type(value)(map(from_plain, value))
    if not isinstance(value, dict):
        return value
    own = {key: from_plain(each) for key, each in value.items() if key != KIND}
    if value.get(KIND) == "frozenset":
        return frozenset(own["items"])
    if value.get(KIND) == "Path":
        return Path(own["text"])
    return BY_NAME[value[KIND]](**own) if KIND in value else own
