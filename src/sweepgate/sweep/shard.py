"""One job of the sweep. It may be killed at any moment, and may run beside a copy of itself."""

import logging
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from sweepgate.base.errors import Changed, Killed, SweepgateError, describe
from sweepgate.base.files import locked
from sweepgate.benchmarks.base import Sequence
from sweepgate.benchmarks.renderers import in_software
from sweepgate.gates import verdicts
from sweepgate.gates.running import raise_if_killed, run_checkpoint_gates
from sweepgate.rollout.fingerprint import node_name
from sweepgate.rollout.record import Rollout
from sweepgate.rollout.workers import Lost, Workers
from sweepgate.run.run import Run
from sweepgate.sweep import breaker, store
from sweepgate.sweep.attempts import Attempts
from sweepgate.sweep.episodes import Episode, Row, Sequences, episode_of, errored, to_rows
from sweepgate.sweep.jobs import NodeFailed, NodeRefused, OtherMachine
from sweepgate.sweep.journal import Journal, journals
from sweepgate.sweep.plan import CheckpointPlan
from sweepgate.sweep.worker import CHECK_NODE, Job, open_workers

logger = logging.getLogger(__name__)

LOG_TAIL_BYTES = 1000


def run_shard(
    run: Run, checkpoint: str, shard: str, cores: int = 1, last_try: bool = True
) -> list[str]:
    """Run what the shard still lacks, write its file, and return the errors that are kills.

    Unless this is the last try, a second killed process ends it, to be tried with more memory.
    """
    try:
        return _run_shard(run, checkpoint, shard, cores, last_try)
    except OtherMachine as other:
        logger.warning("The gates run again here: %s", other)
    with locked(_decision(run, checkpoint).with_suffix(".lock")):
        if not _decision(run, checkpoint).exists():
            raise_if_killed(run_checkpoint_gates(run, checkpoint, cores, reuse=False))
            _decision(run, checkpoint).touch()
    return _run_shard(run, checkpoint, shard, cores, last_try)


def _decision(run: Run, checkpoint: str) -> Path:
    """It exists once a job of this run has confirmed the checkpoint's verdict, or replaced it."""
    return run.folder / f"machine-{checkpoint}.decided"


def _run_shard(run: Run, checkpoint: str, shard: str, cores: int, last_try: bool) -> list[str]:
    if not verdicts.is_cleared(run, checkpoint):
        if _decision(run, checkpoint).exists():
            return []  # the gates block on these machines
        raise SweepgateError(f"the gates have not cleared {checkpoint}")
    if (finding := breaker.tripped(run, checkpoint)) and finding.blocks:
        logger.warning("Not run: %s", finding.message)
        return []
    if cause := run.why_stopped(checkpoint):
        logger.warning("Not run: %s", cause)
        return []
    attempt = {
        "run": run.id,
        "node": node_name(),
        "job": os.environ.get("SLURM_JOB_ID"),
        "gpus": os.environ.get("CUDA_VISIBLE_DEVICES"),
        "pid": os.getpid(),
        "label": store.label_of(verdicts.clearance(run, checkpoint)),
        "started": time.time(),
    }
    journal = Journal.start(run, checkpoint, shard, attempt)
    try:
        try:
            return _Shard(run, checkpoint, journal).complete(attempt, cores, last_try)
        except Changed as change:
            if change.of_node and not last_try:
                raise NodeRefused(
                    f"the node {node_name()} is refused, since the model is not the gates' there: "
                    f"{change.cause}. Look for another version of the model's libraries"
                ) from None
            run.stop(checkpoint, change)
            journal.append({"failure": change.cause})
            return []
    except OtherMachine:
        journal.path.unlink(missing_ok=True)
        raise
    except Exception as error:
        with suppress(OSError):
            journal.append({"failure": describe(error)})
        raise


class _Shard:
    def __init__(self, run: Run, checkpoint: str, journal: Journal) -> None:
        self.run, self.name, self.journal = run, checkpoint, journal
        self.episodes = CheckpointPlan.load(run, checkpoint).shards[journal.shard]
        self.clearance = verdicts.clearance(run, checkpoint)
        self.label = store.label_of(self.clearance)
        self.path = store.shard_path(run, checkpoint, journal.shard, self.label)
        self.log = run.logs / f"shard-{checkpoint}-{journal.shard}.policy.log"
        self.sequences = Sequences(run.benchmark)
        self.done = self._recover()
        self.attempts = Attempts(run, checkpoint)
        self.kills: list[str] = []  # that stand as errors

    def complete(self, origin: dict[str, Any], cores: int, last_try: bool) -> list[str]:
        origin = origin | {
            "renderer": self.clearance.machine.renderer,
            "isolate": self.clearance.isolate,
        }
        missing = [episode for episode in self.episodes if episode not in self.done]
        logger.info("%d of %d episodes to run on %s", len(missing), len(self.episodes), node_name())
        if missing and not self._taken_over():
            with open_workers(self.run, self.name, self.clearance, self.log, cores) as workers:
                origin = {**origin, **self._check_node(workers, last_try)}
                self._play(workers, missing, last_try)
        if self._taken_over():
            logger.info("Another copy of this shard has finished it, or a later run has begun")
            return []
        # What is filed stands: it may be in a manifest already, and a policy need not repeat.
        filed = self._results(self._filed([self.journal.shard]))
        self.done |= filed
        if len(filed) < len(self.episodes):
            store.write_shard(self.path, (self.done[episode] for episode in self.episodes), origin)
        for journal in journals(self.run, self.name):
            if journal.shard == self.journal.shard and journal.run <= self.run.id:
                journal.path.unlink(missing_ok=True)
        return self.kills

    def _recover(self) -> dict[Episode, list[Row]]:
        """Earlier attempts' results. Journals first: a copy deletes its own only once it is filed.

        An earlier run may have packed these episodes otherwise, and filed them after our plan.
        """
        found = [
            rows
            for journal in journals(self.run, self.name)
            if (journal.shard == self.journal.shard or journal.run < self.run.id)
            and journal.attempt().get("label") == self.label
            for rows in journal.episodes()
        ]
        wanted, shards = set(self.episodes), {self.journal.shard}
        for earlier in self._runs_with_a_plan():
            if earlier < self.run.id:
                with suppress(OSError, ValueError):  # tidied away, or of another version
                    plan = CheckpointPlan.load(
                        self.run.model_copy(update={"id": earlier}), self.name
                    )
                    shards |= {name for name, own in plan.shards.items() if wanted & set(own)}
        return self._results([*found, *self._filed(sorted(shards))])

    def _filed(self, shards: Iterable[str]) -> Iterator[list[Row]]:
        named = partial(store.shard_path, self.run, self.name, label=self.label)
        paths = filter(Path.exists, map(named, shards))
        for path, shard in store.read_shards(paths, actions=True):
            for _, stored in store.episodes_in(path, shard):
                yield shard.take(list(stored.rows)).to_pylist()

    def _results(self, found: Iterable[list[Row]]) -> dict[Episode, list[Row]]:
        wanted = set(self.episodes)
        return {episode_of(r): r for r in found if episode_of(r) in wanted and not errored(r)}

    def _runs_with_a_plan(self) -> list[str]:
        return [
            path.parent.name for path in self.run.folder.parent.glob(f"*/plan-{self.name}.json")
        ]

    def _taken_over(self) -> bool:
        """The jobs of a killed head process live on. They leave their journals to the next run."""
        superseded = any(run > self.run.id for run in self._runs_with_a_plan())
        return superseded or not self.journal.path.exists()

    def _check_node(self, workers: Workers[Job, Any], last_try: bool) -> dict[str, Any]:
        [(_, node)] = workers.run([CHECK_NODE])
        if isinstance(node, Lost):
            if node.changed:
                raise node.changed
            if node.killed and not last_try:
                raise Killed(f"the job seems to lack memory: {node.cause}")
            raise NodeFailed(f"the node {node_name()} cannot run the simulator: {node.cause}")
        waived = verdicts.waiver(self.run.campaign, "fingerprint", self.name)
        refusals = [] if waived else list(node.get("difference", {}).get("refusals", ()))
        if node["renderer"] != (renderer := self.clearance.machine.renderer):
            refusals.append(f"it draws with {node['renderer']}, not {renderer}")
        if refusals and self._outdates_the_verdict(node):
            raise OtherMachine("; ".join(refusals))
        if refusals:
            raise NodeRefused(
                f"the node {node_name()} is refused, since it does not simulate or render as the "
                f"gates' node did: {'; '.join(refusals)}. Mend it or exclude it"
            )
        with locked(_decision(self.run, self.name).with_suffix(".lock")):
            if self._gates_ran_again():
                raise OtherMachine("another job has just taken them")
            _decision(self.run, self.name).touch()
        return dict(node)

    def _outdates_the_verdict(self, node: dict[str, Any]) -> bool:
        """Or else the node is faulty: it is of the gates' kind, or has lost its GPU's driver."""
        if self._gates_ran_again():
            return True
        gates = self.clearance.machine
        if gates.run == self.run.id or _decision(self.run, self.name).exists():
            return False
        if node["renderer"] == gates.renderer:
            return not node.get("like", True)
        return not (in_software(node["renderer"]) and "NVIDIA" in (gates.renderer or ""))

    def _gates_ran_again(self) -> bool:
        return verdicts.clearance(self.run, self.name).machine != self.clearance.machine

    def _play(self, workers: Workers[Job, Any], missing: list[Episode], last_try: bool) -> None:
        # By task, since a change of task may rebuild the scene.
        missing = sorted(
            missing, key=lambda e: self.sequences[e.suite, e.sequence].subtasks[0].task
        )
        killed: list[Episode] = []
        for episodes in missing, killed:
            for episode, result in workers.run(
                takewhile(lambda _: not self._taken_over(), episodes)
            ):
                assert isinstance(episode, Episode)
                sequence = self.sequences.of(episode)
                rollouts = self._lost(sequence, result) if isinstance(result, Lost) else result
                rows = self.attempts.account(
                    episode, to_rows(self.name, episode, sequence, rollouts)
                )
                logger.info("%s: %s", episode, rows[-1]["error"] or rows[-1]["outcome"])
                if rollouts[-1].killed:
                    if killed and not last_try:
                        raise Killed(f"the job seems to lack memory: {rows[-1]['error']}")
                    if episodes is missing:
                        killed.append(episode)  # the episode is seldom the cause of a kill
                        continue
                    self.kills.append(rows[-1]["error"])
                self.done[episode] = rows
                self.journal.append(rows)

    def _lost(self, sequence: Sequence, lost: Lost) -> list[Rollout]:
        if lost.changed:
            raise lost.changed
        cause = lost.cause
        if self.log.exists():
            tail = self.log.read_bytes()[-LOG_TAIL_BYTES:].decode(errors="replace")
            cause += f"; the policy's log, {self.log}, ends: {tail}"
        first = sequence.subtasks[0]
        return [Rollout(first, "error", error=cause, killed=lost.killed, began=lost.playing)]
