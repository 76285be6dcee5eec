"""One search, with one budget, for a repair of the contract under which the policy does better."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from math import inf

from sweepgate.benchmarks import base
from sweepgate.contracts.edit import Repair
from sweepgate.contracts.wording import edits_of
from sweepgate.gates._contract import series
from sweepgate.gates._contract.climbing import SLACK, climb
from sweepgate.gates._contract.inputs import InputSearch, Proposal
from sweepgate.gates._contract.moments import Moments
from sweepgate.gates._contract.outputs import EDIT_COST
from sweepgate.gates._contract.screening import Prior, Screening
from sweepgate.gates._training.shipped import shipped_statistics
from sweepgate.gates.context import Context
from sweepgate.gates.sign_test import PairedSignTest
from sweepgate.gates.trials import Trials, task_of
from sweepgate.rollout.history import ReplayedEpisode

BUDGET = 80  # rollouts, with the replays and the declared contract's own
HEALTHY_BUDGET = 15  # while the declared contract has lost no start
FOR_PAIRS, FOR_PRUNING = 18, 6  # of the budget
EPISODES, MOST_EPISODES = 4, 7  # of the teacher's that are replayed; more where tasks are many
OWN_EPISODES = 2  # without a teacher
LONG_CHUNK = 10  # steps, from which the best fit is also tried with a tenth of them executed
SCREENED_STARTS = 3
ROUGH_FITS = 8  # readings of the inputs that are played, without a teacher
MANY_LOSSES = 3  # from which several edits of the inputs are composed
ALONE = 0.4  # of the misfit of a policy that looks at nothing
STRONG_GAIN = 1.0  # in cost: a part's misfit falls to a third, and no policy's style does that


@dataclass
class Found:
    """What the search has come to."""

    repair: Repair = field(default_factory=dict)
    proposal: Proposal | None = None  # the fit that led to it
    alike: list[Repair] = field(default_factory=list)  # others that fit as well
    tasks: tuple[str, ...] = ()
    test: PairedSignTest = field(default_factory=lambda: PairedSignTest(1))
    by_stages: bool = False  # a pair that both sides lose was won by the one that came further
    taught: bool = True  # fits are to a teacher, and not to episodes that follow the reward
    fitted: int = 0  # contracts that were fitted
    played: list[Repair] = field(default_factory=list)
    unplayed: int = 0
    keys: list[str] = field(default_factory=list)  # of the state, to which it responds
    ignored: list[str] = field(default_factory=list)
    settled_by: str | None = None  # a later checkpoint, which spared this one the rollouts

    @property
    def is_strong(self) -> bool:
        """The fit alone is evidence."""
        fit = self.proposal
        return bool(self.taught and fit and fit.resembles and fit.gain > STRONG_GAIN)


class Search:
    def __init__(self, context: Context, trials: Trials, falls_short: bool) -> None:
        """`falls_short`: the score is far below what is claimed for the checkpoint."""
        self._context, self._trials, self._falls_short = context, trials, falls_short
        self._shipped = shipped_statistics(context.checkpoint)
        self.found = Found(taught=bool(context.episodes))

    @cached_property
    def moments(self) -> Moments:
        episodes = self._guides or self._own(self._trials.lost[:OWN_EPISODES])
        return Moments(self._context, episodes, 1.0 if self.found.taught else SLACK)

    @cached_property
    def fits(self) -> InputSearch | None:
        return InputSearch(self.moments, self._shipped) if self._guides else None

    @cached_property
    def _guides(self) -> list[ReplayedEpisode]:
        """The episodes that the policy's actions are held against."""
        return self._taught() if self.found.taught else self._climbed()

    def _climbed(self) -> list[ReplayedEpisode]:
        trials = self._trials
        lost = trials.lost_of(trials.failing)
        if not any(trials.declared(start).reward for start in lost):
            return []
        if self._settled_by or series.known_repairs(self._context):  # the series has paid already
            return []
        return climb(self._context.runner, self._own(lost))

    @cached_property
    def _settled_by(self) -> str | None:
        return None if self._falls_short else series.settled_by(self._context)

    def _taught(self) -> list[ReplayedEpisode]:
        """Of the tasks that were lost, then of those that were not played, then of the rest."""
        context, tally = self._context, self._trials.tally
        lost, played = ({task_of(start) for start in own} for own in (self._trials.lost, tally))
        tasks = sorted(context.by_task, key=lambda task: (task not in lost, task in played))
        turns = zip_longest(*(context.by_task[task] for task in tasks))
        chosen = [context.episodes[n] for turn in turns for n in turn if n is not None]
        return [
            ReplayedEpisode(each.start, each.subtask, (context.benchmark.chunk(each.actions),))
            for each in chosen[: min(max(len(tasks), EPISODES), MOST_EPISODES)]
        ]

    def _own(self, lost: Sequence[base.Sequence]) -> list[ReplayedEpisode]:
        return [ReplayedEpisode(s, s.subtasks[0], self._trials.declared(s).chunks) for s in lost]

    def run(self) -> Found:
        found, trials = self.found, self._trials
        proposals = self._fit()
        tasks = proposals[0].tasks if proposals else tuple(trials.failing)
        if proposals and not trials.lost_of(tasks):
            trials.play_more(tasks, HEALTHY_BUDGET)
        sunk = bool(trials.failing) or self._falls_short
        known = series.known_repairs(self._context) if sunk else []
        if not (lost := trials.lost_of(tasks) or (trials.lost if sunk else [])):
            return found
        repairs = [*known, *(each.repair for each in proposals)]
        chunk = min(map(len, self.moments.declared)) if proposals and sunk else 0
        if chunk >= LONG_CHUNK:  # the fit sees only its first steps
            repairs.append({**proposals[0].repair, ("action", "execute"): chunk // LONG_CHUNK})
        repair = self._best(repairs, lost)
        found.proposal = next((each for each in proposals if each.repair == repair), None)
        if repair is None and sunk:
            repair = self._screen(proposals, trials.lost_of(trials.failing) or lost)
        if repair is not None:
            found.repair = self._pruned(repair, lost) if self._keeps_wins(repair) else {}
        elif found.proposal and found.is_strong and self._stands_alone(found.proposal):
            found.repair, found.by_stages = found.proposal.repair, True
        if found.repair:
            found.tasks = tuple(dict.fromkeys(map(task_of, lost))) if not proposals else tasks
            found.alike = self.fits.alike(found.repair) if self.fits and found.proposal else []
            self._confirm()
        return found

    def _fit(self) -> list[Proposal]:
        if self.fits is None:
            return []
        losses = len(self._trials.lost)
        proposals = self.fits.run(3 if losses >= MANY_LOSSES else min(losses, 1))
        self.found.fitted = len(self.fits.fits)
        if not self.found.taught:  # too rough for that; it only orders what is played
            return []
        if not (self._trials.failing or self._falls_short):  # a fair score needs more of a reason
            return [each for each in proposals if each.resembles and each.gain > EDIT_COST]
        return proposals

    def _keeps_wins(self, repair: Repair) -> bool:
        """A true convention does not trade the starts that were won for those that were lost."""
        won = [start for start in self._trials.tally if start not in self._trials.lost][:2]
        editor, trials = self.moments.editor, self._trials
        return not won or any(trials.won(trials.play(start, editor, repair)) for start in won)

    def _stands_alone(self, proposal: Proposal) -> bool:
        """Without a success to show for it. Fitted numbers can make up for any other fault, so
        of those only the normalisation of both sides counts, which is one convention."""
        assert self.fits
        tuned = any(edit.tuned for edit in edits_of(self.moments.editor, proposal.repair))
        close = proposal.misfit < ALONE * self.fits.solver.constant.misfit
        return (close and not tuned) or _normalised(self.moments, proposal.repair)

    def _wins(self, repair: Repair, starts: Sequence[base.Sequence]) -> int:
        """Up to the second loss."""
        won = []
        for start in starts:
            won.append(self._trials.won(self._trials.play(start, self.moments.editor, repair)))
            if won.count(False) == 2:
                break
        return sum(won)

    def _best(self, repairs: Sequence[Repair], lost: Sequence[base.Sequence]) -> Repair | None:
        """The one that wins most of a few lost starts, if that is half of them."""
        starts, best, most = lost[:SCREENED_STARTS], None, 0
        for repair in repairs:
            if self.moments.editor.resolve(repair) is None:
                continue
            self.found.played.append(repair)
            if (wins := self._wins(repair, starts)) > most:
                best, most = repair, wins
            if most == len(starts):
                break
        return best if 2 * most >= len(starts) else None

    def _screen(
        self, proposals: Sequence[Proposal], lost: Sequence[base.Sequence]
    ) -> Repair | None:
        found = self.found
        found.proposal = next((each for each in proposals if each.resembles), None)
        if self._settled_by:
            found.settled_by = self._settled_by
            return None
        start = found.proposal.repair if found.is_strong and found.proposal else {}
        if start and _normalised(self.moments, start):
            return None  # what is left is in the estimates, which no edit mends
        screening = Screening(self._trials, self.moments, self._shipped, self._prior(start))
        budget = BUDGET - FOR_PAIRS - FOR_PRUNING - self._trials.spent
        repair = screening.run(start, lost, budget)
        if repair is None and self.fits and not found.taught:  # one edit needs no pruning
            repair = screening.usual(lost, BUDGET - FOR_PAIRS - 1 - self._trials.spent)
        found.played += screening.played.values()
        found.unplayed, found.keys = screening.unplayed, self.moments.keys_read
        found.ignored = [key for key in self.moments.keys if key not in found.keys]
        if repair is not None and not start:
            found.proposal = None
        return repair

    def _prior(self, start: Repair) -> Prior:
        if (fits := self.fits) is None or (present := fits.of(start)) is None:
            return Prior()

        def cost(repair: Repair) -> float:
            return other.cost if (other := fits.of(repair)) else inf

        if not self.found.taught:
            fitted = [fit.repair for fit in fits.readings(ROUGH_FITS)]
            return Prior(
                lambda repair: (
                    cost(repair) + EDIT_COST * len(edits_of(self.moments.editor, repair))
                ),
                fitted,
            )
        # A policy that acts like the teacher is not mended by acting clearly less so.
        bar = present.cost + EDIT_COST if fits.resembles(present) else inf
        return Prior(lambda repair: inf if bar < inf and cost(repair) > bar else 0.0)

    def _pruned(self, repair: Repair, lost: Sequence[base.Sequence]) -> Repair:
        """Without the edits for which neither the fit nor the rollouts speak."""
        editor, trials = self.moments.editor, self._trials
        fits = self.fits if self.found.taught else None
        starts = [s for s in lost[:SCREENED_STARTS] if trials.won(trials.play(s, editor, repair))]
        for edit in sorted(edits_of(editor, repair), key=lambda edit: not edit.tuned):
            rest = {path: value for path, value in repair.items() if path not in edit.paths}
            if not rest or editor.resolve(rest) is None:
                continue
            whole, without = (fits.of(repair), fits.of(rest)) if fits else (None, None)
            if whole and without and not edit.slight and without.cost > whole.cost + STRONG_GAIN:
                continue
            if trials.spent + len(starts) <= BUDGET - FOR_PAIRS + 2 and all(
                trials.won(trials.play(start, editor, rest)) for start in starts
            ):
                repair = rest
        return repair

    def _confirm(self) -> None:
        found, trials, editor = self.found, self._trials, self.moments.editor

        starts = trials.fresh(found.tasks)[: (BUDGET - trials.spent) // 2]
        found.test = trials.pairs(
            starts, lambda start: trials.play(start, editor, found.repair), found.by_stages
        )


def _normalised(moments: Moments, repair: Repair) -> bool:
    """On both sides."""
    return sum(edit.normalises for edit in edits_of(moments.editor, repair)) == 2
