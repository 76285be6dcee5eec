"""Finding the calvin_env whose reset forgets that the LED is on, by pressing its button."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from sweepgate.benchmarks.base import Quirk, Sequence
from sweepgate.benchmarks.calvin import scenes, stock
from sweepgate.benchmarks.calvin.checkout import Checkout
from sweepgate.benchmarks.calvin.starts import start_of
from sweepgate.benchmarks.calvin.symbols import START_CONDITIONS

TASK = "turn_off_led"
FIXED_IN = "797142c"
MAX_PRESSES = 3
# The closed hand above the button of scene D, and on it; each pose is held for some steps.
ABOVE, PRESSING = (-0.12, -0.12, 0.55), (-0.12, -0.12, 0.48)
DOWNWARD = (np.pi, 0.0, np.pi / 2)
HOLD_STEPS = 12


def probe_led(checkout: Checkout, sequences: Iterable[Sequence]) -> Quirk:
    lit = next(condition for condition in START_CONDITIONS if condition.led)
    with stock.open_env(checkout, "D", {}) as env:
        env.reset(*start_of(lit))
        presses = next((count for count in range(1, MAX_PRESSES + 1) if _press(env)), None)
    touches = [_is_touched(sequence) for sequence in sequences]
    share = f"{sum(touches)} of the campaign's {len(touches)} sequences"
    if presses == 1:
        message = (
            "one press turns the LED off after a reset; the calvin_env that CALVIN pins needs two, "
            f"which touches {share}"
        )
    elif presses is None:
        message = (
            f"{MAX_PRESSES} presses do not turn the LED off after a reset, which {share} need: "
            "undo any change to calvin_env's button, table or robot"
        )
    else:
        message = (
            f"after a reset with the LED on, {TASK} needs {presses} presses, which touches "
            f"{share}. The calvin_env that CALVIN pins does this: keep it to compare with results "
            f"from that version, or check out calvin_env {FIXED_IN}, where one press is enough"
        )
    evidence = {"presses": presses, "sequences_touched": sum(touches), "sequences": len(touches)}
    return Quirk("led_needs_two_presses", presses != 1, message, TASK, evidence, rollouts=1)


def _press(env: Any) -> bool:
    """Press the button once, and say whether the LED is off."""
    for position in (ABOVE, PRESSING):
        for _ in range(HOLD_STEPS):
            obs, *_ = env.step((position, DOWNWARD, int(scenes.CLOSE)))
    return not obs["scene_obs"][scenes.LED]


def _is_touched(sequence: Sequence) -> bool:
    return bool(sequence.condition["led"]) and any(s.task == TASK for s in sequence.subtasks)
