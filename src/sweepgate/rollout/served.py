"""What a contract serves along given actions."""

import numpy as np

from sweepgate.base.errors import SweepgateError
from sweepgate.base.lazy import leaves
from sweepgate.benchmarks.base import Sequence, Simulator
from sweepgate.contracts.native import Array, Chunk
from sweepgate.contracts.resolve import Resolution
from sweepgate.rollout.actors import Playback
from sweepgate.rollout.runner import Runner


def served(
    runner: Runner, resolution: Resolution, sequence: Sequence, actions: Chunk | None
) -> list[dict[str, Array]]:
    """Flat observations: after the reset, and after each action of the first subtask."""
    subtask, adapter = sequence.subtasks[0], resolution.adapter()
    observations = []

    def watch(simulator: Simulator) -> None:
        native = simulator.observe()
        native["instruction"] = subtask.instruction
        shown = leaves(adapter.observation(native))
        observations.append({key: np.asarray(value) for key, value in shown.items()})

    runner.use(resolution.view)
    runner.go_to(sequence)
    steps = len(actions.actions) if actions else 0
    actor = Playback([[actions] if actions else []])
    rollout = runner.attempt(subtask, actor, steps, watch=watch, past_success=True)
    if rollout.error:
        raise SweepgateError(f"the replay of {subtask.task} stopped at {rollout.error}")
    return observations
