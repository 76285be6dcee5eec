"""Searching for the inputs under which a policy's outputs, read at their best, fit a teacher's."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy

from sweepgate.contracts import neighbours
from sweepgate.contracts.edit import Repair, key_of
from sweepgate.contracts.linear import Linear
from sweepgate.contracts.native import Array
from sweepgate.contracts.wording import edits_of
from sweepgate.gates._contract import statistics
from sweepgate.gates._contract.moments import Moments
from sweepgate.gates._contract.outputs import EDIT_COST, OutputSolver, Reading
from sweepgate.gates._training.shipped import Statistics

BEAM = 2  # repairs that get a further edit: of two faults, mending one may gain little
LEAST_GAIN = 0.1  # in cost, over the declared contract, after paying for the edits
RESEMBLES = 0.7  # of the misfit of a policy that looks at nothing
SHIFTED = 0.35  # the same, for a repair with an offset, which can stand in for many a fault
CLOSE, EXACT = 0.2, 0.05  # of that too: no numbers need fitting, and nothing is left to find
PROGRESS = 0.9  # of the misfit, that a further edit has to get under for the search to go on
ALIKE = 0.2  # in cost, between two repairs that the teacher's episodes do not tell apart
PROPOSALS = 3
STEPS = 10  # of the least squares that settle an offset or a scale
STRIDE = 0.15  # of a column's spread, over which a slope is measured: a policy has steps and kinks
JUMPS = (4, 2, 1)  # times a column's spread: the steps of the coarse search for an offset
SOFT = 8.0  # strides, beyond which a larger action counts for little more
RIDGE = 0.05  # keeps a number that nothing depends on where it was
LEAST_SPREAD = 0.02
ORIGINS = (1, 2, 3, 6, 7)  # the sizes of the parts that may have one: positions, and joints


Residual = Callable[[Repair], Array]


@dataclass(frozen=True)
class Proposal:
    repair: Repair
    tasks: tuple[str, ...]  # on which it fits clearly better
    misfit: float
    gain: float  # in cost
    resembles: bool  # the policy then acts like the teacher


class InputSearch:
    def __init__(self, moments: Moments, shipped: Sequence[Statistics]) -> None:
        self._moments, self._editor, self._shipped = moments, moments.editor, shipped
        self.solver = OutputSolver(moments)
        self.declared = self.solver.as_declared(moments.declared)
        self.fits: dict[str, Reading | None] = {}  # by their inputs
        self._shifted: set[str] = set()

    @property
    def keys(self) -> list[str]:
        return self._moments.keys_read

    def resembles(self, reading: Reading) -> bool:
        return reading.misfit < RESEMBLES * self.solver.constant.misfit

    def of(self, repair: Repair) -> Reading | None:
        """The fit of just this repair, with nothing solved for."""
        outputs = self._moments.ask(repair)
        return self.solver.as_declared(self._moments.rows(outputs), repair) if outputs else None

    def fit(self, inputs: Repair, fitted: bool = True) -> Reading | None:
        if (outputs := self._moments.ask(inputs)) is None:
            return None
        own = edits_of(self._editor, inputs)
        # Fitted numbers on both sides could make up for anything, unless they are a normalisation.
        fitted &= not any(edit.shifts for edit in own)
        edits = sum(1 + edit.tuned for edit in own)
        return self.solver.solve(self._moments.rows(outputs), fitted).joined(inputs, edits)

    def run(self, depth: int) -> list[Proposal]:
        """With `depth` 0, only the usual conventions of frames and rotations are tried."""
        self._visit({}, None)
        beam: list[Repair] = [{}]
        for level in range(max(depth, 1)):
            best = self.ranked()[0]
            if best.misfit < EXACT * self.solver.constant.misfit and (level or not depth):
                break
            if level == 2:  # before the last level takes what is left of the budget
                self._shift_from_the_best()
            new = self._expand(beam, wide=depth > 0)
            beam = [_inputs(fit) for fit in new]
            if depth > 1 and not level and not self._close():
                self._normalise()
            if (not new or new[0].misfit > PROGRESS * best.misfit) and (level or self._close()):
                break
        if depth > 1:
            self._shift_from_the_best()
        return self._proposals()

    def _expand(self, beam: Sequence[Repair], wide: bool) -> list[Reading]:
        """The best few with one edit more."""
        before = set(self.fits)
        for inputs in beam:
            for change in self._changes(inputs, wide):
                self._visit(self._editor.merged(inputs, change), inputs)
        new = [fit for key, fit in self.fits.items() if fit and key not in before]
        return sorted(new, key=lambda fit: fit.cost)[:BEAM]

    def _shift_from_the_best(self) -> None:
        plain = next(_inputs(fit) for fit in self.ranked() if not self._tuned(_inputs(fit)))
        for inputs in [{}, plain] if plain else [plain]:
            if not self._close(untuned=True) and key_of(inputs) not in self._shifted:
                self._shifted.add(key_of(inputs))
                self._shift(inputs)

    def ranked(self) -> list[Reading]:
        return sorted(filter(None, self.fits.values()), key=lambda fit: fit.cost)

    def _tuned(self, repair: Repair) -> bool:
        return any(edit.tuned for edit in edits_of(self._editor, repair))

    def _close(self, untuned: bool = False) -> bool:
        """An offset of the outputs may stand for one of the inputs, so `untuned` admits none."""
        best = self.ranked()[0]
        shifted = untuned and any(path[::3] == ("action", "offset") for path in best.repair)
        return best.misfit < CLOSE * self.solver.constant.misfit and not shifted

    def _changes(self, inputs: Repair, wide: bool) -> Iterator[Repair]:
        yield from neighbours.of_images(self._editor, inputs)
        yield from neighbours.of_rotations(self._editor, inputs)
        if wide:
            yield from neighbours.of_state_columns(self._editor, inputs, self.keys)
            for change in neighbours.of_both_sides(self._editor, inputs, self.keys):
                yield {path: value for path, value in change.items() if path[0] != "action"}

    def _visit(self, inputs: Repair, parent: Repair | None) -> None:
        moments = self._moments
        if (key := key_of(inputs)) in self.fits:
            return
        outputs, before = moments.ask(inputs), None if parent is None else moments.ask(parent)
        inert = outputs and before and not moments.differ(*map(moments.rows, (outputs, before)))
        self.fits[key] = None if inert else self.fit(inputs)

    def _normalise(self) -> None:
        for inputs in statistics.of_state(self._moments, self._shipped).values():
            self._visit(inputs, {})
        if self._close():
            return
        estimated = statistics.of_state(self._moments, statistics.estimates(self._moments)).values()
        for inputs in estimated:
            self._visit(inputs, {})
        fits = [fit for inputs in estimated if (fit := self.fits[key_of(inputs)])]
        best, start = min(fits, key=lambda fit: fit.misfit, default=None), self.fits[key_of({})]
        if best and start and best.misfit < start.misfit:
            inputs = _inputs(best)
            keys = sorted({path[1] for path in inputs})
            blocks = [(key, range(len(self._edit(key, inputs).columns))) for key in keys]
            self._visit(self._settled(inputs, blocks, self._unexplained, scaled=True), {})

    def _edit(self, key: str, inputs: Repair) -> Linear:
        return neighbours.state_blocks(self._editor, key, inputs)[0]

    def _shift(self, inputs: Repair) -> None:
        """Another origin for one part of the state."""
        plain = self.fit(inputs, fitted=False)
        assert plain is not None
        outputs = {path: value for path, value in plain.repair.items() if path[0] == "action"}
        left = partial(self._distances, outputs if self.resembles(plain) or inputs else {})
        blocks = [
            (key, block)
            for key in self.keys
            for block in neighbours.state_blocks(self._editor, key, inputs)[1]
            if len(block) in ORIGINS
        ]
        for coarse in False, True:
            for key, block in blocks:
                if not self._close(untuned=True):
                    start = self._coarsely(inputs, key, block, left) if coarse else inputs
                    self._visit(self._settled(start, [(key, block)], left, scaled=False), inputs)

    def _coarsely(self, inputs: Repair, key: str, block: range, left: Residual) -> Repair:
        """Column by column, since a saturated policy has no slope to follow."""
        edit, values = self._edit(key, inputs), self._moments.values(key, inputs)[:, block]
        spread = max(float(values.std(axis=0).max()), LEAST_SPREAD)

        def repair_of(edit: Linear) -> Repair:
            return self._editor.merged(inputs, edit.written(("state", key)))

        def misfit(edit: Linear) -> float:
            return float(np.abs(left(repair_of(edit))).sum())

        edit = min(edit, edit.then(block, 1, -values.mean(axis=0)), key=misfit)
        for jump in JUMPS:
            for column in block:
                others = (edit.then([column], 1, sign * jump * spread) for sign in (1, -1))
                edit = min(edit, *others, key=misfit)
        return repair_of(edit)

    def _distances(self, outputs: Repair, inputs: Repair) -> Array:
        """Of the policy's motion from the teacher's, under this reading of the outputs."""
        moments = self._moments
        wanted = moments.motion([moment.taken for moment in moments.all]).clip(-1, 1)
        if (chunks := moments.executed({**inputs, **outputs})) is None:
            return np.full(wanted.size, 2.0)
        return (np.tanh(moments.motion(chunks) / SOFT) - np.tanh(wanted / SOFT)).ravel() * SOFT

    def _unexplained(self, inputs: Repair) -> Array:
        """What of the teacher's motion is no linear function of the policy's outputs."""
        moments = self._moments
        wanted = moments.motion([moment.taken for moment in moments.all]).clip(-1, 1)
        wanted -= wanted.mean(axis=0)
        if (chunks := moments.executed(inputs)) is None:
            return wanted.ravel()
        given = moments.motion(chunks)
        given -= given.mean(axis=0)
        # Each of the teacher's columns from the one column that tells most of it.
        slopes = given.T @ wanted / np.maximum((given**2).sum(axis=0), 1e-12)[:, None]
        left = wanted[:, None, :] - given[:, :, None] * slopes
        best = (left**2).sum(axis=0).argmin(axis=0)
        return left[:, best, np.arange(wanted.shape[1])].ravel()

    def _settled(
        self, inputs: Repair, blocks: list[tuple[str, range]], residual: Residual, scaled: bool
    ) -> Repair:
        """With the offsets of these columns, and perhaps their scales, fitted."""
        edits = {key: self._edit(key, inputs) for key, _ in blocks}
        values = [self._moments.values(key, inputs)[:, block] for key, block in blocks]
        spreads = [max(float(own.std(axis=0).max()), LEAST_SPREAD) for own in values]
        ends = np.cumsum([len(block) for _, block in blocks])

        def repair_at(point: Array) -> Repair:
            shifts, logs = point[: ends[-1]], point[ends[-1] :] if scaled else np.zeros(ends[-1])
            repair = inputs
            for (key, block), spread, end in zip(blocks, spreads, ends, strict=True):
                own = slice(end - len(block), end)
                edit = edits[key].then(block, np.exp(logs[own] / 2), spread * shifts[own])
                repair = self._editor.merged(repair, edit.written(("state", key)))
            return repair

        def left(point: Array) -> Array:
            return np.append(residual(repair_at(point)), RIDGE * point)

        def slopes(point: Array) -> Array:
            here = left(point)
            return np.transpose([left(point + step) - here for step in STRIDE * unit]) / STRIDE

        unit = np.eye(ends[-1] * (1 + scaled))
        found = scipy.optimize.least_squares(
            left,
            np.zeros(len(unit)),
            slopes,
            loss="soft_l1",
            f_scale=0.1,
            max_nfev=STEPS,
            ftol=1e-2,
        )
        return repair_at(found.x)

    def readings(self, count: int) -> list[Reading]:
        """Of so many inputs, the likeliest first; one without fitted numbers before its like."""
        readings: dict[str, Reading] = {}
        for fit in self.ranked()[:count]:
            plain = self.fit(_inputs(fit), fitted=False)
            assert plain is not None
            nearly = plain.cost < fit.cost + EDIT_COST
            for reading in (plain, fit) if nearly else (fit, plain):
                readings.setdefault(key_of(reading.repair), reading)
        return list(readings.values())

    def _proposals(self) -> list[Proposal]:
        proposals = []
        for reading in self.readings(PROPOSALS):
            gain, resembles = self.declared.cost - reading.cost, self.resembles(reading)
            tuned = self._tuned(reading.repair)
            shifts = sum(edit.shifts for edit in edits_of(self._editor, reading.repair))
            bar = SHIFTED if shifts else RESEMBLES if tuned else np.inf
            if (
                reading.repair
                and gain > LEAST_GAIN
                and reading.misfit < bar * self.solver.constant.misfit
            ):
                if self._moments.switches_off(reading.repair):
                    continue
                tasks = self._tasks_helped(reading)
                proposals.append(Proposal(reading.repair, tasks, reading.misfit, gain, resembles))
        return proposals[:PROPOSALS]

    def alike(self, repair: Repair) -> list[Repair]:
        """Those of other keys that fit as well, with as few edits."""
        if (own := self.fits.get(key_of(_inputs(Reading(repair, 0, ()))))) is None:
            return []
        others = [fit for fit in self.ranked() if fit is not own and fit.cost < own.cost + ALIKE]
        places = {path[:2] for path in repair}
        return [f.repair for f in others[:BEAM] if not {path[:2] for path in f.repair} <= places]

    def _tasks_helped(self, reading: Reading) -> tuple[str, ...]:
        tasks = self.solver.tasks
        before, after = (np.mean(each.errors, axis=0) for each in (self.declared, reading))
        gains = {str(t): (before - after)[tasks == t].mean() for t in dict.fromkeys(tasks)}
        return tuple(task for task, gain in gains.items() if gain >= max(gains.values()) / 2)


def _inputs(reading: Reading) -> Repair:
    return {path: value for path, value in reading.repair.items() if path[0] != "action"}
