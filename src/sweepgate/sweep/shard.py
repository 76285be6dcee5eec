"""One job of the sweep. It may be killed at any moment, and may run beside a copy of itself."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from sweepgate.base.errors import SweepgateError, describe
from sweepgate.benchmarks import load_benchmark
from sweepgate.gates import verdicts
from sweepgate.policies.hosting import instance_limit
from sweepgate.rollout.fingerprint import node_name
from sweepgate.rollout.record import Rollout
from sweepgate.rollout.workers import Lost, Workers
from sweepgate.run.run import Run
from sweepgate.sweep import breaker, store
from sweepgate.sweep.episodes import Episode, Row, episode_of, errored, sequences_by_key, to_rows
from sweepgate.sweep.journal import Journal, journals
from sweepgate.sweep.plan import CheckpointPlan
from sweepgate.sweep.worker import CHECK_NODE, Job, open_worker

logger = logging.getLogger(__name__)

LOG_TAIL_BYTES = 1000


def run_shard(run: Run, checkpoint: str, shard: str, cores: int = 1) -> None:
    """Run what the shard still lacks, and write its file."""
    if not verdicts.is_cleared(run, checkpoint):
        raise SweepgateError(f"the gates have not cleared {checkpoint}")
    if (finding := breaker.tripped(run, checkpoint)) and finding.blocks:
        logger.warning("Not run: %s", finding.message)
        return
    attempt = {
        "run": run.id,
        "node": node_name(),
        "job": os.environ.get("SLURM_JOB_ID"),
        "gpus": os.environ.get("CUDA_VISIBLE_DEVICES"),
        "pid": os.getpid(),
        "started": time.time(),
    }
    journal = Journal.start(run, checkpoint, shard, attempt)
    try:
        _Shard(run, checkpoint, journal).complete(attempt, cores)
    except Exception as error:
        with suppress(OSError):
            journal.append({"failure": describe(error)})
        raise


class _Shard:
    def __init__(self, run: Run, checkpoint: str, journal: Journal) -> None:
        self.run, self.name, self.journal = run, checkpoint, journal
        self.episodes = CheckpointPlan.load(run, checkpoint).shards[journal.shard]
        self.path = store.shard_folder(run, checkpoint) / f"{journal.shard}.parquet"
        self.log = run.logs / f"shard-{checkpoint}-{journal.shard}.policy.log"
        self.benchmark = load_benchmark(run.campaign.benchmark)
        self.sequences = sequences_by_key(self.benchmark)
        self.done = self._recover()

    def complete(self, origin: dict[str, Any], cores: int) -> None:
        missing = [episode for episode in self.episodes if episode not in self.done]
        logger.info("%d of %d episodes to run on %s", len(missing), len(self.episodes), node_name())
        if missing:
            self.run.check_unchanged(self.name, self.benchmark)
            count = min(cores, instance_limit(self.run.campaign.checkpoints[self.name]) or cores)
            opener = partial(open_worker, self.run, self.name, self.benchmark, self.log)
            with closing(Workers(opener, count, self.run.campaign.sweep.watchdog)) as workers:
                origin = {**origin, **self._check_node(workers)}
                self._play(workers, missing)
        if len(self.done) < len(self.episodes):
            logger.info("Another copy of this shard has finished it or taken it over")
            return
        store.write_shard(self.path, (self.done[episode] for episode in self.episodes), origin)
        for journal in journals(self.run, self.name):
            if journal.shard == self.journal.shard and journal.run <= self.run.id:
                journal.path.unlink(missing_ok=True)

    def _recover(self) -> dict[Episode, list[Row]]:
        """Results of earlier attempts. Journals first: a copy deletes its own only once it is filed."""
        found = [
            rows
            for journal in journals(self.run, self.name)
            if journal.shard == self.journal.shard or journal.run < self.run.id
            for rows in journal.episodes()
        ]
        for path, shard in store.read_shards(filter(Path.exists, [self.path]), actions=True):
            found += [
                shard.take(list(stored.rows)).to_pylist()
                for _, stored in store.episodes_in(path, shard)
            ]
        wanted = set(self.episodes)
        return {episode_of(r): r for r in found if episode_of(r) in wanted and not errored(r)}

    def _check_node(self, workers: Workers[Job, Any]) -> dict[str, Any]:
        [(_, node)] = workers.run([CHECK_NODE])
        if isinstance(node, Lost):
            raise SweepgateError(f"the node {node_name()} cannot run the simulator: {node.cause}")
        refusals = node.get("difference", {}).get("refusals")
        if refusals and not verdicts.waiver(self.run.campaign, "fingerprint", self.name):
            raise SweepgateError(
                f"the node {node_name()} is refused, since it does not simulate or render as the "
                f"gates' node did: {'; '.join(refusals)}. Mend it or exclude it"
            )
        return dict(node)

    def _play(self, workers: Workers[Job, Any], missing: list[Episode]) -> None:
        # By task, since a change of task may rebuild the scene.
        missing = sorted(
            missing, key=lambda e: self.sequences[e.suite, e.sequence].subtasks[0].task
        )
        killed: list[Episode] = []
        for episodes, last_try in (missing, False), (killed, True):
            for episode, rows in workers.run(self._until_taken_over(episodes)):
                assert isinstance(episode, Episode)
                if isinstance(rows, Lost) and rows.killed and not last_try:
                    killed.append(episode)  # the episode is seldom the cause of a kill
                    continue
                self.done[episode] = self._lost(episode, rows) if isinstance(rows, Lost) else rows
                self.journal.append(self.done[episode])
                last = self.done[episode][-1]
                logger.info("%s: %s", episode, last["error"] or last["outcome"])

    def _until_taken_over(self, episodes: list[Episode]) -> Iterator[Episode]:
        """After a killed head process, its jobs live on. They give way to the next run's."""
        for episode in episodes:
            mine = (j for j in journals(self.run, self.name) if j.shard == self.journal.shard)
            if not self.journal.path.exists() or any(j.run > self.run.id for j in mine):
                return
            yield episode

    def _lost(self, episode: Episode, lost: Lost) -> list[Row]:
        cause = lost.cause
        if self.log.exists():
            tail = self.log.read_bytes()[-LOG_TAIL_BYTES:].decode(errors="replace")
            cause += f"; the policy's log, {self.log}, ends: {tail}"
        sequence = self.sequences[episode.suite, episode.sequence]
        rollout = Rollout(sequence.subtasks[0], "error", error=cause)
        return to_rows(self.name, episode, sequence, [rollout])
