"""One episode of another harness, step by step: where ours parts from it, and what closes the gap.

Our simulator takes their actions, so no difference can grow through the policy.
"""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from sweepgate.base.lazy import LazyDict, leaves
from sweepgate.benchmarks import base
from sweepgate.contracts import neighbours
from sweepgate.contracts.diff import Difference, how_it_differs
from sweepgate.contracts.dump import Dump
from sweepgate.contracts.edit import Editor, Repair
from sweepgate.contracts.explain import explain
from sweepgate.contracts.native import Array, Chunk, Observation
from sweepgate.contracts.resolve import Resolution
from sweepgate.contracts.wording import edits_of
from sweepgate.gates.context import Context
from sweepgate.remote.benchmark import open_benchmark
from sweepgate.rollout.actors import observe
from sweepgate.rollout.probe import served_by
from sweepgate.rollout.replay import play_back
from sweepgate.rollout.runner import Runner
from sweepgate.rollout.workers import heartbeat

STATE_TOLERANCE = 1e-4  # metres or radians; two releases of one simulator keep within it
LEVELS, STRAY = 8, 0.002  # so large a share of a frame may be off by more grey levels, along edges
ACTION_TOLERANCE = 0.02  # of a stride
CLOSER = 0.8  # of a gap, that a change has to get under to be kept
MOST_CHANGES = 6


@dataclass(frozen=True)
class Episode:
    """As the other harness played it."""

    sequence: base.Sequence
    start: base.Snapshot | None  # where it has chosen its own
    dump: Dump
    seed: int  # of the policy


@dataclass(frozen=True)
class Change:
    repair: Repair = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)  # of the benchmark


class Comparison:
    def __init__(self, context: Context, episode: Episode) -> None:
        self._context, self._episode = context, episode
        self._replays: dict[str, list[Observation]] = {}
        sample = self._natives(context.evaluator.resolution, {})[0]
        cameras, conventions = context.campaign.benchmark.cameras, context.benchmark.conventions
        self.editor = Editor(context.checkpoint.contract, conventions, cameras, sample)

    @property
    def keys(self) -> list[str]:
        """Those that both harnesses serve."""
        return list(self._pairs(Change())[0])

    def in_observations(self, change: Change) -> Difference | None:
        for step, pairs in enumerate(self._pairs(change)):
            for key, (ours, theirs) in pairs.items():
                if how := _how(ours, theirs):
                    return Difference(step, key, how, explain(ours, theirs))
        return None

    def closing_observations(self, change: Change, scene: Mapping[str, Any]) -> Change | None:
        """What makes every observation agree. `scene` has the other harness's options."""
        for _ in range(MOST_CHANGES):
            if (difference := self.in_observations(change)) is None:
                return self._pruned(change)
            gap, key = self._gap(change, difference), str(difference.key)
            edits = self._edits(change.repair, key, self._theirs(difference))
            others = [replace(change, repair=self.editor.merged(change.repair, e)) for e in edits]
            others += [replace(change, options=scene)] * (change.options != scene)
            gaps = [self._gap(other, difference) for other in others]
            if not others or min(gaps) >= CLOSER * gap:
                return None
            change = others[int(np.argmin(gaps))]
        return None

    def in_actions(self, change: Change, outputs: dict[int, Any]) -> Difference | None:
        """`outputs` keeps the policy's answers by their step, for other readings of them."""
        theirs, benchmark = self._episode.dump.actions, self._context.benchmark
        if theirs is None:
            return None
        if (resolution := self.editor.resolve(change.repair)) is None:
            return Difference(0, "action", "the contract is refused")
        adapter, policy, left = resolution.adapter(), self._context.evaluator.policy, list[Array]()
        if not outputs:
            policy.reset(self._episode.seed)
        natives = self._natives(resolution, change.options)
        for step, (native, their) in enumerate(zip(natives, theirs.actions, strict=False)):
            heartbeat()
            shown = served_by(adapter, native)
            if not left:
                if step not in outputs:
                    outputs[step] = deepcopy(policy.act(self._with_their_frames(shown, step)))
                try:
                    chunk = adapter.chunk(outputs[step], benchmark.chunk)
                    benchmark.check(chunk)
                except ValueError as error:
                    return Difference(step, "action", str(error))
                left = list(chunk.actions)
            if how := self._how_actions(
                Chunk(left.pop(0), chunk.absolute), Chunk(their, theirs.absolute)
            ):
                return Difference(step, "action", how)
        return None

    def _with_their_frames(self, shown: LazyDict, step: int) -> LazyDict:
        """Two renderers agree but for a few pixels, and a network may answer to those."""
        recorded = self._episode.dump.observations
        for key, frame in recorded[step].items():
            if frame.dtype == np.uint8 and key in shown:
                if (ours := shown[key]).ndim > frame.ndim:
                    past = range(step + 1 - len(ours), step + 1)
                    frame = np.stack([recorded[max(earlier, 0)][key] for earlier in past])
                shown[key] = frame.copy()
        return shown

    def closing_actions(self, change: Change, outputs: dict[int, Any]) -> Change | None:
        editor, repair = self.editor, change.repair
        for edit in chain(
            neighbours.of_actions(editor, repair), neighbours.of_action_columns(editor, repair)
        ):
            other = replace(change, repair=editor.merged(repair, edit))
            if self.in_actions(other, outputs) is None:
                return other
        difference = self.in_actions(change, outputs)
        for steps in {None, difference.step if difference else 0} - {0}:
            other = replace(change, repair=editor.merged(repair, {("action", "execute"): steps}))
            if other != change and self.in_actions(other, {}) is None:
                return other
        return None

    def _how_actions(self, ours: Chunk, theirs: Chunk) -> str | None:
        if ours.absolute != theirs.absolute:
            return f"only {'ours' if ours.absolute else 'theirs'} is a target pose"
        space = self._context.benchmark.conventions.actions
        stride = space.stride.copy()
        for part in space.of("position", "rotation") if ours.absolute else ():
            stride[space.columns(part)] *= abs(part.scale)
        if (np.abs(ours.actions - theirs.actions) <= ACTION_TOLERANCE * stride).all():
            return None
        our, their = (np.round(each.actions.astype(float), 3).tolist() for each in (ours, theirs))
        return f"ours is {our} and theirs {their}"

    def _edits(self, repair: Repair, key: str, theirs: Array) -> Iterator[Repair]:
        editor = self.editor
        if key in editor.images:
            yield from neighbours.of_images(editor, repair)
            height, width = theirs.shape[-3:-1]
            size = height if height == width else [height, width]
            yield {("images", key, "render"): size, ("images", key, "size"): None}
            yield from ({("images", key, "channels"): order} for order in ("rgb", "bgr"))
        elif key in editor.state:
            yield from neighbours.of_rotations(editor, repair)
            yield from neighbours.of_state_columns(editor, repair, [key])

    def _pruned(self, change: Change) -> Change:
        for edit in edits_of(self.editor, change.repair):
            rest = {path: value for path, value in change.repair.items() if path not in edit.paths}
            if self.editor.resolve(rest) and not self.in_observations(replace(change, repair=rest)):
                change = replace(change, repair=rest)
        return change

    def _theirs(self, difference: Difference) -> Array:
        return self._episode.dump.observations[difference.step][str(difference.key)]

    def _gap(self, change: Change, at: Difference) -> float:
        """In that key, over the steps up to that one."""
        if self.editor.resolve(change.repair) is None:
            return np.inf
        pairs = [each[str(at.key)] for each in self._pairs(change, at.step + 1)]
        if any(a.shape != b.shape or a.dtype.kind not in "biuf" for a, b in pairs):
            return np.inf
        return float(sum(np.abs(ours.astype(float) - theirs).mean() for ours, theirs in pairs))

    def _pairs(
        self, change: Change, steps: int | None = None
    ) -> list[dict[str, tuple[Array, Array]]]:
        resolution = self.editor.resolve(change.repair)
        assert resolution is not None
        adapter, natives, found = (
            resolution.adapter(),
            self._natives(resolution, change.options),
            [],
        )
        stacked = {feature.key for feature in resolution.plan.features if feature.history}
        for native, theirs in zip(natives[:steps], self._episode.dump.observations, strict=False):
            ours = {k: np.asarray(v) for k, v in leaves(served_by(adapter, native)).items()}
            for key in stacked & theirs.keys():  # the other's model may keep the history itself
                ours[key] = ours[key][-1] if ours[key].ndim > theirs[key].ndim else ours[key]
            found.append({key: (ours[key], theirs[key]) for key in ours if key in theirs})
        return found

    def _natives(self, resolution: Resolution, options: Mapping[str, Any]) -> list[Observation]:
        if (key := f"{resolution.view} {options}") not in self._replays:
            context, sequence = self._context, self._episode.sequence
            if not options:
                context.runner.view = resolution.view
                self._replays[key] = self._replay(context.runner, sequence)
            else:
                context.runner.close()
                settings = context.campaign.benchmark
                other = open_benchmark(
                    settings.model_copy(update={"options": {**settings.options, **options}})
                )
                place = sequence.suite, sequence.index
                [sequence] = (s for s in other.sequences() if (s.suite, s.index) == place)
                with Runner(other, resolution.view, context.runner.fast) as runner:
                    self._replays[key] = self._replay(runner, sequence)
                context.runner.rollouts += runner.rollouts
        return self._replays[key]

    def _replay(self, runner: Runner, sequence: base.Sequence) -> list[Observation]:
        subtask, actions, seen = (
            sequence.subtasks[0],
            self._episode.dump.actions,
            list[Observation](),
        )

        def watch(simulator: base.Simulator) -> None:
            seen.append(deepcopy(observe(simulator, subtask.instruction)))

        chunks: Sequence[Chunk] = [actions] if actions else []
        play_back(runner, self._episode.start or sequence, subtask, chunks, watch)
        return seen


def _how(ours: Array, theirs: Array) -> str | None:
    if ours.dtype == theirs.dtype == np.uint8 and ours.shape == theirs.shape:
        off = (np.abs(ours.astype(int) - theirs) > LEVELS).mean()
        return f"{off:.1%} of the frame differs by over {LEVELS} levels" if off > STRAY else None
    return how_it_differs(ours, theirs, STATE_TOLERANCE)
