"""Reading a user's JSON or YAML file. A key given twice is an error, and sizes are limited."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import read_bytes, read_text

MAX_YAML_BYTES = 1_000_000
MAX_YAML_VALUES = 200_000  # with aliases expanded, by which a small file can stand for a huge one
MAX_YAML_DEPTH = 50
TAG = "tag:yaml.org,2002:"
SWITCHES = ("yes", "no", "on", "off")
PADDED = re.compile(r"0[0-9_]+")  # as in the name of a checkpoint, 020000


def read_json(path: Path, limit: int) -> Any:
    try:
        return json.loads(read_bytes(path, limit), object_pairs_hook=_distinct)
    except (ValueError, RecursionError) as error:
        raise SweepgateError(f"{path} cannot be read as JSON: {error}") from error


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"duplicate key {key[:100]!r}; keep one of the two")
        found[key] = value
    return found


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path, MAX_YAML_BYTES), str(path))


def parse_yaml(text: str, source: str) -> Any:
    """As it is meant: `1e-4` is a number, `no` is false, and `020000` and `2024-03-01` are text."""
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_YAML_DEPTH
    try:
        _check_count(text.count(",") + text.count("\n"))  # parsing so many would take seconds
        if (root := yaml.compose(text)) is None:
            return None
        _review(root)
        return yaml.constructor.construct_document(root)
    except MarkedYAMLError as error:
        raise SweepgateError(f"{source} cannot be read: {_explain(error, text)}") from error
    # The others come from a tag that does not fit its value, or an unknown `%YAML` version.
    except (YAMLError, ValueError, LookupError, TypeError, AssertionError, OverflowError) as error:
        raise SweepgateError(f"{source} cannot be read: {error}") from error


def _review(root: Node) -> None:
    """Before any value is built, since a merge (`<<`) copies its aliases and hides duplicates."""
    waiting, count = [root], 0
    while waiting:
        node = waiting.pop()
        if isinstance(node, ScalarNode):
            _keep_as_text(node)
            if not node.style and node.value.lower() in SWITCHES:
                node.tag = f"{TAG}bool"
            continue
        _check_count(count := count + len(node.value))
        if isinstance(node, MappingNode):
            _review_keys([key for key, _ in node.value])
            waiting += [value for _, value in node.value]
        else:
            waiting += node.value


def _check_count(values: int) -> None:
    if values > MAX_YAML_VALUES:
        raise ValueError(f"it holds more than the limit of {MAX_YAML_VALUES:,} values or lines")


def _review_keys(keys: list[Node]) -> None:
    lines: dict[str, int] = {}
    for key in keys:
        line = key.start_mark.line + 1
        if not isinstance(key, ScalarNode):
            raise ValueError(f"line {line}: a key is a list or is in braces; put text in quotes")
        if key.value in lines:
            raise ValueError(
                f'duplicate key "{key.value:.100}" on lines {lines[key.value]} and {line}; keep one'
            )
        lines[key.value] = line
        _keep_as_text(key)


def _keep_as_text(node: ScalarNode) -> None:
    if node.tag == f"{TAG}timestamp" or PADDED.fullmatch(node.value):
        node.tag = f"{TAG}str"


def _explain(error: MarkedYAMLError, text: str) -> str:
    marks = [mark for mark in (error.context_mark, error.problem_mark) if mark]
    problem = ", ".join(filter(None, [error.context, error.problem]))
    if "max_depth" in problem:
        problem = f"it is nested deeper than the limit of {MAX_YAML_DEPTH} levels"
    lines = text.split("\n")
    if (number := next((n for n, line in enumerate(lines, 1) if "\xa0" in line), None)) is not None:
        problem += f" (line {number} holds a no-break space, which YAML takes for a letter)"
    if not marks:
        return problem
    line = lines[min(marks[-1].line, len(lines) - 1)]
    if "\t" in line:
        problem += "; write spaces in place of the tab"
    return f"line {marks[-1].line + 1}, {line.strip()[:80]!r}: {problem}"
