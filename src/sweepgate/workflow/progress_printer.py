"""A thread that prints the news, since Snakemake is silent while a job runs."""

import threading
import time
from contextlib import suppress
from pathlib import Path

from sweepgate.base.errors import SweepgateError
from sweepgate.gates import verdicts
from sweepgate.report.news import RunOutput
from sweepgate.run.activity import duration, running_gates
from sweepgate.run.run import Run
from sweepgate.sweep.episodes import episode_of
from sweepgate.sweep.journal import journals
from sweepgate.sweep.plan import CheckpointPlan
from sweepgate.sweep.store import shard_folder
from sweepgate.workflow.job import RECEIPTS

POLL_SECONDS = 1.0
GATES_SHOWN = 3


class ProgressPrinter:
    def __init__(self, run: Run, news: RunOutput) -> None:
        self._run, self._news = run, news
        self._stopped, self._read = threading.Event(), set[Path]()
        self._thread = threading.Thread(target=self._tick, daemon=True)
        self._plans: list[CheckpointPlan] = []
        self._errors: set[str] = set()

    def start(self) -> None:
        self._thread.start()

    def follow(self, plans: list[CheckpointPlan]) -> None:
        self._began, self._plans = time.monotonic(), plans

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join()

    def _tick(self) -> None:
        aggregated = self._run.folder / RECEIPTS / "aggregate"  # other benchmarks may go on
        while not (self._stopped.wait(POLL_SECONDS) or aggregated.exists()):
            with suppress(OSError, SweepgateError):  # a file may go as it is read
                for path, findings in verdicts.announced(self._run, self._read).items():
                    self._read.add(path)
                    self._news.tell(findings)
                if self._news.is_due:
                    self._news.progress(self._lines())

    def _lines(self) -> list[str]:
        if gates := running_gates(self._run):
            more = len(gates) - GATES_SHOWN
            return gates[:GATES_SHOWN] + [f"{more} more jobs are running gates"] * (more > 0)
        total = sum(len(shard) for plan in self._plans for shard in plan.shards.values())
        done, lines = 0, []
        for plan in self._plans:
            count, errors = episodes_run(self._run, plan)
            done += count
            if errors and errors[0] not in self._errors:
                self._errors.add(errors[0])
                lines.append(f"An episode of {plan.checkpoint} ended in an error: {errors[0]}")
        if done == total:
            return [*lines, "Jobs are starting, or writing their results"]
        left = done and (time.monotonic() - self._began) * (total - done) / done
        return [
            *lines,
            f"Episodes: {done:,} of {total:,}" + f"; about {duration(left)} left" * bool(done),
        ]


def episodes_run(run: Run, plan: CheckpointPlan) -> tuple[int, list[str]]:
    """In the shards that have a file, and in the journals of the others, with their errors."""
    ended = {p.name.partition(".")[0] for p in shard_folder(run, plan.checkpoint).glob("*.parquet")}
    journaled = {
        episode_of(rows): rows[-1]["error"]
        for journal in journals(run, plan.checkpoint)
        if journal.shard in plan.shards and journal.shard not in ended
        for rows in journal.episodes()
    }
    count = len(journaled) + sum(len(plan.shards[shard]) for shard in ended & plan.shards.keys())
    return count, [error.partition("\n")[0] for error in journaled.values() if error]
