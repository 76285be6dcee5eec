"""How stored actions commonly differ from what the simulator takes, and how to undo each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from sweepgate.contracts.native import ActionSpace, Array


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


def repairs(space: ActionSpace) -> list[Repair]:
    opened, closed = space.gripper_open, space.gripper_close
    native = f"{opened:g} opens and {closed:g} closes"
    in_metres = np.repeat([1 / space.position_scale, 1 / space.rotation_scale], 3)[: space.dim - 1]
    usual = [
        Repair(
            "gripper_sign",
            "the gripper sign is flipped",
            f"negate the gripper command in the data: here {native}",
            partial(_gripper, lambda command: opened + closed - command),
            divergence_share=1,
        ),
        *(
            Repair(
                f"gripper_{one}_is_1",
                f"the gripper runs from 0 to 1, with 1 for {one}",
                f"recode the gripper command in the data: here {native}",
                partial(_gripper, partial(_from_unit, high, low)),
                divergence_share=1,
            )
            for one, high, low in (("open", opened, closed), ("closed", closed, opened))
        ),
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
            f"divide positions by {space.position_scale:g} and angles by {space.rotation_scale:g}",
            partial(_scale, in_metres),
        ),
        *(
            Repair(
                f"scale_{factor:g}",
                f"the action scale is off by a factor of {1 / factor:g}",
                f"multiply the motion by {factor:g}, and check the control rate of the recording",
                partial(_scale, factor),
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
    return [repair for repair in usual if space.absolute or not repair.absolute]


def _gripper(recode: Callable[[Array], Array], actions: Array) -> Array:
    return np.column_stack([actions[:, :-1], recode(actions[:, -1])])


def _from_unit(high: float, low: float, command: Array) -> Array:
    if command.min() < 0:  # not a 0-to-1 command
        return command
    return np.where(command > 0.5, high, low)


def _scale(factor: Array | float, actions: Array) -> Array:
    return np.column_stack([actions[:, :-1] * factor, actions[:, -1]])
