"""Does the robot in the data move as its actions say, at the same step and the same speed?

The actions are played on our simulator, and the arm's motion is looked for in each stored column.
No column's meaning has to be known, and no simulator state is needed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sweepgate.benchmarks.base import Simulator
from sweepgate.contracts.native import Array
from sweepgate.gates._dataset.fitting import LEADS, MIN_STEPS, Fit, align, fit
from sweepgate.gates._dataset.playing import is_playable, play
from sweepgate.gates._dataset.survey import Sampled
from sweepgate.rollout.replay import EFFECT_THRESHOLD
from sweepgate.rollout.runner import Runner

EPISODES, STEPS = 4, 150
STRETCHES = (2, 1 / 2, 3, 3 / 2, 2 / 3)  # of our steps in one of the data's: 10, 40, 30 Hz at 20
EXACT = 1e-3  # of an action: what single precision leaves
STATES = "states"


@dataclass(frozen=True)
class Motion:
    episodes: int
    fits: Mapping[str, Fit]  # by key, of the columns that follow the actions
    stretch: float = 1  # they follow only if each action lasts this many of our steps
    rescaled: bool = False  # they follow only in other units


def measure(runner: Runner, sample: Sequence[Sampled]) -> Motion:
    chosen = [
        each
        for each in sample
        if is_playable(runner, each) and len(each.actions) > MIN_STEPS and _columns(each)
    ][:EPISODES]
    if not chosen:
        return Motion(0, {})
    scale = runner.benchmark.conventions.actions.position_scale
    if exact := _in_hindsight(chosen, scale):
        return Motion(len(chosen), exact)
    paths = [_path(runner, each, 1) for each in chosen]
    if fits := _fits(chosen, paths):
        # Actions that were worked out from the motion run ahead of a simulator's answer to them.
        summed = _fits(chosen, [_summed(each.actions, scale) for each in chosen])
        for key, other in summed.items():
            if key in fits and other.lead == 0 and other.residual < fits[key].residual:
                fits[key] = other
        return Motion(len(chosen), fits)
    best = Motion(len(chosen), _fits(chosen, paths, same_units=False), rescaled=True)
    for stretch in STRETCHES:
        fits = _fits(chosen, [_path(runner, each, stretch) for each in chosen])
        if _residual(fits) < _residual(best.fits):
            return Motion(len(chosen), fits, stretch)
    return best


def _columns(each: Sampled) -> dict[str, Array]:
    seen = each.observations
    return {**seen.readings, **({} if seen.states is None else {STATES: seen.states})}


def _path(runner: Runner, each: Sampled, stretch: float) -> Array:
    """Where our hand and joints are before each of the episode's actions."""
    steps = min(len(each.actions), STEPS)
    held = (np.arange(int(steps * stretch)) / stretch).astype(int)
    rows: list[Array] = []
    touched = False

    def watch(simulator: Simulator) -> None:
        nonlocal touched
        # In another scene than the recorded one, contact sends the arm another way.
        touched |= each.original is None and simulator.effect() > EFFECT_THRESHOLD
        if not (touched and rows):
            robot = runner.benchmark.conventions.robot(simulator.observe())
            rows.append(np.concatenate([robot.eef_position, robot.joints]))

    play(runner, each, each.actions[held], watch)
    ours = np.arange(len(rows))
    times = np.arange(0, ours[-1] + 1e-9, stretch)
    return np.column_stack([np.interp(times, ours, column) for column in np.transpose(rows)])


def _summed(actions: Array, scale: float) -> Array:
    return np.cumsum(np.pad(actions[:STEPS, :3] * scale, ((1, 0), (0, 0))), axis=0)


def _fits(
    chosen: Sequence[Sampled], paths: Sequence[Array], same_units: bool = True
) -> dict[str, Fit]:
    columns, fits = [_columns(each) for each in chosen], {}
    for key, first in columns[0].items():
        pairs = [
            (path, own[key])
            for path, own in zip(paths, columns, strict=True)
            if key in own and own[key].shape[1] == first.shape[1]
        ]
        if found := fit(pairs, same_units):
            fits[key] = found
    return fits


def _residual(fits: Mapping[str, Fit]) -> float:
    return min((each.residual for each in fits.values()), default=np.inf)


def _in_hindsight(chosen: Sequence[Sampled], scale: float) -> dict[str, Fit]:
    """Where an action is, to the bit, the way that the hand went, as in CALVIN's data."""
    fits = {}
    for key in _columns(chosen[0]):
        missed = {lead: np.mean([_missed(e, key, lead, scale) for e in chosen]) for lead in LEADS}
        lead = min(missed, key=missed.__getitem__)
        if missed[lead] < EXACT:
            fits[key] = Fit(lead, float(missed[lead]), float(missed[0]), 1.0)
    return fits


def _missed(each: Sampled, key: str, lead: int, scale: float) -> float:
    """The share of the actions that the steps of the key's first three columns do not give."""
    column = _columns(each).get(key)
    if column is None or column.shape[1] < 3:
        return 1.0
    went = np.clip(np.diff(column[:, :3], axis=0) / scale, -1, 1)
    asked, went = align(np.clip(each.actions[:, :3], -1, 1), went, lead)
    return float(np.abs(asked - went).sum() / np.abs(asked).sum()) if asked.any() else 1.0
