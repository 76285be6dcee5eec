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

    columns: Array
    centre: Array
    spread: Array

    def __call__(self, rows: Array) -> Array:
        rows = rows.astype(float)
        rows[:, self.columns] = self.centre + self.spread * rows[:, self.columns]
        return rows


def other_units(context: Context) -> Iterator[Candidate]:
    contract = context.checkpoint.contract or Contract()
    action = contract.action or Action()
    conventions, cameras = context.benchmark.conventions, context.campaign.benchmark.cameras
    space = conventions.actions
    if context.evaluator.resolution.plan.poses or not action.angles or len(space.whole_numbers):
        return
    if kinds := [part.kind for part in space.of("position", "rotation") if not part.is_target]:
        scale = None if action.scale else dict.fromkeys(kinds, 1)
        other, lines = edit(contract, "action", {"action": action}, {"action": {"scale": scale}})
        units = "the simulator's own scale" if action.scale else "metres and radians"
        neighbour = Neighbour(other, f"actions in {units}", "action", lines)
        yield Candidate(neighbour, resolve(other, conventions, cameras))
    if not context.episodes:
        return
    motion = np.concatenate([episode.actions for episode in context.episodes])[:, space.motion]
    low, high = np.quantile(motion, [0.01, 0.99], axis=0)
    declared = resolve(contract.model_copy(update={"action": action}), conventions, cameras)
    for statistics, step in (
        ("mean and deviation", Unnormalise(space.motion, motion.mean(axis=0), motion.std(axis=0))),
        ("range", Unnormalise(space.motion, (high + low) / 2, (high - low) / 2)),
    ):
        plan = replace(declared.plan, action_transforms=(*declared.plan.action_transforms, step))
        description = f"its outputs to be unnormalised, by their {statistics}"
        yield Candidate(
            Neighbour(contract, description, "action", ""), replace(declared, plan=plan)
        )
