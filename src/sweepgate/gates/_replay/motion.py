"""Solving for what our path does to an action, from how each column moves the two simulators."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy

from sweepgate.base.errors import SweepgateError
from sweepgate.contracts.linear import Linear, rounded
from sweepgate.contracts.native import Actions, Array
from sweepgate.gates.context import Context
from sweepgate.rollout.replay import divergence, replay

STEPS, PUSH = 6, 0.3  # of a probe, and its share of a stride
MAX_DELAY = 3
SAME_START = 0.002
SAME_SCALE = 0.15
EXPLAINED = 0.2  # the most of the divergence that may be left once the map is applied


def explain_motion(context: Context, number: int) -> str | None:
    """The cause in words, if the stock simulator does as ours once it is given that map."""
    episode, ours = context.episodes[number], context.replays[number]
    bare, space = context.bare_replays[number], context.benchmark.conventions.actions
    if (gap := divergence(ours.states, bare.states)[0]) > SAME_START:
        return f"they are {gap:.2g} apart from the start, so check the benchmark adapter's reset"
    context.replayer.go_to(episode.start)
    rest = context.replayer.hold()
    for part in space.of("gripper"):
        rest[space.columns(part)] = part.open if part.discrete else (part.open + part.close) / 2

    def on_ours(actions: Array) -> Array:
        return replay(context.replayer, episode.start, episode.subtask, actions).states

    def on_bare(actions: Array) -> Array:
        context.runner.rollouts += 1
        return context.benchmark.replay_bare(replace(episode, actions=actions)).states

    try:
        own = _responses(on_ours, rest, space)
        context.runner.close()
        edit, delay = solve(own, _responses(on_bare, rest, space), space)
        mapped = rest + edit(episode.actions - rest)
        mapped = np.concatenate([np.tile(rest, (delay, 1)), mapped])[: len(mapped)]
        grippers = space.columns(*space.of("gripper"))
        mapped[:delay, grippers] = mapped[min(delay, len(mapped) - 1), grippers]
        left = divergence(ours.states, on_bare(mapped))
    except (SweepgateError, ValueError):  # a simulator does not take such actions
        return None
    before = divergence(ours.states, bare.states)
    steps = slice(min(ours.onset or len(before), 3 * STEPS))
    words = in_words(edit, delay, space)
    if words and left[steps].max() < EXPLAINED * before[steps].max():
        return f"the benchmark adapter {words}. Given that map, the stock simulator moves as ours"
    return None


def _responses(play: Callable[[Array], Array], rest: Array, space: Actions) -> Array:
    """By column, step and coordinate: half the difference between a push either way."""
    pushes = PUSH * np.diag(space.stride)
    ends = [
        [play(np.tile(rest + sign * push, (STEPS, 1)))[1:] for sign in (1, -1)] for push in pushes
    ]
    return np.array([(forth - back) / 2 for forth, back in ends])


def solve(ours: Array, bare: Array, space: Actions) -> tuple[Linear, int]:
    """The edit of an action, and the steps of delay, with which the bare responses are ours."""
    moved = [np.abs(each).max(axis=(0, 2)) for each in (ours, bare)]
    onsets = [int(np.argmax(each > 0.02 * each.max())) for each in moved]
    delay = int(np.clip(onsets[0] - onsets[1], 0, MAX_DELAY))
    own, theirs = (r.reshape(len(r), -1) for r in (ours[:, delay:], bare[:, : STEPS - delay]))
    sizes = [np.maximum(np.linalg.norm(each, axis=1), 1e-12) for each in (theirs, own)]
    cosines = theirs @ own.T / np.outer(*sizes)
    rows, sources = scipy.optimize.linear_sum_assignment(-np.abs(cosines) - 1e-6 * np.eye(len(own)))
    scales = cosines[rows, sources] * sizes[1][sources] / sizes[0]
    scales *= space.stride / space.stride[sources]
    plain = np.abs(np.abs(scales) - 1) < SAME_SCALE
    scales = np.where(plain, np.sign(scales), [rounded(scale, 2) for scale in scales])
    return Linear(sources, scales, np.zeros(len(own)), len(own)), delay


def in_words(edit: Linear, delay: int, space: Actions) -> str:
    moved, changed = [], []
    for part in space.parts:
        own = space.columns(part)
        if (sources := edit.columns[own]).tolist() != own.tolist():
            moved.append(
                f"{part.name} from column{'s' * (len(own) > 1)} {', '.join(map(str, sources))}"
            )
        scales = edit.scale[own]
        if (scales == -1).all():
            changed.append(f"negates {part.name}")
        elif (scales != 1).any():
            alike = np.ptp(scales) < SAME_SCALE * np.abs(scales).max()
            factors = [np.median(scales)] if alike else scales
            changed.append(f"multiplies {part.name} by {', '.join(f'{f:.2g}' for f in factors)}")
    order = [f"reads an action's columns in another order ({'; '.join(moved)})"] * bool(moved)
    late = [f"executes each action {delay} step{'s' * (delay > 1)} late"] * bool(delay)
    return ", and ".join(order + changed + late)
