"""A few moments of a checkpoint's own episodes, at which gates can ask it again."""

from collections.abc import Iterable
from copy import deepcopy
from itertools import count
from typing import Any

import numpy as np

from sweepgate.base.errors import describe
from sweepgate.base.lazy import LazyDict
from sweepgate.benchmarks.base import Sequence, Simulator
from sweepgate.contracts.native import Array, Observation
from sweepgate.gates.context import GATE_SEED, Context
from sweepgate.gates.spread import spread
from sweepgate.policies.base import Policy
from sweepgate.rollout.actors import Playback
from sweepgate.rollout.asking import NoAnswer, ask, rows_of
from sweepgate.run.answers import gap

SEQUENCES, MOMENTS = 2, 3  # two instructions, where there are two; start, middle and end of each
MAX_STEPS = 60  # far enough for the arm to be elsewhere


class Questions:
    """`moments` are the simulator's observations, with their frames drawn."""

    def __init__(self, context: Context) -> None:
        self._context, self._resolution = context, context.evaluator.resolution
        if context.moments is None:
            sequences = spread(context.benchmark.sequences())[:SEQUENCES]
            context.moments = [moment for each in sequences for moment in self._along(each)]
        self.moments = context.moments

    def _along(self, sequence: Sequence) -> list[Observation]:
        runner, played = self._context.runner, self._context.play(sequence)[0]
        if played.error:
            raise NoAnswer(played.error)
        last = min(played.steps, MAX_STEPS)
        chosen, steps = set(np.linspace(0, last, MOMENTS, dtype=int)), count()
        seen: list[Observation] = []

        def watch(simulator: Simulator) -> None:
            if next(steps) in chosen:
                native = simulator.observe()
                native["instruction"] = played.subtask.instruction
                seen.append(deepcopy(native))

        runner.use(self._resolution.view)
        runner.go_to(sequence)
        runner.attempt(played.subtask, Playback([played.chunks]), last, watch=watch)
        return seen

    def served(self, native: Observation) -> Observation:
        """As the contract serves it; the policy may write to it."""
        return self._resolution.adapter().observation(LazyDict(deepcopy(native)))

    def actions(self, output: Any) -> Array:
        return rows_of(output, self._resolution, self._context.benchmark)

    def answers(
        self,
        policy: Policy | None = None,
        moments: Iterable[Observation] | None = None,
        seed: int = GATE_SEED,
    ) -> list[Array]:
        """The actions at each moment, after a reset. By default, the checkpoint's at its own."""
        asked = self.moments if moments is None else moments
        try:
            policy = policy or self._context.evaluator.policy
            return [self.actions(ask(policy, self.served(native), seed)) for native in asked]
        except (Exception, SystemExit) as error:
            self._context.evaluator.close()
            raise NoAnswer(describe(error)) from error


def size_of(answers: list[Array]) -> float:
    """The actions' mean size, of which rounding is a share."""
    return float(np.mean([np.abs(answer).mean() for answer in answers]))


def gaps(first: list[Array], second: list[Array]) -> Array:
    """For each moment, the distance between two answers."""
    return np.array([gap(a, b) for a, b in zip(first, second, strict=True)])
