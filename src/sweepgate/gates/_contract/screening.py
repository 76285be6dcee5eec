"""Searching by rollouts, where no teacher shows the way. Partial progress guides it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from math import inf

import numpy as np

from sweepgate.benchmarks import base
from sweepgate.contracts import neighbours
from sweepgate.contracts.edit import Repair, key_of
from sweepgate.contracts.native import Array, Chunk
from sweepgate.gates._contract import statistics
from sweepgate.gates._contract.moments import Moments
from sweepgate.gates._training.shipped import Statistics
from sweepgate.gates.trials import Level, Trials, further, level_of

DEPTH = 3
SHARES = (1, 2, 5, 10)  # of a chunk that are executed, as divisors
# Strides. A sound policy's displacements are within these, and its first target within the last.
SMALLEST, LARGEST, FURTHEST = 0.05, 1.5, 20.0
GRIPPER_OVERSHOOT = 1.5  # times the simulator's range: the policy's range is not the one assumed
ODDER = 0.5  # the logarithm of how much further out of those bounds a candidate may be
COMBINED = 4  # of the edits that helped, those that are tried on top of the best

WIDTH = 7  # candidates of a fitted order, after which it goes on from one that has helped


@dataclass(frozen=True)
class Prior:
    """What a fit says of the candidates before any is played."""

    cost: Callable[[Repair], float] = lambda repair: 0.0  # infinite rules one out
    fitted: Sequence[Repair] = ()  # further candidates; with these, `cost` gives the order


class Screening:
    def __init__(
        self,
        trials: Trials,
        moments: Moments,
        shipped: Sequence[Statistics],
        prior: Prior,
    ) -> None:
        self._trials, self._moments, self._shipped = trials, moments, shipped
        self._editor, self._prior, self._keys = moments.editor, prior, moments.keys_read
        self.played: dict[str, Repair] = {}
        self.unplayed = 0  # candidates that the budget did not reach

    def run(self, repair: Repair, lost: Sequence[base.Sequence], budget: int) -> Repair | None:
        """A repair on top of this one that wins most of the lost starts."""
        trials, start = self._trials, lost[0]
        self._last = trials.spent + budget
        for depth in range(1, DEPTH + 1):
            level, helped = self._level(repair, start), list[tuple[Level, Repair]]()
            changes = self._candidates(repair, self._changes(repair))
            for number, change in enumerate(changes):
                # Once something has helped, rollouts are kept for going on from it.
                if self._last - trials.spent <= (COMBINED + 3 if helped else 0):
                    self.unplayed = len(changes) - number
                    break
                if helped and self._prior.fitted and number >= WIDTH and depth < DEPTH:
                    break
                if self._moments.switches_off(other := self._editor.merged(repair, change)):
                    continue
                if self._wins(other, lost):
                    return other
                if further(own := self._level(other, start), level):
                    helped.append((own, change))
            if not helped:
                return None
            helped.sort(key=lambda each: each[0], reverse=True)
            level, repair = helped[0][0], self._editor.merged(repair, helped[0][1])
            for _, change in helped[1 : 1 + COMBINED]:
                other = self._editor.merged(repair, _new(self._editor.merged({}, change), repair))
                if trials.spent >= self._last or not (other and self._moments.executed(other)):
                    continue
                if self._wins(other, lost):
                    return other
                if further(own := self._level(other, start), level):
                    level, repair = own, other
        return None

    def usual(self, lost: Sequence[base.Sequence], budget: int) -> Repair | None:
        """One usual convention of the actions. A rough fit may have put all of those last."""
        last, self._prior = self._trials.spent + budget, Prior()
        for change in self._candidates({}, neighbours.of_actions(self._editor, {})):
            if self._trials.spent >= last:
                break
            if self._wins(other := self._editor.merged({}, change), lost):
                return other
        return None

    def _level(self, repair: Repair, start: base.Sequence) -> Level:
        return level_of(self._trials.play(start, self._editor, repair))

    def _wins(self, repair: Repair, lost: Sequence[base.Sequence]) -> bool:
        """The first start, and one of the next two."""
        self.played[key_of(repair)] = repair
        won = (self._trials.won(self._trials.play(s, self._editor, repair)) for s in lost[:3])
        return next(won) and (len(lost) == 1 or any(won))

    def _candidates(self, repair: Repair, changes: Iterable[Repair]) -> list[Repair]:
        """Those that change the actions, each in its own way. Any that make them sane go first."""
        moments, present = self._moments, self._moments.executed(repair)
        if present is None:  # the queries are spent
            return []
        seen, odd, ranked = [self._effect(present)], self._oddness(present), []
        for change in changes:
            other = self._editor.merged(repair, change)
            if (
                (chunks := moments.executed(other)) is None
                or key_of(other) in self.played
                or not other
            ):
                continue
            effect, oddness = self._effect(chunks), self._oddness(chunks)
            timing = ("action", "execute") in change
            if timing or (
                oddness < odd + ODDER
                and all(moments.differ(effect, each) for each in seen)
                and self._prior.cost(other) < inf
            ):
                seen.append(effect)
                rank = oddness if oddness < odd - ODDER else odd
                ranked.append((self._prior.cost(other) if self._prior.fitted else rank, change))
        return [change for _, change in sorted(ranked, key=lambda each: each[0])]

    def _changes(self, repair: Repair) -> Iterator[Repair]:
        editor, keys = self._editor, self._keys
        inputs = statistics.of_state(self._moments, self._shipped)
        outputs = statistics.of_actions(editor, self._shipped)
        chunk = min(map(len, self._moments.declared)) - editor.action.skip
        lengths = {max(chunk // share, 1) for share in SHARES}
        lengths -= {min(editor.value(("action", "execute"), repair) or chunk, chunk)}
        return chain(
            self._prior.fitted,
            ({**inputs[kinds], **outputs[kinds]} for kinds in inputs if kinds in outputs),
            outputs.values(),
            inputs.values(),
            neighbours.of_actions(editor, repair),
            neighbours.of_both_sides(editor, repair, keys),
            neighbours.of_images(editor, repair),
            neighbours.of_rotations(editor, repair),
            ({("action", "execute"): steps} for steps in sorted(lengths, reverse=True)),
            neighbours.of_action_columns(editor, repair),
            neighbours.of_state_columns(editor, repair, keys),
        )

    def _effect(self, chunks: list[Chunk]) -> list[Array]:
        """Beyond its bounds, a displacement or a gripper's command does no more."""
        space = self._editor.conventions.actions
        targets = [
            p for p in space.parts if p.is_target or (chunks[0].absolute and p.kind != "gripper")
        ]
        free = np.isin(np.arange(space.dim), space.columns(*targets))
        return [np.where(free, c.actions, c.actions.clip(*space.bounds)) for c in chunks]

    def _oddness(self, chunks: list[Chunk]) -> float:
        """How far the actions are from what any sound policy does, as a sum of logarithms."""
        space, motion = self._editor.conventions.actions, np.abs(self._moments.motion(chunks))
        first, excesses = [moment.step == 0 for moment in self._moments.all], []
        for part in space.parts:
            own = motion[:, space.columns(part)]
            if part.kind == "gripper":
                excesses.append(own.max() / GRIPPER_OVERSHOOT)
            elif part.is_target or chunks[0].absolute:
                excesses.append(own[first].max(axis=1).mean() / FURTHEST)
            else:
                excesses.append(own.mean() / LARGEST)
                excesses.append(SMALLEST / max(own.max(), 1e-6))
        return float(np.log(np.maximum(excesses, 1)).sum())


def _new(change: Repair, repair: Repair) -> Repair:
    """A change that was made for another repair. Where both negate columns, all are negated."""
    merged = dict(change)
    for path in change.keys() & repair.keys():
        if path[-1] == "negate" and all(isinstance(r[path], list) for r in (change, repair)):
            merged[path] = sorted({*change[path], *repair[path]})
    return merged
