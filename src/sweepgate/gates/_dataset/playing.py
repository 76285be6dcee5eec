"""An exported episode's own actions on our simulator."""

import numpy as np

from sweepgate.benchmarks.base import Sequence, Snapshot, Subtask
from sweepgate.contracts.native import Array
from sweepgate.gates._dataset.survey import Sampled
from sweepgate.rollout.replay import play_back
from sweepgate.rollout.runner import Runner, Watcher


def play(runner: Runner, each: Sampled, actions: Array, watch: Watcher) -> None:
    """From the episode's start if that is known, else from an official start of its task."""
    start, subtask = _start(runner, each)
    space = runner.benchmark.conventions.actions
    played = space.gripping(actions, space.closure(actions) > 0)
    if each.original is not None and each.shared >= len(actions):  # exports recode the gripper
        grippers = space.columns(*space.of("gripper"))
        played[:, grippers] = each.original.actions[: len(actions), grippers]
    play_back(runner, start, subtask, [runner.benchmark.chunk(played.astype(float))], watch)


def is_playable(runner: Runner, each: Sampled) -> bool:
    fits = each.actions.shape[1] == runner.benchmark.conventions.actions.dim
    return fits and len(each.actions) > 0 and bool(np.isfinite(each.actions).all())


def _start(runner: Runner, each: Sampled) -> tuple[Sequence | Snapshot, Subtask]:
    if each.original is not None:
        return each.original.start, each.original.subtask
    sequences = runner.benchmark.sequences()
    sequence = next((s for s in sequences if s.subtasks[0].task == each.task), sequences[0])
    return sequence, sequence.subtasks[0]
