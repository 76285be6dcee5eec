"""Moments of a few episodes, at which the policy is asked under any number of contracts."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sweepgate.base.errors import SweepgateError, describe
from sweepgate.base.lazy import without_pending
from sweepgate.benchmarks.base import Simulator
from sweepgate.contracts.edit import Editor, Repair, key_of
from sweepgate.contracts.native import Array, Chunk, Observation
from sweepgate.contracts.neighbours import UNITS, state_blocks
from sweepgate.contracts.poses import Motions, Pose
from sweepgate.contracts.resolve import Resolution
from sweepgate.contracts.state import state_transforms
from sweepgate.contracts.transform import apply
from sweepgate.gates.context import Context
from sweepgate.rollout.actors import observe
from sweepgate.rollout.history import ReplayedEpisode
from sweepgate.rollout.probe import NoAnswer
from sweepgate.rollout.replay import play_back

MOMENTS, MOMENTS_WITHOUT_FRAMES = 16, 36  # in all; each costs a query for each contract
LEAST_MOMENTS = 3  # of an episode: approach, contact and what follows
QUERIES, QUERIES_WITHOUT_FRAMES = 4800, 40_000  # the budget; a model of the state alone is cheap
MIRROR = 2.05  # times its mean, less a value, is another in its range; a constant moves too
WINDOW = 4  # rows of a chunk that count; later ones drift from the episode whatever the contract
LEAST_CHANGE = 1e-3  # answers nearer than this are the same, as after rounding in half precision
NOISE_MARGIN = 2.0  # times the gap between two answers to one query, that a change must exceed


@dataclass(frozen=True)
class Moment:
    task: str
    step: int
    native: Observation
    poses: list[Pose]  # now, and at the next few steps
    taken: Chunk  # by the episode, from each of those


class Moments:
    """Each query follows a reset with the moment's own seed, so only the contract differs."""

    def __init__(self, context: Context, episodes: Sequence[ReplayedEpisode], slack: float) -> None:
        """`slack`: the factor by which a policy's speed may differ from theirs, and still fit."""
        self._context, self.slack = context, slack
        context.runner.view = view = context.evaluator.resolution.view
        total = MOMENTS if view.cameras else MOMENTS_WITHOUT_FRAMES
        self.queries_left = QUERIES if view.cameras else QUERIES_WITHOUT_FRAMES
        self.all: list[Moment] = []
        self.steps: list[Observation] = []  # every observation on the way, without frames
        share = max(total // len(episodes), LEAST_MOMENTS)
        for number, episode in enumerate(episodes):
            # Each episode at other places, so that together they cover the task.
            places = (np.arange(share) + number / len(episodes)) / share
            self._replay(episode, {int(place * len(episode.actions)) for place in places})
        cameras = context.campaign.benchmark.cameras
        conventions, sample = context.benchmark.conventions, self.steps[0]
        self.editor = Editor(context.checkpoint.contract, conventions, cameras, sample)
        self._first = Motions([moment.poses[0] for moment in self.all], conventions)
        self.outputs, again = self._ask_as_declared(), self._ask_as_declared()
        self.declared = self.rows(self.outputs)
        self._noise = gap(self.declared, self.rows(again))
        self._asked: dict[str, list[Any] | None] = {key_of({}): self.outputs}

    def _replay(self, episode: ReplayedEpisode, steps: set[int]) -> None:
        runner, conventions = self._context.runner, self._context.benchmark.conventions
        poses: list[Pose] = []
        seen: dict[int, Observation] = {}

        def watch(simulator: Simulator) -> None:
            native = observe(simulator, episode.subtask.instruction)
            self.steps.append(deepcopy(without_pending(native)))
            if len(poses) in steps:
                seen[len(poses)] = deepcopy(native)
            poses.append(Pose(conventions.read_arms(self.steps[-1]), runner.hold()))

        play_back(runner, episode.start, episode.subtask, episode.chunks, watch)
        actions, absolute = episode.actions, episode.chunks[0].absolute
        for step, native in seen.items():
            ahead = poses[step : min(step + WINDOW, len(actions))]
            taken = Chunk(actions[step : step + len(ahead)], absolute)
            self.all.append(Moment(episode.subtask.task, step, native, ahead, taken))

    def _ask(self, resolution: Resolution | None) -> list[Any]:
        probe = self._context.probe(None, resolution)
        self.queries_left -= len(self.all)
        outputs = [probe.output(moment.native, seed) for seed, moment in enumerate(self.all)]
        for output in outputs:
            self._context.probe().chunk(output)
        return outputs

    def _ask_as_declared(self) -> list[Any]:
        try:
            return self._ask(None)
        except (Exception, SystemExit) as error:
            self._context.evaluator.close()
            raise NoAnswer(describe(error)) from error

    def ask(self, repair: Repair) -> list[Any] | None:
        """The outputs under the repair's inputs. None if it raises, or the budget is spent."""
        inputs = {path: value for path, value in repair.items() if path[0] != "action"}
        if (key := key_of(inputs)) not in self._asked:
            resolution = self.editor.resolve(inputs) if self.queries_left > 0 else None
            try:
                self._asked[key] = self._ask(resolution) if resolution else None
            except (Exception, SystemExit):
                self._asked[key] = None
                self._recover()
        return self._asked[key]

    def _recover(self) -> None:
        """Loading a model may take minutes, so it is kept unless the error has broken it."""
        try:
            self._context.probe().output(self.all[0].native, 0)
        except (Exception, SystemExit):
            self._context.evaluator.close()

    def rows(self, outputs: Sequence[Any]) -> list[Array]:
        """As the policy gave them, with a mapping's keys in the declared order."""
        adapter, parse = self._context.evaluator.resolution.adapter(), self._context.benchmark.chunk
        return [adapter.rows(output, parse).actions.astype(float) for output in outputs]

    @property
    def key_widths(self) -> dict[str, int]:
        output, keys = self.outputs[0], self.editor.action.keys
        if not (keys and isinstance(output, Mapping)):
            return {}
        return {key: np.atleast_1d(output[key]).shape[-1] for key in keys}

    @property
    def gives_poses(self) -> bool:
        """In a form of the benchmark's own, whatever the contract says."""
        adapter = self._context.evaluator.resolution.adapter()
        return adapter.rows(self.outputs[0], self._context.benchmark.chunk).absolute

    def differ(self, first: Sequence[Array], second: Sequence[Array]) -> bool:
        return gap(first, second) > max(LEAST_CHANGE, NOISE_MARGIN * self._noise)

    def executed(self, repair: Repair) -> list[Chunk] | None:
        outputs, resolution = self.ask(repair), self.editor.resolve(repair)
        if outputs is None or resolution is None:
            return None
        try:
            return list(map(self._context.probe(None, resolution).chunk, outputs))
        except ValueError:
            return None

    def motion(self, chunks: Sequence[Chunk]) -> Array:
        """Of each chunk's first row."""
        rows = np.array([chunk.actions[0] for chunk in chunks])
        return self._first.of(Chunk(rows, chunks[0].absolute))

    def values(self, key: str, repair: Repair) -> Array:
        """Of a state vector, at every step, before an `element` is picked."""
        vector = self.editor.vector(key, repair).model_copy(update={"element": None})
        transforms = state_transforms(vector, self.editor.conventions)
        return np.array([apply(transforms, step) for step in self.steps], float)

    @cached_property
    def keys(self) -> list[str]:
        """The state vectors that every task has, in one size."""
        found = []
        for key in self.editor.state:
            with suppress(SweepgateError, ValueError):
                self.values(key, {})
                found.append(key)
        return found

    def heeds(self, key: str, repair: Repair) -> bool:
        """Whether its values change the answers, even if they are served in too small a unit."""
        edit, _ = state_blocks(self.editor, key, repair)
        places = range(len(edit.columns))
        moved = edit.then(places, -UNITS[0], np.linspace(0.2, 0.5, len(places)))
        before, after = self.ask(repair), self.ask({**repair, **moved.written(("state", key))})
        return not (before and after) or self.differ(self.rows(before), self.rows(after))

    def switches_off(self, repair: Repair) -> bool:
        """Whether it moves a key to where the policy no longer tells its values apart. That may
        suit a weak policy, but is no convention."""
        edited = {path[1] for path in repair if path[0] == "state" and path[-1] != "parts"}
        idle = 0
        for key in edited:
            edit, mean = (
                state_blocks(self.editor, key, repair)[0],
                self.values(key, repair).mean(axis=0),
            )
            mirrored = edit.then(range(len(mean)), -1, MIRROR * mean).written(("state", key))
            before, after = self.ask(repair), self.ask({**repair, **mirrored})
            idle += bool(before and after and not self.differ(self.rows(before), self.rows(after)))
        return bool(edited) and idle == len(edited)

    @cached_property
    def keys_read(self) -> list[str]:
        return [key for key in self.keys if self.heeds(key, {})]


def gap(first: Sequence[Array], second: Sequence[Array]) -> float:
    """The most that two answers to one moment differ, on average over the rows that all have."""
    rows = min(map(len, (*first, *second)))
    one, other = (np.array([answer[:rows] for answer in own]) for own in (first, second))
    return float(np.abs(one - other).mean(axis=(1, 2)).max())
