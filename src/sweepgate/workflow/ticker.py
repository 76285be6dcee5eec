"""A line of progress now and then, since Snakemake is silent while a shard runs."""

import sys
import threading
import time
from datetime import timedelta

from sweepgate.run.run import Run
from sweepgate.sweep.episodes import episode_of
from sweepgate.sweep.journal import journals
from sweepgate.sweep.plan import CheckpointPlan

INTERVAL_SECONDS = 30


class Ticker:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._stopped = threading.Event()

    def start(self, plans: list[CheckpointPlan]) -> None:
        threading.Thread(target=self._tick, args=(plans,), daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _tick(self, plans: list[CheckpointPlan]) -> None:
        total = sum(len(shard) for plan in plans for shard in plan.shards.values())
        began, shown = time.monotonic(), 0
        while not self._stopped.wait(INTERVAL_SECONDS):
            if shown < (done := sum(episodes_run(self._run, plan) for plan in plans)) < total:
                left = timedelta(seconds=round((time.monotonic() - began) * (total - done) / done))
                print(f"Episodes: {done:,} of {total:,}; about {left} left", file=sys.stderr)
                shown = done


def episodes_run(run: Run, plan: CheckpointPlan) -> int:
    """In the shards that have a receipt, and in the journals of the others."""
    ended = {path.name for path in (run.folder / "receipts" / "shard" / plan.checkpoint).glob("*")}
    journaled = {
        episode_of(rows)
        for journal in journals(run, plan.checkpoint)
        if journal.shard in plan.shards and journal.shard not in ended
        for rows in journal.episodes()
    }
    return len(journaled) + sum(len(plan.shards[shard]) for shard in ended & plan.shards.keys())
