"""Does the robot in the data move as its actions say, at the same step and the same speed?

The actions are played on our simulator, and the arm's motion is looked for in each stored column.
No column's meaning has to be known, and no simulator state is needed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sweepgate.benchmarks.base import Simulator
from sweepgate.contracts.native import Array
from sweepgate.gates._dataset.fitting import CLOSE, Fit, fit
from sweepgate.gates._dataset.playing import is_playable, play
from sweepgate.gates._dataset.survey import Sampled
from sweepgate.rollout.replay import EFFECT_THRESHOLD
from sweepgate.rollout.runner import Runner

EPISODES, STEPS = 4, 150  # played, and the steps of each
SHORTEST = 8
TRIAL_STEPS = 100  # in all, for each of the other rates
STRETCHES = (2, 1 / 2, 3, 3 / 2, 2 / 3)  # of our steps in one of the data's: 10, 40, 30 Hz at 20
EXACT = 0.01  # of the motion: what rounding and a few clipped actions leave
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
        if is_playable(runner, each) and len(each.actions) >= SHORTEST and _columns(each)
    ][:EPISODES]
    if not (chosen and runner.benchmark.conventions.arms):
        return Motion(0, {})
    paths = [_path(runner, each) for each in chosen]
    fits = _fits(chosen, paths)
    for key, other in _in_hindsight(runner, chosen).items():
        if key not in fits or other.residual < fits[key].residual:
            fits[key] = other
    if fits:
        return Motion(len(chosen), fits)
    lengths = np.cumsum([len(each.actions) for each in chosen])
    if paced := _at_another_pace(runner, chosen[: np.searchsorted(lengths, TRIAL_STEPS) + 1]):
        return paced
    fits = _fits(chosen, paths, same_units=False)
    return Motion(len(chosen), {k: f for k, f in fits.items() if f.residual < CLOSE}, rescaled=True)


def _in_hindsight(runner: Runner, chosen: Sequence[Sampled]) -> dict[str, Fit]:
    """Where an action is the way that the hand then went, as in CALVIN's data.

    A simulator answers such actions late. An arm that is given commands trails them too, so a
    motion behind the actions counts only if it is the very same.
    """
    space = runner.benchmark.conventions.actions
    if not (parts := [part for part in space.of("position") if not part.is_target]):
        return {}
    ways = (
        np.hstack([e.actions[:STEPS, space.columns(p)] * p.scale for p in parts]) for e in chosen
    )
    steps = [np.pad(way, ((1, 0), (0, 0))) for way in ways]
    fits = _fits(chosen, [np.cumsum(own, axis=0) for own in steps])
    return {key: each for key, each in fits.items() if each.lead >= 0 or each.residual < EXACT}


def _at_another_pace(runner: Runner, chosen: Sequence[Sampled]) -> Motion | None:
    """A longer step and a larger action go equally far, but gather speed differently."""
    held = {
        s: _fits(chosen, [_path(runner, each, stretch=s) for each in chosen]) for s in STRETCHES
    }
    stretch = min(held, key=lambda s: _residual(held[s]))
    if _residual(held[stretch]) > CLOSE:
        return None
    scaled = _fits(chosen, [_path(runner, each, scale=stretch) for each in chosen])
    if _residual(scaled) < _residual(held[stretch]):
        fits = {key: replace(each, gain=each.gain * stretch) for key, each in scaled.items()}
        return Motion(len(chosen), fits, rescaled=True)
    return Motion(len(chosen), held[stretch], stretch)


def _columns(each: Sampled) -> dict[str, Array]:
    seen = each.observations
    columns = {**seen.readings, **({} if seen.states is None else {STATES: seen.states})}
    return {key: rows for key, rows in columns.items() if len(rows) >= SHORTEST}


def _path(runner: Runner, each: Sampled, stretch: float = 1, scale: float = 1) -> Array:
    """Where our hand and joints are before each of the episode's actions."""
    conventions, steps = runner.benchmark.conventions, min(len(each.actions), STEPS)
    held = (np.arange(int(steps * stretch)) / stretch).astype(int)
    rows: list[Array] = []
    touched = False

    def watch(simulator: Simulator) -> None:
        nonlocal touched
        # In another scene than the recorded one, contact sends the arm another way.
        touched |= each.original is None and simulator.effect() > EFFECT_THRESHOLD
        if not (touched and rows):
            arms = conventions.read_arms(simulator.observe()).values()
            rows.append(np.concatenate([v for arm in arms for v in (arm.eef_position, arm.joints)]))

    actions = each.actions[held].astype(float)
    actions[:, conventions.actions.displacements] *= scale
    play(runner, each, actions, watch)
    ours = np.arange(len(rows))
    times = np.arange(0, ours[-1] + 1e-9, stretch)
    return np.column_stack([np.interp(times, ours, column) for column in np.transpose(rows)])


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
    """With no lag, over the two keys that fit best."""
    residuals = sorted(each.unshifted for each in fits.values())
    return float(np.mean(residuals[:2])) if fits else np.inf
