"""What a checkpoint's episodes have come to, as far as the next round depends on it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from sweepgate.contracts.native import Array
from sweepgate.sweep.order import Planned
from sweepgate.sweep.store import Collected


@dataclass(frozen=True)
class Outcomes:
    """By the place of each planned episode. A score is NaN without a result."""

    settled: Array  # it has a result, or an error of this run, which is not tried twice
    failed: Array  # it has an error of an earlier run
    solved: Array  # the share of its subtasks
    reward: Array
    judged: Array  # the benchmark has said whether it succeeded

    @classmethod
    def of(cls, collected: Collected, run: str) -> "Outcomes":
        found, rows = collected.episodes, collected.rollouts
        have = found.file >= 0
        now = [collected.origins.get(path, {}).get("run") == run for path in found.paths]
        failed = found.error & ~np.array([*now, False])[found.file]
        solved, reward = np.full((2, len(have)), np.nan, np.float32)
        judged = np.zeros(len(have), bool)
        if have.any():
            first = np.cumsum(found.length[have]) - found.length[have]
            won, lost = (pc.equal(rows["outcome"], o).to_numpy() for o in ("success", "failure"))
            solved[have] = (
                np.add.reduceat(won, first, dtype=int) / rows["subtasks"].to_numpy()[first]
            )
            reward[have] = np.add.reduceat(rows["return"].to_numpy(), first)
            judged[have] = (won | lost)[first]
            solved[found.error] = reward[found.error] = np.nan
        return cls(have & ~failed, failed, solved, reward, judged)


def start_scores(outcomes: Sequence[Outcomes], planned: Planned, played: Array) -> Array:
    """Checkpoints × starts, over the seeds. Each counts up to the number that it has `played`.

    A suite that tells no success is scored by its returns, put on the scale of 0 to 1.
    """
    size = int(played.max())
    places = np.flatnonzero(planned.first(size))
    start = planned.start[places]
    counts = start < played[:, None]
    solved, reward, judged = (
        np.array([getattr(each, field)[places] for each in outcomes])
        for field in ("solved", "reward", "judged")
    )
    scores, suites = (
        np.where(counts, solved, np.nan),
        np.array([s for s, _ in planned.starts])[start],
    )
    for suite in set(suites.tolist()):
        own = counts & (suites == suite) & ~np.isnan(reward)
        if own.any() and not judged[own].any():
            scores[own] = (reward[own] - reward[own].min()) / (np.ptp(reward[own]) or 1)
    sums = np.array([np.bincount(start, np.nan_to_num(row), size) for row in scores])
    known = np.array([np.bincount(start, ~np.isnan(row), size) for row in scores])
    return np.asarray(sums / np.where(known > 0, known, np.nan))
