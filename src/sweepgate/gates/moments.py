"""A few moments of a checkpoint's own episodes, at which gates can ask it again."""

from collections.abc import Iterable
from copy import deepcopy
from functools import reduce
from itertools import count
from operator import getitem
from typing import Any

import numpy as np

from sweepgate.base.errors import describe
from sweepgate.benchmarks.base import Sequence, Simulator
from sweepgate.contracts.native import Array, Camera, Observation
from sweepgate.gates.context import GATE_SEED, Context
from sweepgate.gates.spread import spread
from sweepgate.policies.base import Policy
from sweepgate.rollout.actors import observe
from sweepgate.rollout.probe import NoAnswer, PolicyProbe
from sweepgate.rollout.replay import play_back
from sweepgate.run.answers import gap

SEQUENCES, MOMENTS = 2, 3  # two instructions, where there are two; start, middle and end of each
OTHER_INSTRUCTION = "push the blue plate to the left"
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


def probe_of(context: Context) -> PolicyProbe:
    try:
        return context.probe()
    except (Exception, SystemExit) as error:
        raise NoAnswer(describe(error)) from error


def with_one_input_changed(
    context: Context, moments: list[Observation]
) -> dict[str, list[Observation]]:
    """The moments with one input changed, for each input."""
    view, known = context.evaluator.resolution.view, context.benchmark.conventions.cameras
    cameras = {name: known[name] for name in view.cameras}
    kept = {"instruction"} | {
        path[0] for camera in cameras.values() for path in (camera.key, camera.depth_key) if path
    }
    changed = {
        f"the camera {name}": [_negative(moment, camera) for moment in moments]
        for name, camera in cameras.items()
    }
    changed["the state"] = [
        {**other, **{key: moment[key] for key in kept & moment.keys()}}
        for moment, other in zip(moments, moments[1:] + moments[:1], strict=True)
    ]
    texts = dict.fromkeys(t.instruction for s in context.benchmark.sequences() for t in s.subtasks)
    others = [*texts, OTHER_INSTRUCTION]
    changed["the instruction"] = [
        {**moment, "instruction": next(text for text in others if text != moment["instruction"])}
        for moment in moments
    ]
    return changed


def _negative(moment: Observation, camera: Camera) -> Observation:
    copy: Any = deepcopy(moment)
    for path, change in ((camera.key, np.invert), (camera.depth_key, np.flipud)):
        if path and path[0] in copy and path[-1] in (level := reduce(getitem, path[:-1], copy)):
            level[path[-1]] = change(level[path[-1]]).copy()
    return dict(copy)


def size_of(answers: list[Array]) -> float:
    """The actions' mean size, of which rounding is a share."""
    return float(np.mean([np.abs(answer).mean() for answer in answers]))


def gaps(first: list[Array], second: list[Array]) -> Array:
    """For each moment, the distance between two answers."""
    return np.array([gap(a, b) for a, b in zip(first, second, strict=True)])
