"""Do untouched objects stay where they stayed when the demonstrations were recorded?"""

from collections.abc import Iterator

import numpy as np

from sweepgate.gates.context import Context
from sweepgate.gates.finding import Finding, fault

STEPS = 10  # long enough to settle, and before the robot arrives
AT_REST = 0.001  # metres or radians, over the second half of those steps
ELSEWHERE = 0.005


def check_settling(context: Context) -> Iterator[Finding]:
    """It reads the bare replays, so that the finding is about the installed physics alone."""
    for task, numbers in context.by_task.items():
        gaps = [gap for number in numbers if (gap := _gap(context, number)) > ELSEWHERE]
        if 2 * len(gaps) <= len(numbers):
            continue
        n, successes = len(numbers), sum(context.bare_replays[n].success for n in numbers)
        yield fault(
            "The physics differs from that of the simulator that recorded the data.",
            f"in {len(gaps)}/{n} episodes an untouched object comes to rest up to {max(gaps):.2g} "
            f"from where it rested in the recording, on the stock simulator too, where replay "
            f"succeeds {successes}/{n}",
            "install the simulator version and the assets that recorded the data",
            task,
            {"gaps": gaps, "n": n, "successes_bare": successes},
        ).blocking_if(2 * successes < n and n > 1)


def _gap(context: Context, number: int) -> float:
    """Of the scene's coordinates that rest in the recording, the furthest from it in replay."""
    recorded, replayed = context.episodes[number].states, context.bare_replays[number].states
    if min(len(recorded), len(replayed)) <= STEPS:
        return 0.0
    scene = slice(context.replays[number].robot_size, None)
    resting = np.ptp(recorded[STEPS // 2 : STEPS + 1, scene], axis=0).max(initial=0) < AT_REST
    gap = np.abs(replayed[STEPS, scene] - recorded[STEPS, scene]).max(initial=0)
    return float(gap) if resting else 0.0
