"""A few moments of a checkpoint's own episodes, at which gates can ask it again."""

from collections.abc import Iterable
from copy import deepcopy
from itertools import count

import numpy as np

from sweepgate.base.errors import describe
from sweepgate.benchmarks.base import Sequence, Simulator
from sweepgate.contracts.native import Array, Observation
from sweepgate.gates.context import GATE_SEED, Context
from sweepgate.gates.spread import spread
from sweepgate.policies.base import Policy
from sweepgate.rollout.actors import observe
from sweepgate.rollout.probe import NoAnswer
from sweepgate.rollout.replay import play_back
from sweepgate.run.answers import gap

SEQUENCES, MOMENTS = 2, 3  # two instructions, where there are two; start, middle and end of each
MAX_STEPS = 60  # far enough for the arm to be elsewhere


def moments_of(context: Context) -> list[Observation]:
    """The simulator's observations, with their frames drawn."""
    sequences = spread(context.benchmark.sequences())[:SEQUENCES]
    return context.once("moments", lambda: [m for each in sequences for m in _along(context, each)])


def _along(context: Context, sequence: Sequence) -> list[Observation]:
    played = context.play(sequence)[0]
    if played.error:
        raise NoAnswer(played.error)
    last = min(played.steps, MAX_STEPS)
    chosen, steps = set(np.linspace(0, last, MOMENTS, dtype=int)), count()
    seen: list[Observation] = []

    def watch(simulator: Simulator) -> None:
        if next(steps) in chosen:
            seen.append(deepcopy(observe(simulator, played.subtask.instruction)))

    context.runner.view = context.evaluator.resolution.view
    play_back(context.runner, sequence, played.subtask, played.chunks, watch, last)
    return seen


def answers_at(
    context: Context,
    moments: Iterable[Observation] | None = None,
    seed: int = GATE_SEED,
    policy: Policy | None = None,
) -> list[Array]:
    """The actions at each moment, after a reset. By default, the checkpoint's at its own."""
    asked = moments_of(context) if moments is None else moments
    try:
        probe = context.probe(policy)
        return [probe.actions(native, seed) for native in asked]
    except (Exception, SystemExit) as error:
        context.evaluator.close()
        raise NoAnswer(describe(error)) from error


def size_of(answers: list[Array]) -> float:
    """The actions' mean size, of which rounding is a share."""
    return float(np.mean([np.abs(answer).mean() for answer in answers]))


def gaps(first: list[Array], second: list[Array]) -> Array:
    """For each moment, the distance between two answers."""
    return np.array([gap(a, b) for a, b in zip(first, second, strict=True)])
