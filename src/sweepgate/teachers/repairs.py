"""How stored actions commonly differ from what the simulator takes, and how to undo each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from sweepgate.contracts.native import Actions, Array


@dataclass(frozen=True)
class Repair:
    name: str
    fault: str  # what is wrong with the data, if this repair works
    fix: str
    apply: Callable[[Array], Array]
    absolute: bool = False
    # A slight change to the motion can rescue a marginal replay by luck, so such a repair must
    # also cut the divergence from the recorded states to this share.
    divergence_share: float = 0.5


def repairs(space: Actions) -> list[Repair]:
    """Those that this robot's parts allow."""
    return [*_of_grippers(space), *_of_poses(space), *_of_motion(space)]


def _of_grippers(space: Actions) -> list[Repair]:
    if not (grippers := space.of("gripper")):
        return []
    native = f"{grippers[0].open:g} opens and {grippers[0].close:g} closes"
    return [
        Repair(
            "gripper_sign",
            "the gripper sign is flipped",
            f"negate the gripper command in the data: here {native}",
            partial(_flip_grippers, space),
            divergence_share=1,
        ),
        *(
            Repair(
                f"gripper_{one}_is_1",
                f"the gripper runs from 0 to 1, with 1 for {one}",
                f"recode the gripper command in the data: here {native}",
                partial(_from_unit, space, one == "closed"),
                divergence_share=1,
            )
            for one in ("open", "closed")
        ),
    ]


def _of_poses(space: Actions) -> list[Repair]:
    scales = {p.kind: p.scale for p in space.parts if p.kind != "gripper" and p.scale != 1}
    in_metres = np.repeat([1 / p.scale for p in space.parts], [p.size for p in space.parts])
    usual = [
        Repair(
            "absolute",
            "the actions are absolute poses, not relative ones",
            "store relative actions",
            np.copy,
            absolute=True,
        ),
        Repair(
            "metres",
            "the action scale is metres and radians",
            "divide " + " and ".join(f"each {kind} by {by:g}" for kind, by in scales.items()),
            partial(_scale, space, in_metres[space.displacements]),
        ),
    ]
    return [repair for repair in usual if (space.absolute if repair.absolute else scales)]


def _of_motion(space: Actions) -> list[Repair]:
    return [
        *(
            Repair(
                f"scale_{factor:g}",
                f"the action scale is off by a factor of {1 / factor:g}",
                f"multiply the motion by {factor:g}, and check the control rate of the recording",
                partial(_scale, space, factor),
            )
            for factor in (2, 0.5, 10, 0.1)
        ),
        Repair(
            "shift_earlier",
            "the actions are shifted one step late",
            "pair each state with the action that follows it",
            lambda actions: np.concatenate([actions[1:], actions[-1:]]),
        ),
        Repair(
            "shift_later",
            "the actions are shifted one step early",
            "pair each state with the action that follows it, and keep the first action",
            lambda actions: np.concatenate([actions[:1], actions]),
        ),
    ]


def _flip_grippers(space: Actions, actions: Array) -> Array:
    flipped = actions.copy()
    for part in space.of("gripper"):
        flipped[:, space.columns(part)] = part.open + part.close - actions[:, space.columns(part)]
    return flipped


def _from_unit(space: Actions, one_closes: bool, actions: Array) -> Array:
    commands = actions[:, space.columns(*space.of("gripper"))]
    if commands.min() < 0:  # not 0-to-1 commands
        return actions
    return space.gripping(actions, (commands > 0.5) == one_closes)


def _scale(space: Actions, factor: Array | float, actions: Array) -> Array:
    scaled = actions.astype(float)
    scaled[:, space.displacements] *= factor
    return scaled
