"""What a contract serves along given actions."""

import numpy as np

from sweepgate.base.lazy import leaves
from sweepgate.benchmarks.base import Sequence, Simulator
from sweepgate.contracts.native import Array, Chunk
from sweepgate.contracts.resolve import Resolution
from sweepgate.rollout.actors import observe
from sweepgate.rollout.replay import play_back
from sweepgate.rollout.runner import Runner


def served(
    runner: Runner, resolution: Resolution, sequence: Sequence, actions: Chunk | None
) -> list[dict[str, Array]]:
    """Flat observations: after the reset, and after each action of the first subtask."""
    subtask, adapter = sequence.subtasks[0], resolution.adapter()
    observations = []

    def watch(simulator: Simulator) -> None:
        shown = leaves(adapter.observation(observe(simulator, subtask.instruction)))
        observations.append({key: np.asarray(value) for key, value in shown.items()})

    runner.view = resolution.view
    play_back(runner, sequence, subtask, [actions] if actions else [], watch)
    return observations
