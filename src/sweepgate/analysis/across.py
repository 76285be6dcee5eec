"""Two campaigns side by side: what differs between them, and the episodes that pair up."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweepgate.analysis.comparisons import compare
from sweepgate.analysis.scores import COLUMNS

SIDES = "A:", "B:"  # put before the checkpoints' names
SEQUENCE = ["suite", "variant", "sequence"]
NEEDED = [*COLUMNS, "start_digest", "trace_digest", "earlier_errors"]

# The parts of a manifest that can move a score. Names, paths of weights and job sizes cannot.
Parts = Mapping[str, Sequence[tuple[str, ...]]]
CAMPAIGN_PARTS: Parts = {
    "versions": [("sweepgate",), ("versions",), ("benchmark", "identity")],
    "protocol": [("campaign", "benchmark"), ("campaign", "seeds"), ("benchmark", "renderer")],
    "gates": [("waivers",)],
}
CHECKPOINT_PARTS: Parts = {
    "contract": [("settings", "contract"), ("contract",)],
    "policy": [("settings", "policy"), ("settings", "options"), ("policy_digest",)],
    "weights": [("weights_digest",)],
}
DIGEST = re.compile("[0-9a-f]{12,}")
NODE_FACTS = ("cpu", "gpu", "python")  # not a node's name, nor how many shards it ran
NOT_PROTOCOL = {
    *("campaign", "benchmark", "seeds", "checkpoints"),  # compared above, or only a name
    *("teacher", "sweep", "gates", "calibration", "trackers"),
}


@dataclass(frozen=True)
class Difference:
    kind: str  # contract, versions, protocol...
    key: str
    a: Any  # None where it is not set
    b: Any


@dataclass(frozen=True)
class Pairing:
    comparisons: pa.Table
    paired: int  # sequences × variants
    other_start: int  # in both campaigns, but from another start or with other tasks
    unshared: int  # in one campaign only


def differences(
    a: Mapping[str, Any], b: Mapping[str, Any], pairs: Sequence[tuple[str, str]]
) -> list[Difference]:
    """What differs between two manifests, and between the checkpoints of each pair."""
    further = {*a.get("campaign", {}), *b.get("campaign", {})} - NOT_PROTOCOL
    found = [*_differing(a, b, CAMPAIGN_PARTS), *_edited(a, b)]
    found += _differing(a, b, {"protocol": [("campaign", key) for key in sorted(further)]})
    found += _differing(_hardware(a), _hardware(b), {"hardware": [(f,) for f in NODE_FACTS]})
    alike: dict[str, tuple[Difference, list[tuple[str, str]]]] = {}
    for first, second in pairs:
        sides = _checkpoint(a, first), _checkpoint(b, second)
        for change in _differing(*sides, CHECKPOINT_PARTS):
            if first == second or change.kind != "weights":  # other checkpoints, other weights
                alike.setdefault(repr(change), (change, []))[1].append((first, second))
    for change, among in alike.values():  # said once, however many pairs it holds for
        names = (", ".join(dict.fromkeys(side)) for side in zip(*among, strict=True))
        label = " / ".join(dict.fromkeys(names))
        found.append(replace(change, key=f"{label}: {change.key.removeprefix('settings.')}"))
    return found


def protocol_differences(a: Mapping[str, Any], b: Mapping[str, Any]) -> list[Difference]:
    """What can move the score of a suite that both campaigns have."""
    keys = "name", "sequences", "cameras", "max_steps", "options"
    paths = [*(("campaign", "benchmark", key) for key in keys), ("campaign", "seeds")]
    found = _differing(a, b, {"protocol": [*paths, ("benchmark", "renderer")]})
    versions = _differing(a, b, {"versions": [("benchmark", "identity")]})
    # A digest of assets or of tasks covers all of a campaign's suites.
    alike = len({repr(_at(side, ("campaign", "benchmark", "suites"))) for side in (a, b)}) == 1
    versions = (each for each in versions if alike or not DIGEST.fullmatch(str(each.a)))
    return [*found, *versions, *_edited(a, b)]


def _edited(a: Mapping[str, Any], b: Mapping[str, Any]) -> list[Difference]:
    """A file of a user's benchmark that both have read. Other suites may read other files."""
    first, second = (_at(side, ("benchmark", "source")) or {} for side in (a, b))
    return [
        Difference("versions", f"the digest of {name}", digest[:8], second[name][:8])
        for name, digest in first.items()
        if digest != second.get(name, digest)
    ][:1]


def compare_across(a: pa.Table, b: pa.Table, pairs: Sequence[tuple[str, str]]) -> Pairing:
    """Compare A's checkpoints with B's, on the sequences that start alike in both."""
    starts = _starts(a).merge(_starts(b), on=[*SEQUENCE, "subtask"], how="outer")
    both = starts.dropna(subset=["start_x", "start_y"])
    alike = (both["start_x"] == both["start_y"]).groupby([both[key] for key in SEQUENCE]).all()
    agreed = alike.index[alike]

    kept = []
    for side, table in zip(SIDES, (a, b), strict=True):
        sequences = pd.MultiIndex.from_frame(table.select(SEQUENCE).to_pandas())
        table = table.select(NEEDED).filter(pa.array(sequences.isin(agreed)))
        names = pc.binary_join_element_wise(side, table["checkpoint"], "")
        kept.append(table.set_column(NEEDED.index("checkpoint"), "checkpoint", names))
    rollouts = pa.concat_tables(kept)
    return Pairing(
        compare(rollouts, [(SIDES[0] + first, SIDES[1] + second) for first, second in pairs]),
        paired=len(agreed),
        other_start=len(alike) - len(agreed),
        unshared=len(starts.drop_duplicates(SEQUENCE)) - len(alike),
    )


def _starts(rollouts: pa.Table) -> pd.DataFrame:
    """Each subtask's task, and the first's state too: later states depend on the policy."""
    frame = rollouts.select([*SEQUENCE, "subtask", "task", "start_digest"]).to_pandas()
    frame["start"] = frame["task"] + " " + frame["start_digest"].where(frame["subtask"] == 0, "")
    recorded = frame[frame["start_digest"].fillna("") != ""]
    return recorded[[*SEQUENCE, "subtask", "start"]].drop_duplicates()


def _hardware(manifest: Mapping[str, Any]) -> dict[str, list[str]]:
    nodes = manifest.get("hardware") or []
    return {fact: sorted({node[fact] for node in nodes if node.get(fact)}) for fact in NODE_FACTS}


def _checkpoint(manifest: Mapping[str, Any], name: str) -> dict[str, Any]:
    settings = _at(manifest, ("campaign", "checkpoints", name))
    return {"settings": settings, **(_at(manifest, ("checkpoints", name)) or {})}


def _differing(a: Mapping[str, Any], b: Mapping[str, Any], parts: Parts) -> Iterator[Difference]:
    for kind, paths in parts.items():
        for path in paths:
            first, second = (dict(_leaves(".".join(path), _at(side, path))) for side in (a, b))
            for key in first | second:
                if first.get(key) != second.get(key):
                    name = key.removeprefix("campaign.")
                    yield Difference(kind, name, first.get(key), second.get(key))


def _at(tree: Any, path: tuple[str, ...]) -> Any:
    for key in path:
        tree = tree.get(key) if isinstance(tree, Mapping) else None
    return tree


def _leaves(key: str, tree: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(tree, Mapping):
        for name, branch in tree.items():
            yield from _leaves(f"{key}.{name}", branch)
    else:
        yield key, tree
