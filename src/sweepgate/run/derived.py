"""What a campaign leaves to its built-in loaders and its presets, spelt out."""

from collections.abc import Collection, Mapping
from typing import Any

from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.base.files import locate
from sweepgate.base.words import listed
from sweepgate.benchmarks.base import Benchmark
from sweepgate.campaign.load import validate
from sweepgate.campaign.model import Campaign, Checkpoint
from sweepgate.campaign.weights import resolve_weights
from sweepgate.contracts.model import Contract, merge
from sweepgate.contracts.presets import PRESETS
from sweepgate.policies.loaders import BY_NAME, loader_of
from sweepgate.policies.loaders.base import Facts
from sweepgate.run.description import open_adapter


class Derived:
    """Weights that cannot be read may be half written, so that is an error only on `require`."""

    def __init__(self, campaign: Campaign, remembered: Mapping[str | None, Facts]) -> None:
        """`remembered` has, by their weights, the facts of checkpoints that may be gone."""
        self._campaign = campaign
        self.facts: dict[str, Facts] = {}
        self._errors: dict[str, SweepgateError] = {}
        for name, checkpoint in campaign.checkpoints.items():
            if checkpoint.policy in BY_NAME:
                try:
                    self.facts[name] = facts_of(checkpoint, name)
                except SweepgateError as error:
                    self._errors[name] = error
                    if checkpoint.weights in remembered:
                        self.facts[name] = remembered[checkpoint.weights]

    def require(self, names: Collection[str]) -> None:
        for name in self._errors.keys() & names:
            raise self._errors[name]

    @property
    def with_scene(self) -> Campaign:
        """With each `benchmark.options` on which the checkpoints' own harnesses agree.

        A checkpoint that has no loader and no preset has no say.
        """
        campaign = self._campaign
        scenes = [s for name in campaign.checkpoints if (s := self._scene(name)) is not None]
        agreed = {
            key: value
            for key, value in (scenes[0] if scenes else {}).items()
            if all(scene.get(key) == value for scene in scenes)
        }
        options = {"options": agreed | campaign.benchmark.options}
        return campaign.model_copy(
            update={"benchmark": campaign.benchmark.model_copy(update=options)}
        )

    def _scene(self, name: str) -> dict[str, Any] | None:
        checkpoint, settings = self._campaign.checkpoints[name], self._campaign.benchmark
        if name in self.facts:
            return BY_NAME[checkpoint.policy].scene(self.facts[name], settings)
        origin = checkpoint.contract and checkpoint.contract.origin
        return PRESETS[origin].options.get(settings.family, {}) if origin else None

    def whole(self, benchmark: Benchmark) -> Campaign:
        """With each loader's `load` function, options and contract."""
        checkpoints = {
            name: self._checkpoint(name, checkpoint, benchmark)
            for name, checkpoint in self._campaign.checkpoints.items()
        }
        return self.with_scene.model_copy(update={"checkpoints": checkpoints})

    def _checkpoint(self, name: str, checkpoint: Checkpoint, benchmark: Benchmark) -> Checkpoint:
        contract = checkpoint.contract
        preset = PRESETS[contract.origin].contract if contract and contract.origin else {}
        if (
            contract
            and benchmark.settings.max_steps
            and contract.max_steps == preset.get("max_steps")
        ):
            contract = contract.model_copy(update={"max_steps": None})  # the campaign's goes first
            checkpoint = checkpoint.model_copy(update={"contract": contract})
        if (loader := BY_NAME.get(checkpoint.policy)) is None:
            return checkpoint
        changes: dict[str, Any] = {"policy": loader.reference}
        if (facts := self.facts.get(name)) is not None:
            changes["options"] = loader.options(facts, benchmark.settings) | checkpoint.options
            if checkpoint.contract is None:  # or else it has named a preset
                fields = merge(loader.contract(facts, benchmark), checkpoint.contract_changes)
                key = f"checkpoints.{name}.contract"
                contract = changes["contract"] = validate(Contract, fields, key) if fields else None
                _check_served(loader.inputs(facts), contract or Contract(), benchmark, key)
        return checkpoint.model_copy(update=changes)


def spelt_out(campaign: Campaign) -> tuple[Campaign, Benchmark]:
    """With its adapter, for a command that simulates in its own process and keeps no results."""
    derived = Derived(campaign := resolve_weights(campaign), {})
    derived.require(campaign.checkpoints)
    benchmark = open_adapter(derived.with_scene)
    return derived.whole(benchmark), benchmark


def facts_of(checkpoint: Checkpoint, name: str) -> Facts:
    loader, key = loader_of(checkpoint.policy), f"checkpoints.{name}.weights"
    assert loader is not None
    if not checkpoint.weights:
        raise SweepgateError(f"{key}: `policy: {loader.name}` needs {loader.kind}")
    weights = locate(checkpoint.weights, key)
    try:
        return loader.facts(weights)
    except SweepgateError as error:
        raise SweepgateError(f"{key}: {error}") from error


def _check_served(
    keys: dict[str, bool], contract: Contract, benchmark: Benchmark, where: str
) -> None:
    served = {**(contract.images or {}), **(contract.state or {})}
    if keys and (unread := [key for key in served if key not in keys]):
        raise SweepgateError(
            f"{where}: the model reads no '{unread[0]}'; {nearest(unread[0], keys)}"
        )
    if (
        missing := [key for key in keys if keys[key] and key not in served]
    ) and not contract.native_keys:
        cameras = ", ".join(benchmark.conventions.cameras) or "none"
        raise SweepgateError(
            f"{where}: the model reads {listed(missing)}, and the checkpoint does not tell what "
            f"that is in {benchmark.settings.name}. Say so under `images`, as in {{{missing[0]}: "
            f"{{camera: NAME}}}} (the cameras: {cameras}), or under `state`, as in {{{missing[0]}: "
            "[eef_position, gripper_joints]}"
        )
