"""Solving for the reading of a policy's outputs that is nearest to the teacher's actions.

Once their order is known, the parts of an action are independent. So one fit shows any number of
faults, and costs no query.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from math import inf, log

import numpy as np
from pydantic import ValidationError

from sweepgate.contracts import neighbours
from sweepgate.contracts.actions import conversions, widths
from sweepgate.contracts.columns import TurnAboutZ, edit_transforms
from sweepgate.contracts.edit import Fields, Repair
from sweepgate.contracts.linear import rounded
from sweepgate.contracts.native import Array, Chunk, Part
from sweepgate.contracts.poses import Motions
from sweepgate.contracts.transform import apply
from sweepgate.contracts.vocabulary import Action, Edit
from sweepgate.gates._contract import columns
from sweepgate.gates._contract.moments import Moments

# A part costs the logarithm of its misfit, since a wrong convention multiplies that where chance
# moves it by a fraction. So an edit has to cut some part's misfit by 30%.
EDIT_COST = 0.35
FLOOR = 0.03  # of a stride: a smaller misfit is as good as none
GRIPPER_WEIGHT = 0.25  # a sound policy closes a step sooner or later than its teacher
POOR = 0.1  # a part that fits better is taken to be in its place
MAX_SKIP = 3
MAX_PARTS = 8  # whose order is solved for


@dataclass(frozen=True)
class Reading:
    """Of one part, or of all."""

    repair: Repair
    edits: float  # how many it counts for
    errors: tuple[Array, ...]  # for each part, by row: the distance from the teacher's motion

    @cached_property
    def misfit(self) -> float:
        return float(np.mean(self.errors))

    @cached_property
    def cost(self) -> float:
        return sum(log(error.mean() + FLOOR) for error in self.errors) + EDIT_COST * self.edits

    def joined(self, repair: Repair, edits: float, errors: tuple[Array, ...] = ()) -> "Reading":
        return Reading({**self.repair, **repair}, self.edits + edits, self.errors + errors)


class OutputSolver:
    def __init__(self, moments: Moments) -> None:
        self._editor, self._space = moments.editor, moments.editor.conventions.actions
        self._key_widths, self._gives_poses = moments.key_widths, moments.gives_poses
        self._chunk, self._slack = min(map(len, moments.declared)), moments.slack
        usable = min(self._chunk - self._editor.action.skip, self._editor.action.execute or inf)
        self._lengths = [int(min(len(moment.poses), usable)) for moment in moments.all]
        pairs = list(zip(moments.all, self._lengths, strict=True))
        poses = [pose for moment, n in pairs for pose in moment.poses[:n]]
        self._motions = Motions(poses, self._editor.conventions)
        taken = np.concatenate([moment.taken.actions[:n] for moment, n in pairs])
        self._wanted = self._motions.of(Chunk(taken, moments.all[0].taken.absolute))
        self.tasks = np.repeat([moment.task for moment in moments.all], self._lengths)

    @cached_property
    def constant(self) -> Reading:
        """Of the best policy that looks at nothing."""
        usual = np.median(self._wanted, axis=0)
        errors = (
            self._errors(part, usual[self._space.columns(part)]) for part in self._space.parts
        )
        return Reading({}, 0, tuple(errors))

    def as_declared(self, answers: Sequence[Array], repair: Repair | None = None) -> Reading:
        return self._under(answers, repair or {}, 0, solve=False, fitted=False)

    def solve(self, answers: Sequence[Array], fitted: bool) -> Reading:
        """`fitted` admits scales, offsets and turns other than a change of units."""
        editor, order = self._editor, self._best_keys(answers)
        best = self._under(answers, order, len(order), True, fitted)
        if max(error.mean() for error in best.errors) < FLOOR:
            return best
        for change in () if self._gives_poses else neighbours.of_modes(editor, {}):
            other = self._under(answers, editor.merged(order, change), len(order) + 1, True, fitted)
            best = min(best, other, key=lambda reading: reading.cost)
        base = best
        for skip in range(1, min(MAX_SKIP, self._chunk - 1) + 1):
            later = editor.merged(base.repair, {("action", "skip"): skip})
            other = self._under(answers, later, base.edits + 1, False, False)
            best = min(best, other, key=lambda reading: reading.cost)
        return best

    def _best_keys(self, answers: Sequence[Array]) -> Repair:
        best = self.as_declared(answers)
        for _ in range(2 if self._key_widths else 0):
            orders = neighbours.of_order(self._editor, best.repair)
            others = (self._under(answers, order, 1, False, False) for order in orders)
            best = min([best, *others], key=lambda reading: reading.cost)
        return self._editor.merged({}, best.repair)

    def _under(
        self, answers: Sequence[Array], repair: Repair, edits: float, solve: bool, fitted: bool
    ) -> Reading:
        space = self._space
        try:
            action = self._editor.action_of(repair)
        except ValidationError:
            return Reading(repair, inf, self.constant.errors)
        rows, sizes = self._stacked(answers, action), widths(action, space)

        @cache
        def read(part: Part, start: int) -> Reading:
            given = rows[:, start : start + sizes[part.name]]
            options = [Reading({}, 0, (self._misfit(part, given, action),))]
            if solve and options[0].misfit > FLOOR:
                options += self._options(part, given, action, repair, fitted)
            return min(options, key=lambda reading: reading.cost)

        @cache
        def best_order(left: frozenset[Part]) -> tuple[float, tuple[Part, ...]]:
            start, orders = rows.shape[1] - sum(sizes[part.name] for part in left), []
            for part in (part for part in space.parts if part in left):
                cost, rest = best_order(left - {part})
                orders.append((read(part, start).cost + cost, (part, *rest)))
            return min(orders, key=lambda order: order[0], default=(0.0, ()))

        def whole(names: list[str], start: Reading) -> Reading:
            for part in space.parts:
                own = read(part, sum(sizes[name] for name in names[: names.index(part.name)]))
                start = start.joined(own.repair, own.edits, own.errors)
            return Reading(self._editor.merged({}, start.repair), start.edits, start.errors)

        best = whole(action.layout or list(sizes), Reading(repair, edits, ()))
        movable = solve and not self._key_widths and 1 < len(space.parts) <= MAX_PARTS
        if movable and (
            max(error.mean() for error in best.errors) > POOR or best.edits > edits + 1
        ):
            names = [part.name for part in best_order(frozenset(space.parts))[1]]
            layout = {("action", "layout"): names}
            other = whole(names, Reading({**repair, **layout}, edits + 1, ()))
            best = min(best, other, key=lambda reading: reading.cost)
        return best

    def _stacked(self, answers: Sequence[Array], action: Action) -> Array:
        picked = (
            answer[np.minimum(action.skip + np.arange(n), len(answer) - 1)]
            for answer, n in zip(answers, self._lengths, strict=True)
        )
        rows = np.concatenate(list(picked))
        if not self._key_widths:
            return rows
        owners = np.repeat(list(self._key_widths), list(self._key_widths.values()))
        return np.hstack([rows[:, owners == key] for key in action.keys or ()])

    def _motion(self, part: Part, values: Array, action: Action) -> Array:
        steps = conversions(part, action.of_arm(part.arm), self._editor.conventions)
        poses = self._gives_poses or (action.mode == "absolute" and self._space.absolute)
        return self._motions.of_part(part, apply(steps, values), poses)

    def _errors(self, part: Part, motion: Array) -> Array:
        wanted = self._wanted[:, self._space.columns(part)]
        if part.kind != "gripper":
            return columns.distance(motion, wanted, self._slack).mean(axis=1)
        # A gripper that is commanded halfway to an end gets there.
        gaps = np.abs((2 * motion).clip(-1, 1) - (2 * wanted).clip(-1, 1))
        return GRIPPER_WEIGHT * gaps.mean(axis=1)

    def _misfit(self, part: Part, given: Array, action: Action, edited: bool = False) -> Array:
        steps = [] if edited else edit_transforms(action.parts.get(part.name, Edit()))
        try:
            return self._errors(part, self._motion(part, apply(steps, given), action))
        except ValueError:  # these numbers are no rotation
            return np.full(len(given), 2.0)

    def _options(
        self, part: Part, given: Array, action: Action, repair: Repair, fitted: bool
    ) -> Iterator[Reading]:
        def with_fields(fields: Fields, edits: float) -> Reading:
            other = action.of_arm(part.arm).model_dump(exclude={"arms"}) | fields
            change = {(*neighbours.home_of(part), name): value for name, value in fields.items()}
            return Reading(change, edits, (self._misfit(part, given, Action(**other)),))

        own = action.of_arm(part.arm)
        poses = self._gives_poses or own.mode == "absolute" or part.is_target
        if part.kind == "gripper":
            yield from (with_fields(each, 1) for each in neighbours.of_gripper(action, part))
            closed = self._wanted[:, self._space.columns(part)] > 0
            if fitted and 0 < closed.mean() < 1 and part.name not in action.parts:
                ends = [rounded(np.median(given[side]), 3) for side in (~closed, closed)]
                if abs(ends[0] - ends[1]) > 1.5 * given.std():  # it follows the teacher's
                    gripper = {"open": ends[0], "close": ends[1]}
                    yield with_fields({"gripper": gripper}, columns.BOTH)
        elif part.kind == "rotation" and (poses or not own.angles):
            options = list(neighbours.of_action_rotation(self._editor, action, part))
            frames = [each for each in options if "frame" in each]
            options += [each | frame for frame in frames for each in options if each != frame]
            yield from (with_fields(each, len(each)) for each in options)
        elif not part.discrete:
            yield from self._linear(part, given, action, fitted, turns=fitted and not poses)

    def _linear(
        self, part: Part, given: Array, action: Action, fitted: bool, turns: bool
    ) -> Iterator[Reading]:
        small = 1e-3  # so that a change of format stays linear
        zero, near = (self._motion(part, np.full_like(given, v), action) for v in (0, small))
        wanted, where = self._wanted[:, self._space.columns(part)], ("action", "parts", part.name)
        problem = columns.Problem(given, wanted, zero, (near - zero) / small, self._slack)
        blank = {(*where, field): value for field, value in Edit()}
        for edit, count in (
            *columns.plain_edits(problem),
            *(columns.fitted_edits(problem) if fitted else ()),
        ):
            errors = self._misfit(part, edit(given), action, edited=True)
            yield Reading({**blank, **edit.written(where)}, max(count, 1), (errors,))
        if (
            turns
            and part.kind == "position"
            and part.size > 1
            and (turn := columns.turn_of(problem))
        ):
            errors = self._misfit(part, TurnAboutZ(turn)(given), action, edited=True)
            yield Reading({**blank, (*where, "turn"): turn}, columns.OFFSET, (errors,))
