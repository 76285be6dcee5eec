"""From `weights` as the user wrote it to one checkpoint for each file, fixed for the run."""

import fnmatch
import glob
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from string import digits

from sweepgate.base import hub
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import path_of
from sweepgate.campaign.load import validate
from sweepgate.campaign.model import MAX_CHECKPOINTS, Campaign, Checkpoint

WILDCARD = re.compile(r"[*?]|\[[^/]+?\]")
# `checkpoints/20000.pt` has the shape of a repository id, but is a file that is missing.
WEIGHTS_FILE = re.compile(r"\.(bin|ckpt|h5|np[yz]|onnx|pkl|pth?|safetensors|tar|zip)$", re.I)


def resolve_weights(
    campaign: Campaign, former: Collection[str] = (), patient: bool = False
) -> Campaign:
    """Pin each repository on the Hub to a commit, and turn each glob into its checkpoints.

    `former` are weights that have been evaluated. They still match once they are deleted.
    If `patient`, a glob need not match anything yet.
    """
    given = {name: _pinned(name, one, former) for name, one in campaign.checkpoints.items()}
    resolved: dict[str, Checkpoint] = {}
    for name in given:
        checkpoint = given[name]
        if not _is_glob(name, checkpoint):
            resolved[name] = checkpoint
            continue
        if not (matched := _expand(name, checkpoint, former)) and not patient:
            fixed, rest = _split(checkpoint.weights or "")
            root = fixed if fixed.startswith(hub.SCHEME) else path_of(fixed, _key(name))
            raise SweepgateError(f"{_key(name)}: nothing in {root} matches '{rest}'")
        for new, one in matched:
            other = resolved.get(new) or (given.get(new) if new != name else None)
            if other is None:
                resolved[new] = one
            elif new not in given or _file(new, other) != _file(new, one):
                raise SweepgateError(
                    f"checkpoints: {other.weights} and {one.weights} would both be named "
                    f"'{new}'; rename one entry, or narrow the glob"
                )
            else:  # it has settings of its own, and stays in its training run
                kept = {
                    key: getattr(other, key) or getattr(one, key) for key in ("model", "suites")
                }
                given[new] = other.matched_by(name, checkpoint.weights or "", **kept)
                resolved |= {new: given[new]} if new in resolved else {}
    return validate(Campaign, {**dict(campaign), "checkpoints": resolved}, "the campaign")


def local_matches(campaign: Campaign) -> dict[str, list[str]]:
    """For each entry that is a glob on this machine, the weights that it matches now."""
    return {
        name: _matches(one.weights, _key(name), ())
        for name, one in campaign.checkpoints.items()
        if one.weights and not one.weights.startswith(hub.SCHEME) and _is_glob(name, one)
    }


def with_weights(campaign: Campaign, weights: Mapping[str, str]) -> Campaign:
    checkpoints = campaign.checkpoints
    changed = {n: checkpoints[n].model_copy(update={"weights": w}) for n, w in weights.items()}
    return campaign.model_copy(update={"checkpoints": checkpoints | changed})


def _key(name: str) -> str:
    return f"checkpoints.{name}.weights"


def _file(name: str, checkpoint: Checkpoint) -> Path:
    return path_of(checkpoint.weights or "", _key(name)).resolve()


def _pinned(name: str, checkpoint: Checkpoint, former: Collection[str]) -> Checkpoint:
    text = checkpoint.weights or ""
    if not (text.startswith(hub.SCHEME) or (text not in former and _is_repository_id(text))):
        return checkpoint
    key = _key(name) + ("" if text.startswith(hub.SCHEME) else f" (no {text} is in this folder)")
    address = hub.Address.parse(text, key).pinned(key)
    return checkpoint.model_copy(update={"weights": str(address)})


def _is_repository_id(text: str) -> bool:
    """`owner/name` or `owner/name@revision`, where there is no folder `owner`."""
    match = hub.ADDRESS.fullmatch(text)
    if match is None or match["path"] is not None or WEIGHTS_FILE.search(text):
        return False
    return not Path(text).parent.exists()


def _is_glob(name: str, checkpoint: Checkpoint) -> bool:
    text = checkpoint.weights or ""
    return bool(WILDCARD.search(text)) and not path_of(text, _key(name)).exists()


def _expand(
    name: str, checkpoint: Checkpoint, former: Collection[str]
) -> list[tuple[str, Checkpoint]]:
    """In the order of their numbers."""
    for key, value in ("step", checkpoint.step), ("anchor", checkpoint.anchor_file):
        if value is not None:
            raise SweepgateError(
                f"checkpoints.{name}.{key} is true of one checkpoint, and `weights` is a glob; "
                f"give that checkpoint an entry of its own, under its name (as {name}-1000)"
            )
    pattern = checkpoint.weights or ""
    # Numbers stay whole, so that `step_*000.pt` names 2000 and not 2.
    start, *_, end = WILDCARD.split(pattern)
    start, end = start.rstrip(digits), end.lstrip(digits).rstrip("/")
    found = []
    for weights in _matches(pattern, _key(name), former):
        varying = weights.removeprefix(start).removesuffix(end)
        label = re.sub(r"[^A-Za-z0-9._]+", "-", varying).strip("-._")
        step = int(label) if label.isdigit() else None
        one = checkpoint.matched_by(name, pattern, weights=weights, step=step)
        found.append((f"{name}-{label}".rstrip("-"), one))
    return sorted(found, key=lambda entry: re.sub(r"\d+", lambda n: n[0].zfill(20), entry[0]))


def _matches(pattern: str, key: str, former: Collection[str]) -> list[str]:
    """Each as the user would write it. A link to another match, such as `last`, is left out."""
    if pattern.startswith(hub.SCHEME):
        address = hub.Address.parse(pattern, key)
        fixed, root, rest = f"{replace(address, path='')}/", address.snapshot(key), address.path
    else:
        fixed, rest = _split(pattern)
        root = path_of(fixed, key)
    found = glob.iglob(rest, root_dir=root, recursive=True)  # noqa: PTH207 (it hides dot files)
    matches = list(islice(found, MAX_CHECKPOINTS + 1))
    if len(matches) > MAX_CHECKPOINTS:
        raise SweepgateError(
            f"{key}: '{pattern}' matches more than the limit of {MAX_CHECKPOINTS:,} checkpoints"
        )
    inside = {weights.removeprefix(fixed) for weights in former if weights.startswith(fixed)}
    matches += [m for m in inside - set(matches) if _fits(m.split("/"), rest.split("/"))]
    real = {match: (root / match).resolve() for match in matches}
    originals = {path for match, path in real.items() if path == root.resolve() / match}
    links = {match for match, path in real.items() if path != root.resolve() / match}
    dangling = {match for match in links - inside if not real[match].exists()}
    return [
        fixed + m
        for m in matches
        if m not in dangling and (m not in links or real[m] not in originals)
    ]


def _split(pattern: str) -> tuple[str, str]:
    """The folder above its first wildcard, and the rest."""
    fixed = "".join(WILDCARD.split(pattern)[0].rpartition("/")[:2])
    return fixed, pattern.removeprefix(fixed).rstrip("/")


def _fits(parts: list[str], pattern: list[str]) -> bool:
    """Whether the glob would match this path, if it were there."""
    if pattern[:1] == ["**"]:
        return any(_fits(parts[n:], pattern[1:]) for n in range(len(parts) + 1))
    if not (parts and pattern):
        return parts == pattern
    return fnmatch.fnmatchcase(parts[0], pattern[0]) and _fits(parts[1:], pattern[1:])
