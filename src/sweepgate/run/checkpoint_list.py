"""`checkpoints.json`: every checkpoint that there has been, so that scores outlast weights."""

from collections.abc import Collection
from pathlib import Path

from pydantic import ValidationError

from sweepgate.base.digests import digest_of
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import write_text
from sweepgate.base.manifest import Manifest, last_manifest
from sweepgate.base.model import Strict
from sweepgate.campaign.model import Campaign
from sweepgate.contracts.model import ANY_SUITE, Limits
from sweepgate.policies.loaders.base import Facts
from sweepgate.run.keys import CheckpointKeys, protocol_parts, settings_parts

CHECKPOINT_LIST = "checkpoints.json"


class Entry(Strict):
    """A checkpoint as it last stood on disk."""

    weights: str | None  # as the campaign names them
    keys: CheckpointKeys
    max_steps: Limits  # what it was given in place of the official limit
    waived: list[str]
    scored: bool = False  # it has had a place in the tables
    stopped: bool = False  # there, by `goal: best`
    facts: Facts | None = None  # from which a built-in loader derives its contract


class CheckpointList(Strict):
    owner: str | None = None  # the campaign file
    checkpoints: dict[str, Entry] = {}
    # For each checkpoint, the model that it was when real trials were first asked for.
    tried: dict[str, str] = {}

    @classmethod
    def load(cls, results: Path) -> "CheckpointList":
        path = results / CHECKPOINT_LIST
        if path.exists():
            try:
                return cls.model_validate_json(path.read_bytes())
            except (OSError, ValidationError) as error:
                raise SweepgateError(
                    f"{path} is damaged. Delete it and run again: only the scores of checkpoints "
                    "that are no longer on disk need it"
                ) from error
        manifest = last_manifest(results)
        return _from_manifest(manifest) if "checkpoints" in manifest else cls()

    def with_scores(self, names: list[str], stopped: Collection[str]) -> "CheckpointList":
        scored = {
            n: e.model_copy(update={"scored": True, "stopped": n in stopped})
            for n, e in self.checkpoints.items()
            if n in names
        }
        return self.model_copy(update={"checkpoints": self.checkpoints | scored})

    def save(self, results: Path) -> None:
        write_text(results / CHECKPOINT_LIST, self.model_dump_json(indent=1))


def entry_of(campaign: Campaign, name: str, keys: CheckpointKeys, scored: bool) -> Entry:
    checkpoint, shared = campaign.checkpoints[name], campaign.benchmark.max_steps
    limits = (checkpoint.contract.max_steps if checkpoint.contract else None) or shared
    if isinstance(limits, dict) and shared:
        limits = {ANY_SUITE: shared, **limits}
    return Entry(
        weights=checkpoint.weights,
        keys=keys,
        max_steps=limits,
        waived=sorted({*campaign.gates.waive, *checkpoint.waive}),
        scored=scored,
    )


def _from_manifest(manifest: Manifest) -> CheckpointList:
    """Format 1 has no such list, and no record of what a model used."""
    campaign = Campaign.model_validate(manifest["campaign"])
    shared = protocol_parts(manifest["campaign"]["benchmark"])
    shared["the simulator"] = digest_of(manifest["benchmark"]["identity"])
    entries = {}
    for name, stored in manifest["checkpoints"].items():
        keys = CheckpointKeys(
            episodes=stored["key"],
            weights=stored["weights_digest"],
            policy=stored["policy_digest"],
            anchor=stored["anchor_digest"],
            filed_as=stored.get("filed_as", name),
            history="",
            parts=shared | settings_parts(campaign.checkpoints[name]),
        )
        entries[name] = entry_of(campaign, name, keys, stored["scored"])
    weights = {name: entry.keys.weights or "" for name, entry in entries.items()}
    tried = {name: model_label(digest, "") for name, digest in weights.items() if digest}
    return CheckpointList(checkpoints=entries, tried=tried if campaign.calibration else {})


def model_label(weights: str | None, rest: str) -> str:
    """What a sheet of real trials calls a model. No spreadsheet takes it for a number."""
    return f"m-{(weights or '0' * 6)[:6]}-{rest[:6]}"
