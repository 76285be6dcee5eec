"""The built-in loaders, as the head process sees them. It imports none of their libraries."""

from pathlib import Path

from sweepgate.base.errors import SweepgateError
from sweepgate.policies.loaders.base import Facts, Loader
from sweepgate.policies.loaders.lerobot import LeRobot
from sweepgate.policies.loaders.robomimic import Robomimic
from sweepgate.policies.loaders.sb3 import StableBaselines

BY_NAME: dict[str, Loader] = {one.name: one for one in (LeRobot(), Robomimic(), StableBaselines())}


def loader_of(policy: str) -> Loader | None:
    """By its name, or by the `load` function that the name stands for."""
    return next((one for one in BY_NAME.values() if policy in (one.name, one.reference)), None)


def recognise(weights: Path) -> tuple[Loader, Facts]:
    for loader in BY_NAME.values():
        if loader.claims(weights):
            return loader, loader.facts(weights)
    kinds = "; ".join(f"for {loader.name}, {loader.kind}" for loader in BY_NAME.values())
    raise SweepgateError(
        f"{weights} is of no kind that a built-in loader reads ({kinds}). "
        "`sweepgate init --benchmark NAME` writes a policy.py to put any other model in"
    )
