"""Which neighbours deserve rollouts. This only screens: nothing here blocks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sweepgate.contracts.native import Array
from sweepgate.gates._contract.answers import Moment

# A wrong convention multiplies the misfit, where chance moves it by a fraction.
CLEAR_RATIO = 0.65
LEAST_GAIN = 0.02  # of an action's range of ±1: one element of seven, off by 0.14
LEAST_CHANGE = 1e-3  # answers nearer than this are the same, as after rounding in half precision
NOISE_MARGIN = 2.0  # times the gap between two answers to one query, that a change must exceed
GRIPPER_OVERSHOOT = 2.0  # twice the simulator's range: the policy's range is not the one assumed
MAX_SUSPECTS = 3


@dataclass(frozen=True)
class Suspect:
    number: int  # among the neighbours
    tasks: tuple[str, ...]  # on which it fits clearly better
    misfit: float  # on those tasks
    declared_misfit: float


def distance(first: Array, second: Array) -> float:
    """The mean absolute difference over the rows that both have, within a stride."""
    rows = min(len(first), len(second))
    return float(np.abs(first[:rows].clip(-1, 1) - second[:rows].clip(-1, 1)).mean())


def live(moments: Sequence[Moment]) -> dict[int, list[Array]]:
    """The answers of each neighbour that runs, is plausible, and acts unlike all before it."""
    declared, grippers = [moment.declared for moment in moments], list(moments[0].grippers)
    noise = _largest_gap(declared, [moment.again for moment in moments])
    least = max(LEAST_CHANGE, NOISE_MARGIN * noise)
    overshoot = max(GRIPPER_OVERSHOOT, _gripper_reach(declared, grippers))
    found: dict[int, list[Array]] = {}
    for number, column in enumerate(zip(*(m.neighbours for m in moments), strict=True)):
        answers = [answer for answer in column if answer is not None]
        if (
            len(answers) == len(moments)
            and _gripper_reach(answers, grippers) <= overshoot
            and _largest_gap(answers, declared) > least
            and all(_largest_gap(answers, other) > LEAST_CHANGE for other in found.values())
        ):
            found[number] = answers
    return found


def _largest_gap(first: Sequence[Array], second: Sequence[Array]) -> float:
    return max(map(distance, first, second))


def _gripper_reach(answers: Sequence[Array], grippers: list[int]) -> float:
    return max(float(np.abs(answer[:, grippers]).max(initial=0)) for answer in answers)


def misfits(moments: Sequence[Moment], answers: Sequence[Array]) -> dict[str, float]:
    """For each task, the mean distance of the answers from what the teacher did."""
    gaps: dict[str, list[float]] = {}
    for moment, answer in zip(moments, answers, strict=True):
        gaps.setdefault(moment.task, []).append(distance(answer, moment.taken))
    return {task: float(np.mean(values)) for task, values in gaps.items()}


def overall(by_task: dict[str, float]) -> float:
    return float(np.mean(list(by_task.values())))


def resembles_teacher(moments: Sequence[Moment]) -> bool:
    """Whether the policy is nearer to the teacher than standing still with the gripper halfway."""
    own = misfits(moments, [moment.declared for moment in moments])
    idle = misfits(moments, [np.zeros_like(moment.declared) for moment in moments])
    return overall(own) < overall(idle)


def suspects(moments: Sequence[Moment]) -> list[Suspect]:
    """Neighbours that fit some task clearly better and the whole no worse, the best first."""
    declared = misfits(moments, [moment.declared for moment in moments])
    fits = {number: misfits(moments, answers) for number, answers in live(moments).items()}
    found = []
    for number in sorted(fits, key=lambda number: overall(fits[number])):
        own = fits[number]
        tasks = tuple(task for task in own if _clearly_less(own[task], declared[task]))
        if tasks and overall(own) < overall(declared):
            means = (float(np.mean([side[task] for task in tasks])) for side in (own, declared))
            found.append(Suspect(number, tasks, *means))
    return found[:MAX_SUSPECTS]


def _clearly_less(misfit: float, declared: float) -> bool:
    return misfit < CLEAR_RATIO * declared and misfit < declared - LEAST_GAIN
