"""What each checkpoint has to play next. It follows from the results alone, in a fixed order of the
starts, so neither the sharding nor an interruption changes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from sweepgate.contracts.native import Array
from sweepgate.gates import BREAKER, verdicts
from sweepgate.gates.finding import Finding, fault
from sweepgate.run.run import Run
from sweepgate.run.series import Series
from sweepgate.sweep.order import Planned
from sweepgate.sweep.outcomes import Outcomes, start_scores
from sweepgate.sweep.selection import looks, survivors

FALSE_ALARM = 1e-4  # the chance of so many zeros at the lowest rate that the gates allow
TRIAL_SHARE = 0.25  # of the starts: a longer first round would cost a wait, and save little


@dataclass(frozen=True)
class Selection:
    """How far a series has come towards its best checkpoint."""

    starts: dict[str, int]  # the first ones, which each is to have played
    whole: list[str] = field(default_factory=list)  # are to play every episode
    used: int = 0  # the first starts, on which checkpoints were stopped
    finalists: list[str] = field(default_factory=list)  # at the last look that was taken
    leader: str | None = None  # once the looks are over


def select(
    run: Run, series: Series, planned: Planned, outcomes: Mapping[str, Outcomes]
) -> Selection:
    """`outcomes` are of the checkpoints that no gate blocks."""
    names, total = [name for name in series.checkpoints if name in outcomes], len(planned.starts)
    open_ended = run.watching and series.pattern is not None
    if run.campaign.sweep.goal == "all" or not looks(total) or len(names) < 2 - open_ended:
        return Selection({}, names)
    have = np.array([planned.prefix(outcomes[name].settled) for name in names])
    able = np.array([name not in run.gone for name in names]) | (have == total)
    alive, played = np.flatnonzero(able).tolist(), np.zeros(len(names), int)
    finalists = []
    for size in looks(total):
        played[alive] = size
        played[~able & (have >= size)] = size  # their weights are gone, and their scores still tell
        if (have < played).any():
            return Selection(_by_name(names, played))
        scores = start_scores([outcomes[name] for name in names], planned, played)
        sound = able & (2 * (~np.isnan(scores)).sum(axis=1) > played)
        if not sound.any():
            return Selection(_by_name(names, played), used=size)
        finalists, alive = alive, survivors(scores, played, sound, series.ordered, total)
        if len(alive) == 1:
            break
    leader = names[alive[0]]
    return Selection(
        _by_name(names, played),
        [] if open_ended else [leader],
        int(played.max()),
        [*dict.fromkeys(names[row] for row in (*finalists, *alive))],
        leader,
    )


def _by_name(names: list[str], played: Array) -> dict[str, int]:
    return dict(zip(names, played.tolist(), strict=True))


def telling_starts(planned: Planned, floors: Mapping[str, float]) -> int | None:
    """How many of the first starts hold a success, if the gates' lowest plausible rates hold."""
    chances = np.cumprod(
        [1 - floors.get(suite, 0) for suite, _ in planned.starts] if floors else []
    )
    return next((int(place) + 1 for place in np.flatnonzero(chances < FALSE_ALARM)), None)


def trial_round(run: Run, name: str, planned: Planned) -> int:
    """The starts that it plays before any other episode, to see that the sweep succeeds at all."""
    starts = telling_starts(planned, verdicts.clearance(run, name).floors) or 0
    worth_it = run.campaign.sweep.goal == "all" and starts <= TRIAL_SHARE * len(planned.starts)
    return starts * worth_it


def judge_zeros(run: Run, name: str, planned: Planned, outcomes: Outcomes) -> Finding | None:
    starts = telling_starts(planned, verdicts.clearance(run, name).floors)
    if starts is None or not (outcomes.solved[planned.first(starts)] == 0).all():
        return None
    finding = fault(
        "The sweep's first episodes all failed, unlike those of the gates.",
        f"the sweep failed on all of its first {starts} starts, which has a chance below "
        f"{FALSE_ALARM:g} after what the gates saw, so it gets no more episodes",
        "look for what differs on the sweep's nodes, then play them again with `sweepgate redo`",
        gate=BREAKER,
        checkpoint=name,
    )
    return verdicts.with_waiver(run.campaign, finding)
