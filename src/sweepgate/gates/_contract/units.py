"""Readings of a policy's output that was never turned into the simulator's units."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sweepgate.contracts.edit import edit
from sweepgate.contracts.model import Contract
from sweepgate.contracts.native import Array
from sweepgate.contracts.neighbours import Neighbour
from sweepgate.contracts.resolve import resolve
from sweepgate.contracts.vocabulary import Action
from sweepgate.gates._contract.answers import Candidate
from sweepgate.gates.context import Context


@dataclass(frozen=True)
class Unnormalise:
    """The gripper is left alone: normalising keeps open and closed on their sides of zero."""

    centre: Array
    spread: Array

    def __call__(self, rows: Array) -> Array:
        return np.hstack([self.centre + self.spread * rows[:, :-1], rows[:, -1:]])


def other_units(context: Context) -> Iterator[Candidate]:
    contract = context.checkpoint.contract or Contract()
    action = contract.action or Action()
    if action.mode == "absolute" or not action.angles:
        return
    conventions, cameras = context.benchmark.conventions, context.campaign.benchmark.cameras
    scale = None if action.scale else {"position": 1, "rotation": 1}
    other, lines = edit(contract, "action", {"action": action}, {"action": {"scale": scale}})
    units = "the simulator's own scale" if action.scale else "metres and radians"
    neighbour = Neighbour(other, f"actions in {units}", "action", lines)
    yield Candidate(neighbour, resolve(other, conventions, cameras))
    if not context.episodes:
        return
    motion = np.concatenate([episode.actions for episode in context.episodes])[:, :-1]
    low, high = np.quantile(motion, [0.01, 0.99], axis=0)
    declared = resolve(contract.model_copy(update={"action": action}), conventions, cameras)
    for statistics, step in (
        ("mean and deviation", Unnormalise(motion.mean(axis=0), motion.std(axis=0))),
        ("range", Unnormalise((high + low) / 2, (high - low) / 2)),
    ):
        plan = replace(declared.plan, action_transforms=(*declared.plan.action_transforms, step))
        description = f"its outputs to be unnormalised, by their {statistics}"
        yield Candidate(
            Neighbour(contract, description, "action", ""), replace(declared, plan=plan)
        )
